// Row sampling. A row that is left out gets a zero gradient, so it still follows the tree down.
#pragma once

#include "kernels/data/row_numbers.h"
#include "math/atomic.h"
#include "math/fixed_point.h"
#include "math/philox.h"

namespace isoboost {

// How much a row matters to gradient-based sampling.
HOST_DEVICE float mvs_score(const GradientColumns& gradients, int64_t row) {
  constexpr double kHessianShare = 0.1;  // XGBoost's
  double squares = 0;
  for (int32_t column = 0; column < gradients.columns; ++column) {
    const Gradient gradient = gradients.at(row, column);
    const double g = gradient.g, h = gradient.h;
    squares += g * g + kHessianShare * h * h;
  }
  return squares < 0x1p254 ? static_cast<float>(::sqrt(squares)) : 0x1p127f;
}

// Pulls are summarised by their leading bits. A bucket holds the number of its rows in `h`, and the
// sum of their next ten bits in `g`.
constexpr int kMvsBuckets = 2048;

struct MvsBucket {
  int64_t fraction_sum;  // of the rows' MvsEntry::fraction
  int64_t count;
};

HOST_DEVICE void atomic_add(MvsBucket* to, MvsBucket value) {
  atomic_add(&to->fraction_sum, value.fraction_sum);
  atomic_add(&to->count, value.count);
}

struct MvsEntry {
  uint32_t bucket;
  uint32_t fraction;
};

HOST_DEVICE MvsEntry mvs_entry(float score) {
  const auto bits = math::bit_cast<uint32_t>(score);
  return {bits >> 20, bits >> 10 & 1023};
}

HOST_DEVICE double mean_mvs_score(uint32_t index, MvsBucket bucket) {
  return math::bit_cast<float>(index << 20 |
                               static_cast<uint32_t>(bucket.fraction_sum * 1024 / bucket.count));
}

// Four rows, counted through all shards, share one draw.
struct RowSample {
  GradientColumns from;
  Gradient* to;  // may be the same array
  RowNumbers numbers;
  RandomSource source;
  uint32_t tree;
  float share;
  // If not 0, the chance of a row is its pull over this, and its gradient is divided by its chance.
  float mvs_threshold;

  HOST_DEVICE int64_t quads() const { return math::ceil_div<int64_t>(from.rows, 4); }

  HOST_DEVICE void sample_quad(int64_t quad) const {
    RandomBits bits = {};
    int64_t drawn = -1;
    for (int64_t row = 4 * quad; row < math::min(4 * quad + 4, from.rows); ++row) {
      const int64_t number = numbers[row];
      if (number / 4 != drawn) bits = source.draw(drawn = number / 4, tree);
      const float uniform = static_cast<float>(bits.word[number % 4] >> 8) * 0x1p-24f;
      const float chance =
          mvs_threshold > 0 ? math::min(mvs_score(from, row) / mvs_threshold, 1.0f) : share;
      // A product, so that a gradient which is not finite still spoils the round.
      auto factor = static_cast<float>(uniform < chance);
      if (mvs_threshold > 0) factor /= math::max(chance, 0x1p-24f);
      for (int32_t column = 0; column < from.columns; ++column) {
        to[column * from.rows + row] = weighted(from.at(row, column), factor);
      }
    }
  }
};

}  // namespace isoboost
