// exp and log from IEEE add, multiply and divide alone, so that every device gives the same bits.
// They do not branch, which lets CPU loops over them vectorise.
#pragma once

#include "math/basics.h"

namespace isoboost::math {

// ln 2 in two parts. The first has few enough bits to be multiplied by an exponent exactly.
constexpr float kLn2High = 0x1.62ep-1f;
constexpr double kLn2Low = 3.19461849453094172321214581766e-5;
constexpr double kLn2 = kLn2High + kLn2Low;

HOST_DEVICE float exp(float x) {
  constexpr float kRounder = 0x1.8p23f;  // adding it leaves the nearest integer in the low bits
  x = min(max(x, -104.0f), 89.0f);       // beyond these the result is 0 or infinity
  const float shifted = x * static_cast<float>(1 / kLn2) + kRounder;
  const float k = shifted - kRounder;
  const float r = (x - k * kLn2High) - k * static_cast<float>(kLn2Low);
  float series = 1.0f / 5040;
  series = series * r + 1.0f / 720;
  series = series * r + 1.0f / 120;
  series = series * r + 1.0f / 24;
  series = series * r + 1.0f / 6;
  series = series * r + 0.5f;
  // 2^k in two factors, as it may be subnormal or too large where the product is not.
  const auto exponent =
      static_cast<int>(bit_cast<uint32_t>(shifted) - bit_cast<uint32_t>(kRounder));
  const int half = exponent >> 1;
  return (1.0f + (r + r * r * series)) * pow2f(half) * pow2f(exponent - half);
}

namespace detail {

// log((1 + f) 2^k) for 1 + f in [sqrt(1/2), sqrt(2)), by the series of 2 atanh(f / (2 + f)).
template <int kTerms, class Real>
HOST_DEVICE Real log_reduced(Real f, Real k) {
  const Real s = f / (2 + f);
  const Real z = s * s;
  Real series = 0;
#ifndef __CUDACC__
#pragma GCC unroll 16
#endif
  for (int n = kTerms; n > 0; --n) series = (series + Real(2) / Real(2 * n + 1)) * z;
  return k * Real(kLn2High) + (f - (s * (f - series) - k * Real(kLn2Low)));
}

template <class Real>
HOST_DEVICE Real log_special_cases(Real x, Real ordinary) {
  const Real at_or_below_zero = x == 0 ? -infinity() : nan();
  const Real positive = x < infinity() ? ordinary : x;
  return x > 0 ? positive : at_or_below_zero;
}

}  // namespace detail

HOST_DEVICE float log(float x) {
  constexpr uint32_t kSqrtHalf = 0x3f3504f3;
  const bool tiny = x < 0x1p-126f;
  const uint32_t offset = bit_cast<uint32_t>(x * (tiny ? 0x1p24f : 1.0f)) - kSqrtHalf;
  const int k = (static_cast<int32_t>(offset) >> 23) - (tiny ? 24 : 0);
  const float f = bit_cast<float>((offset & 0x7fffff) + kSqrtHalf) - 1;
  return detail::log_special_cases(x, detail::log_reduced<4>(f, static_cast<float>(k)));
}

HOST_DEVICE double log(double x) {
  constexpr uint64_t kSqrtHalf = 0x3fe6a09e667f3bcd;
  const bool tiny = x < 0x1p-1022;
  const uint64_t offset = bit_cast<uint64_t>(x * (tiny ? 0x1p54 : 1.0)) - kSqrtHalf;
  const int k = (static_cast<int32_t>(offset >> 32) >> 20) - (tiny ? 54 : 0);
  const double f = bit_cast<double>((offset & 0xfffffffffffff) + kSqrtHalf) - 1;
  return detail::log_special_cases(x, detail::log_reduced<10>(f, static_cast<double>(k)));
}

// For finite x above -1. The second term restores what rounding 1 + x lost.
template <class Real>
HOST_DEVICE Real log1p(Real x) {
  const Real u = 1 + x;
  return log(u) + (x - (u - 1)) / u;
}

// Near 0, the ratio of x to log(u) restores what rounding u lost.
HOST_DEVICE float expm1(float x) {
  const float u = exp(x);
  return u == 1 ? x : abs(x) < 1 ? (u - 1) * (x / log(u)) : u - 1;
}

HOST_DEVICE float sigmoid(float x) {
  const float e = exp(-abs(x));
  return (x >= 0 ? 1.0f : e) / (1 + e);
}

}  // namespace isoboost::math
