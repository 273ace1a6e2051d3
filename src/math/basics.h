// Small operations that host and device code share.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define HOST_DEVICE __host__ __device__ __forceinline__
#else
// Forced inline, so that each vector variant of a CPU loop compiles its own copy.
#define HOST_DEVICE [[gnu::always_inline]] inline
#endif

namespace isoboost::math {

template <class To, class From>
HOST_DEVICE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

// Plain comparisons: fmin and fmax may treat the two zeros differently on different devices.
template <class T>
HOST_DEVICE T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
HOST_DEVICE T max(T a, T b) {
  return a < b ? b : a;
}

HOST_DEVICE float abs(float x) { return ::fabsf(x); }
HOST_DEVICE double abs(double x) { return ::fabs(x); }

template <class T>
HOST_DEVICE bool is_nan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

HOST_DEVICE float nan() { return bit_cast<float>(0x7fc00000U); }
HOST_DEVICE float infinity() { return bit_cast<float>(0x7f800000U); }

template <class T>
HOST_DEVICE T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}

// Equal steps of at most `most`, or of 1, that cover `size`. It is 0 if there is nothing to cover.
HOST_DEVICE int64_t even_step(int64_t size, int64_t most) {
  return ceil_div(size, max<int64_t>(ceil_div(size, max<int64_t>(most, 1)), 1));
}

// 2^exponent, for exponents of normal numbers.
HOST_DEVICE float pow2f(int exponent) {
  return bit_cast<float>(static_cast<uint32_t>(exponent + 127) << 23);
}

HOST_DEVICE double pow2(int exponent) {
  return bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

// The least e with |x| < 2^e, for a normal x.
HOST_DEVICE int exponent_above(double x) {
  return static_cast<int>(bit_cast<uint64_t>(x) >> 52 & 0x7ff) - 1022;
}

// An integer that sorts as the float does. Both zeros have one key. Not for NaN.
HOST_DEVICE uint32_t ordered_key(float x) {
  const auto bits = bit_cast<uint32_t>(x + 0.0f);
  return bits ^ (bits >> 31 ? 0xffffffffU : 0x80000000U);
}

HOST_DEVICE float from_ordered_key(uint32_t key) {
  return bit_cast<float>(key ^ (key >> 31 ? 0x80000000U : 0xffffffffU));
}

// The first index in [0, size) for which `holds` is false; it must be true before and false after.
template <class Index, class Predicate>
HOST_DEVICE Index partition_point(Index size, Predicate holds) {
  Index low = 0;
  while (low < size) {
    const Index middle = low + (size - low) / 2;
    if (holds(middle)) {
      low = middle + 1;
    } else {
      size = middle;
    }
  }
  return low;
}

// Bit `bit` of a bit set, as 1 or 0. The lowest bit of the first word is bit 0.
HOST_DEVICE uint32_t bit_at(const uint32_t* words, uint32_t bit) {
  return words[bit / 32] >> bit % 32 & 1;
}

}  // namespace isoboost::math
