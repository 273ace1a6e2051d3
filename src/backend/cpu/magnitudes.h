// Counts floats by exponent.
#pragma once

#include <array>

#include "math/atomic.h"
#include "math/magnitudes.h"

namespace isoboost::cpu {

// Of pairs of values. Negative zero is zero.
inline bool any_second_negative(const float* values, int64_t pairs) {
  uint32_t signs = 0;
  for (int64_t i = 0; i < pairs; ++i) signs |= math::bit_cast<uint32_t>(values[2 * i + 1] + 0.0f);
  return signs >> 31 != 0;
}

// Adds up to 2^32 values to `totals`. Value i goes to totals[i % kKinds], which other threads may
// be adding to as well.
template <int kKinds>
void add_magnitudes(const float* values, int64_t size, std::array<Magnitudes*, kKinds> totals) {
  // Neighbours are mostly of one class, so each counts in its own table and does not wait for the
  // last one's store.
  constexpr int kTables = 8;
  uint32_t counts[kTables][kMagnitudeClasses] = {};
  int64_t i = 0;
  for (; i + kTables <= size; i += kTables) {
    for (int table = 0; table < kTables; ++table) {
      ++counts[table][magnitude_class(values[i + table])];
    }
  }
  for (; i < size; ++i) ++counts[i % kTables][magnitude_class(values[i])];
  if constexpr (kKinds == 2) {
    if (any_second_negative(values, size / 2)) {
      atomic_add(&totals[1]->negative, 1);
    }
  }
  for (int table = 0; table < kTables; ++table) {
    for (int c = 0; c < kMagnitudeClasses; ++c) {
      atomic_add(&totals[table % kKinds]->count[c], counts[table][c]);
    }
  }
}

}  // namespace isoboost::cpu
