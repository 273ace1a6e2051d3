// Radix selection: finds a weighted quantile of the labels without sorting, one byte of its
// math::ordered_key at a time. Weights are summed as integers, so shards can add their histograms.
#pragma once

#include "kernels/objective/scored_rows.h"

namespace isoboost {

constexpr int kDigitBits = 8;
constexpr int kDigits = 1 << kDigitBits;

// Asks for a weighted histogram of the next digit, over the labels whose keys start with `prefix`.
struct DigitCount {
  ScoredRows scored;
  double scale;     // a weight times this is its value in fixed point
  uint32_t prefix;  // the digits found, in their places, and then zeros
  int shift;        // of the next digit

  // Returns the row's next digit, or kDigits or more if its key does not start with the prefix.
  HOST_DEVICE uint32_t digit(int64_t row) const {
    return (math::ordered_key(scored.labels[row]) ^ prefix) >> shift;
  }
  HOST_DEVICE int64_t fixed_weight(int64_t row) const {
    return static_cast<int64_t>(scored.weight(row) * scale);
  }
};

}  // namespace isoboost
