// Counts floats by exponent.
#pragma once

#include <array>
#include <atomic>

#include "math/magnitudes.h"

namespace isoboost::cpu {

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
  for (int table = 0; table < kTables; ++table) {
    for (int c = 0; c < kMagnitudeClasses; ++c) {
      if (counts[table][c] == 0) continue;
      std::atomic_ref(totals[table % kKinds]->count[c])
          .fetch_add(counts[table][c], std::memory_order_relaxed);
    }
  }
}

}  // namespace isoboost::cpu
