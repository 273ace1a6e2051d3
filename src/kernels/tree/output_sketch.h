// A count sketch of a multi-output tree's gradients: fewer columns, on which splits are searched.
//
// The outputs are shuffled and assigned to the buckets round-robin, so that no bucket is empty. A
// bucket's gradient is the sum of its outputs' gradients with random signs, so its expected square
// is the sum of their squares. Its hessian is the sum of their hessians times buckets / outputs,
// which preserves the mean hessian of a column.
#pragma once

#include "math/fixed_point.h"
#include "math/philox.h"

namespace isoboost {

struct OutputSketch {
  GradientColumns from;
  int32_t buckets;
  uint64_t draw;       // the random number that decides the shuffle and the signs
  uint32_t* shuffled;  // in shuffled order: 2 * output, plus 1 if its sign is minus
  Gradient* to;        // [bucket][row]

  // Writes an output's element of `shuffled`. Every output must be placed before write() is called.
  HOST_DEVICE void shuffle(int32_t output) const {
    const uint64_t own = scramble(draw + output);  // no two are equal
    int32_t place = 0;
    for (int32_t other = 0; other < from.columns; ++other) place += scramble(draw + other) < own;
    shuffled[place] = 2 * output + (own & 1);
  }

  // Writes one row's gradient in one bucket. The terms are summed as integers, in units of about
  // 2^-30 of the largest term.
  HOST_DEVICE void write(int32_t bucket, int64_t row) const {
    uint32_t max_exponent_g = 0, max_exponent_h = 0;
    for (int32_t i = bucket; i < from.columns; i += buckets) {
      const Gradient gradient = from.at(row, shuffled[i] / 2);
      max_exponent_g = math::max(max_exponent_g, exponent_bits(gradient.g));
      max_exponent_h = math::max(max_exponent_h, exponent_bits(gradient.h));
    }
    if (math::max(max_exponent_g, max_exponent_h) == 255) {  // the round will be refused
      to[bucket * from.rows + row] = {math::infinity(), 0};
      return;
    }
    const int g_shift = 156 - static_cast<int>(max_exponent_g),
              h_shift = 156 - static_cast<int>(max_exponent_h);
    GradSum sums = {0, 0};
    for (int32_t i = bucket; i < from.columns; i += buckets) {
      const Gradient gradient = from.at(row, shuffled[i] / 2);
      const int32_t g = steps(gradient.g, g_shift);
      sums += {shuffled[i] % 2 ? -g : g, steps(gradient.h, h_shift)};
    }
    const double share = static_cast<double>(buckets) / from.columns;
    to[bucket * from.rows + row] = {
        static_cast<float>(static_cast<double>(sums.g) * math::pow2(-g_shift)),
        static_cast<float>(static_cast<double>(sums.h) * math::pow2(-h_shift) * share)};
  }

 private:
  HOST_DEVICE static uint32_t exponent_bits(float x) {
    return math::bit_cast<uint32_t>(x) >> 23 & 255;
  }
  HOST_DEVICE static int32_t steps(float x, int shift) {
    return static_cast<int32_t>(x * math::pow2f(shift / 2) * math::pow2f(shift - shift / 2));
  }
};

}  // namespace isoboost
