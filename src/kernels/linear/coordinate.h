// One weight of a linear model, and each row's part in the loss's derivatives by that weight.
#pragma once

#include "math/fixed_point.h"

namespace isoboost {

// A first and a second derivative by one weight: g x and h x^2 for a row, or their sums.
struct Derivatives {
  double g;
  double h;
};

// The largest |g x| and h x^2. They are the bits of doubles, which order as integers with NaN last.
struct LargestTerms {
  uint64_t g = 0;
  uint64_t h = 0;

  HOST_DEVICE void add(Derivatives term) {
    g = math::max(g, math::bit_cast<uint64_t>(math::abs(term.g)));
    h = math::max(h, math::bit_cast<uint64_t>(math::abs(term.h)));
  }
};

struct TermSums {
  LongSum g;
  LongSum h;

  // `scale` brings every term below 1.
  HOST_DEVICE void add(Derivatives term, Derivatives scale) {
    g.add(term.g * scale.g);
    h.add(term.h * scale.h);
  }
};

// The entries of one feature's column, with the gradients of one output.
struct Coordinate {
  const float* values;   // null for the bias, whose values are all 1
  const uint32_t* rows;  // each entry's; null if every row has one
  int64_t size;
  Gradient* gradients;  // by row

  HOST_DEVICE Gradient& gradient(int64_t i) const { return gradients[rows ? rows[i] : i]; }

  // The entry's value, or 0 if it is missing or its row takes no part. As in XGBoost, a negative
  // hessian leaves a row out. So does a weight of zero, whatever the row holds.
  HOST_DEVICE double value(int64_t i) const {
    const float x = values ? values[i] : 1;
    const Gradient own = gradient(i);
    return math::is_nan(x) || own.h < 0 || (own.g == 0 && own.h == 0) ? 0 : x;
  }

  HOST_DEVICE Derivatives term(int64_t i) const {
    const double x = value(i);
    return {gradient(i).g * x, gradient(i).h * x * x};
  }

  // Follows a step of the weight, on the quadratic model of the loss that the round began with.
  HOST_DEVICE void move_gradient(int64_t i, float step) const {
    Gradient& own = gradient(i);
    own.g = static_cast<float>(own.g + own.h * value(i) * step);
  }
};

}  // namespace isoboost
