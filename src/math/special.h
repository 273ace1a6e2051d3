// The functions that the less common losses need, built as those of elementary.h are.
#pragma once

#include "math/elementary.h"

namespace isoboost::math {

constexpr double kLogRootTwoPi = 0.918938533204672741780329736406;

namespace detail {

// e^x as (1 + fraction) 2^exponent.
struct Exponential {
  double fraction;
  int exponent;
};

HOST_DEVICE Exponential split_exponential(double x) {
  constexpr double kRounder = 0x1.8p52;
  const double shifted = x * (1 / kLn2) + kRounder;
  const double k = shifted - kRounder;
  const double r = (x - k * kLn2High) - k * kLn2Low;
  double series = 1.0 / 6227020800;
  series = series * r + 1.0 / 479001600;
  series = series * r + 1.0 / 39916800;
  series = series * r + 1.0 / 3628800;
  series = series * r + 1.0 / 362880;
  series = series * r + 1.0 / 40320;
  series = series * r + 1.0 / 5040;
  series = series * r + 1.0 / 720;
  series = series * r + 1.0 / 120;
  series = series * r + 1.0 / 24;
  series = series * r + 1.0 / 6;
  series = series * r + 0.5;
  return {r + r * r * series, static_cast<int32_t>(bit_cast<uint64_t>(shifted))};
}

}  // namespace detail

HOST_DEVICE double exp(double x) {
  const detail::Exponential e = detail::split_exponential(min(max(x, -746.0), 710.0));
  const int half = e.exponent >> 1;
  return (1 + e.fraction) * pow2(half) * pow2(e.exponent - half);
}

HOST_DEVICE double expm1(double x) {
  const detail::Exponential e = detail::split_exponential(min(max(x, -40.0), 710.0));
  // At half the size, so that the power of two is finite wherever the result is.
  const double half = pow2(e.exponent - 1);
  return e.exponent == 0 ? e.fraction : 2 * (half * e.fraction + (half - 0.5));
}

HOST_DEVICE float tanh(float x) {
  const float square = x * x;
  // Five levels of Lambert's continued fraction.
  const float near = x - x * square * (315 + 14 * square) / (945 + square * (420 + 15 * square));
  const float far = 1 - 2 / (exp(2 * abs(x)) + 1);
  return abs(x) < 0.625f ? near : x < 0 ? -far : far;
}

// log(x!) for finite x of at least 0, by Stirling's series at x + 9.
HOST_DEVICE double log_factorial(double x) {
  const double rising =
      (x + 1) * (x + 2) * (x + 3) * (x + 4) * (x + 5) * (x + 6) * (x + 7) * (x + 8);
  const bool small = x < 0x1p30;  // otherwise the product may overflow, and is not needed
  const double z = x + (small ? 9 : 1);
  const double w = 1 / (z * z);
  double series = 1.0 / 156;
  series = series * w - 691.0 / 360360;
  series = series * w + 1.0 / 1188;
  series = series * w - 1.0 / 1680;
  series = series * w + 1.0 / 1260;
  series = series * w - 1.0 / 360;
  series = series * w + 1.0 / 12;
  const double value = ((z - 0.5) * log(z) - z + kLogRootTwoPi) + series / z;
  return x == 0 ? 0 : value - log(small ? rising : 1.0);
}

// A distribution's probability beyond a point, in a form that neither underflows nor cancels far
// out.
struct Tail {
  double cumulative_hazard;  // -log of the tail's probability
  double hazard;             // its derivative: the density over the probability
  double curvature;          // its second derivative
};

// The standard normal distribution above z.
HOST_DEVICE Tail normal_tail(double z) {
  constexpr double kFar = 2.5;
  const double size = abs(z), log_density = -z * z / 2 - kLogRootTwoPi;
  const double density = exp(log_density);
  double below = 0;
  if (size < kFar) {
    double series = 1;
    for (int n = 10 + static_cast<int>(9 * size); n > 0; --n) {
      series = 1 + series * (z * z / (2 * n + 1));
    }
    below = 0.5 + density * z * series;
  } else {
    double excess = 0;  // of the hazard at |z| over |z|, by Laplace's continued fraction
    for (int n = 12 + static_cast<int>(400 / max(kFar * kFar, z * z)); n > 0; --n) {
      excess = n / (size + excess);
    }
    const double hazard = size + excess;
    if (z > 0) return {log(hazard) - log_density, hazard, hazard * excess};
    below = density / hazard;
  }
  const double hazard = density / (1 - below);
  return {-log1p(-below), hazard, hazard * (hazard - z)};
}

}  // namespace isoboost::math
