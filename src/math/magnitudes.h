// Counts of values by float32 exponent: a summary of their sizes that is the same in any order.
#pragma once

#include "math/basics.h"

namespace isoboost {

// Class c > 0 holds magnitudes below 2^(c - 127) that no lower class holds. Class 0 holds zero, and
// the last class infinity and NaN.
constexpr int kMagnitudeClasses = 257;

HOST_DEVICE int magnitude_class(float x) {
  const uint32_t bits = math::bit_cast<uint32_t>(x) & 0x7fffffffU;
  return static_cast<int>(bits >> 23) + (bits != 0);
}

// Every magnitude of the class is below 2 to this power.
HOST_DEVICE int class_exponent(int magnitude) { return magnitude - 127; }

struct Magnitudes {
  int64_t count[kMagnitudeClasses];
  int64_t negative;  // above 0 if any value is; kept only for hessians
};

}  // namespace isoboost
