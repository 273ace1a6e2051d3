// How a sorted column becomes cuts. The result depends only on its multiset of (value, weight).
#pragma once

#include "kernels/data/value_rule.h"
#include "math/basics.h"

namespace isoboost {

constexpr uint32_t kMissingKey = 0xffffffffU;  // sorts after every value

// A column to summarise.
struct ColumnRequest {
  int32_t column;
  uint32_t max_values;
  bool categorical;
  // Values to leave out as if they were missing, in rising order.
  const float* excluded = nullptr;
  uint32_t excluded_count = 0;
  uint32_t spare_values = 0;  // beyond `max_values`, for a column that then keeps all its values

  HOST_DEVICE uint32_t max_distinct() const { return max_values + spare_values; }

  // The value's math::ordered_key, or kMissingKey if it is missing or excluded. A category's code
  // is truncated. Negative codes stay as they are, to be refused later. An infinity counts as the
  // nearest finite value, so that every threshold is finite.
  HOST_DEVICE uint32_t key(float value) const {
    value = value > ValueRule::kLargest ? ValueRule::kLargest : value;
    value = value < -ValueRule::kLargest ? -ValueRule::kLargest : value;
    const uint32_t at =
        math::partition_point(excluded_count, [&](uint32_t i) { return excluded[i] < value; });
    if (math::is_nan(value) || (at < excluded_count && excluded[at] == value)) return kMissingKey;
    return math::ordered_key(categorical && value > 0 ? ::floorf(value) : value);
  }
};

// Row weights as integers. The median weight has about 12 bits, and a weight counts for at most
// about 2^11 medians, so that one heavy row cannot claim all of a feature's quantiles.
struct CutWeights {
  static constexpr int kMedianBits = 12;
  static constexpr double kCap = 0x1p22;

  const float* weights = nullptr;  // null: all rows weigh the same
  double scale = 1;

  HOST_DEVICE uint32_t at(int64_t row) const {
    return static_cast<uint32_t>(::ceil(math::min(weights[row] * scale, kCap)));
  }
};

struct Quantile {
  float value;
  // The next larger value in the column, or `value` if there is none. It is read, and so must be
  // exact, only where the previous quantile has the same value.
  float successor;
};

// Returns floor(total * index / parts) without overflow: the weight below that quantile.
HOST_DEVICE int64_t quantile_target(int64_t total, int64_t index, int64_t parts) {
  return total / parts * index + total % parts * index / parts;
}

// Quantile `index` of `parts` among `size` sorted keys. through(i) is the weight of keys 0 to i.
// The value is the least one with more than index / parts of the weight at or below it.
template <class KeyAt, class WeightThrough>
HOST_DEVICE Quantile pick_quantile(int64_t size, KeyAt key, WeightThrough through, int64_t index,
                                   int64_t parts) {
  const int64_t target = quantile_target(through(size - 1), index, parts);
  const auto before = [&](int64_t i) { return through(i) <= target; };
  // Quantile 0 is the least value even if it weighs nothing.
  const uint32_t found = key(index == 0 ? 0 : math::partition_point(size - 1, before));
  const int64_t next = math::partition_point(size - 1, [&](int64_t i) { return key(i) <= found; });
  return {math::from_ordered_key(found), math::from_ordered_key(key(next))};
}

}  // namespace isoboost
