// Finds a quantile without sorting, a byte of the value's ordered key at a time. Only integer
// histogram are counted, so shards can add theirs up.
#pragma once

#include "kernels/objective/scored_rows.h"

namespace isoboost {

constexpr int kDigitBits = 8;
constexpr int kDigits = 1 << kDigitBits;

// The labels whose keys start with the digits found so far, by their next digit.
struct DigitCount {
  ScoredRows scored;
  double scale;     // from a weight to its weight
  uint32_t prefix;  // the digits found, in their places, and then zeros
  int shift;        // of the next digit

  // kDigits or more if the key starts otherwise.
  HOST_DEVICE uint32_t digit(int64_t row) const {
    return (math::ordered_key(scored.labels[row]) ^ prefix) >> shift;
  }
  HOST_DEVICE int64_t fixed_weight(int64_t row) const {
    return static_cast<int64_t>(scored.weight(row) * scale);
  }
};

}  // namespace isoboost
