// The cells that a histogram pass adds to, in each tier of gradients.
#pragma once

#include "backend/cpu/tree/histogram.h"

namespace isoboost::cpu {

// A tier's cell takes both sums in one add.
struct NarrowTier {
  using Cell = uint64_t;  // g above h
  static constexpr int64_t kRowsPerFlush = kNarrowSumRows;

  static const auto* source(const TreeGradients& gradients) { return gradients.narrow; }
  static Cell convert(NarrowGradient packed, const TreeScale& /*scale*/) {
    return static_cast<uint64_t>(narrow_g(packed)) << 32 | narrow_h(packed);
  }
  static GradSum widen(Cell cell) {
    return {static_cast<int64_t>(cell) >> 32, static_cast<uint32_t>(cell)};
  }
};

struct WideTier {
  using Cell = int64_t __attribute__((vector_size(16)));
  static constexpr int64_t kRowsPerFlush = INT64_MAX;

  static const auto* source(const TreeGradients& gradients) { return gradients.floats; }
  static Cell convert(Gradient gradient, const TreeScale& scale) {
    const GradSum sums = quantise_wide(gradient, scale);
    return Cell{sums.g, sums.h};
  }
  static GradSum widen(Cell cell) { return {cell[0], cell[1]}; }
};

}  // namespace isoboost::cpu
