// What labels, weights and margins may hold.
#pragma once

#include "math/basics.h"

namespace isoboost {

struct ValueRule {
  static constexpr float kLargest = 0x1.fffffep127f;

  float low = -kLargest;
  float high = kLargest;
  bool whole = false;

  bool operator==(const ValueRule&) const = default;

  // False for NaN.
  HOST_DEVICE bool allows(float value) const {
    return value >= low && value <= high && (!whole || value == ::floorf(value));
  }
};

}  // namespace isoboost
