// Sums as integers, which come out the same in any order.
#pragma once

#include "math/basics.h"

namespace isoboost {

// One row's derivatives of the loss, with its weight applied.
struct alignas(8) Gradient {
  float g;
  float h;
};

HOST_DEVICE Gradient weighted(Gradient gradient, float weight) {
  return {gradient.g * weight, gradient.h * weight};
}

// The gradients of one tree, [column][row].
struct GradientColumns {
  const Gradient* data;
  int64_t rows;
  int32_t columns;

  HOST_DEVICE Gradient at(int64_t row, int32_t column) const { return data[column * rows + row]; }
};

// Gradients and hessians in fixed point: one row's, or a sum over rows.
struct alignas(16) GradSum {
  int64_t g;
  int64_t h;
};

HOST_DEVICE GradSum operator+(GradSum a, GradSum b) { return {a.g + b.g, a.h + b.h}; }
HOST_DEVICE GradSum operator-(GradSum a, GradSum b) { return {a.g - b.g, a.h - b.h}; }
HOST_DEVICE GradSum& operator+=(GradSum& a, GradSum b) { return a = a + b; }
HOST_DEVICE bool operator==(GradSum a, GradSum b) { return a.g == b.g && a.h == b.h; }
HOST_DEVICE bool is_empty(GradSum sums) { return (sums.g | sums.h) == 0; }

// A sum of up to 2^32 terms of magnitude below 1, each kept to 2^-62.
struct LongSum {
  int64_t high = 0;  // in units of 2^-31
  int64_t low = 0;   // in units of 2^-62

  HOST_DEVICE void add(double term) {
    const double scaled = term * 0x1p31;
    const auto whole = static_cast<int32_t>(scaled);
    high += whole;
    low += static_cast<int32_t>((scaled - whole) * 0x1p31);
  }

  HOST_DEVICE double value() const {
    return static_cast<double>(high) * 0x1p-31 + static_cast<double>(low) * 0x1p-62;
  }
};

HOST_DEVICE LongSum operator+(LongSum a, LongSum b) { return {a.high + b.high, a.low + b.low}; }

// The power of two that brings magnitudes up to `largest` below 1.
HOST_DEVICE double unit_scale(double largest) {
  return largest > 0 ? math::pow2(-math::exponent_above(largest)) : 1.0;
}

}  // namespace isoboost
