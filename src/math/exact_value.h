// A float64 or a 64-bit integer, as its float32 and what that leaves out.
#pragma once

#include <compare>
#include <type_traits>

#include "math/basics.h"

namespace isoboost {

// They sort as the numbers that they stand for.
struct ExactValue {
  float rounded;
  double rest = 0;

  auto operator<=>(const ExactValue&) const = default;
};

// Whether float32 can lose digits of a T.
template <class T>
inline constexpr bool kExceedsFloat = sizeof(T) >= 4 && !std::is_same_v<T, float>;

// A number beyond float32's range counts as infinite.
template <class T>
HOST_DEVICE ExactValue exact_value(T value) {
  const float rounded = static_cast<float>(value) + 0.0f;  // negative zero is zero
  if constexpr (!kExceedsFloat<T>) {
    return {rounded};
  } else if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
    // Each half, and each step, is exact in float64.
    const double high = static_cast<double>(value >> 32) * 0x1p32;
    return {rounded, (high - rounded) + static_cast<double>(value & 0xffffffff)};
  } else {
    const bool finite = math::abs(rounded) < math::infinity();
    return {rounded, finite ? static_cast<double>(value) - rounded + 0.0 : 0.0};
  }
}

}  // namespace isoboost
