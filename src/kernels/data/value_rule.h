// What labels, weights and margins may hold.
#pragma once

#include "math/basics.h"

namespace isoboost {

// Allows the values from `low` to `high` inclusive and, if `whole` is set, only integers.
struct ValueRule {
  static constexpr float kLargest = 0x1.fffffep127f;

  float low = -kLargest;
  float high = kLargest;
  bool whole = false;

  bool operator==(const ValueRule&) const = default;

  // NaN is never allowed.
  HOST_DEVICE bool allows(float value) const {
    return value >= low && value <= high && (!whole || value == ::floorf(value));
  }
};

}  // namespace isoboost
