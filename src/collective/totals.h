// Facts about the rows of all shards, from each shard's own.
#pragma once

#include <array>

#include "base/error.h"
#include "collective/collective.h"
#include "kernels/metric/terms.h"

namespace isoboost {

// The largest magnitude; NaN if one is NaN.
inline double largest_of(Collective& shards, double own) {
  return math::bit_cast<double>(shards.all_reduce_max(magnitude_bits(own)));
}

inline LongSum sum_of(Collective& shards, LongSum own) {
  std::array<int64_t, 2> parts = {own.high, own.low};
  shards.all_reduce(parts);
  return {parts[0], parts[1]};
}

// Whether the shards have a field. Those with rows must agree, and the others cannot tell.
inline bool all_have(Collective& shards, int64_t rows, bool own, std::string_view field) {
  if (shards.all_reduce_max(own) == 0) return false;
  if (own || rows == 0) return true;
  throw InvalidArgument(field, " is set on other shards, but not on shard ", shards.rank());
}

// For an objective or a metric of lists.
[[noreturn]] inline void refuse_one_order(std::string_view name) {
  throw InvalidArgument("'", name, "' without queries needs one order over all rows, but they are ",
                        "on several shards; set qid, or use one device");
}

}  // namespace isoboost
