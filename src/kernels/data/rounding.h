// What rounding to float32 has done to a column, and its values without that rounding.
#pragma once

#include "math/exact_value.h"

namespace isoboost {

// It starts as zeros, and parts of a column combine by the maximum of each field.
struct Rounding {
  uint32_t changed;  // 1 if any value was changed
  // The range of the changed values below 2^24 in size, as math::ordered_key. Larger ones are
  // dates, times and ids, whose range says nothing of how close they lie.
  uint32_t highest_key;
  uint32_t inverse_of_lowest_key;

  // Columns whose range is wider than this, in float32 numbers, are kept as float32 alone.
  static constexpr uint32_t kWidestKept = 1 << 18;

  HOST_DEVICE static Rounding of(ExactValue value, float missing) {
    if (value.rest == 0 || value.rounded == missing) return {};
    if (math::abs(value.rounded) >= 0x1p24f) return {1, 0, 0};
    const uint32_t key = math::ordered_key(value.rounded);
    return {1, key, ~key};
  }
  HOST_DEVICE static Rounding of_any_range() { return {1, ~0U, ~0U}; }

  HOST_DEVICE void join(Rounding part) {
    changed |= part.changed;
    highest_key = math::max(highest_key, part.highest_key);
    inverse_of_lowest_key = math::max(inverse_of_lowest_key, part.inverse_of_lowest_key);
  }

  HOST_DEVICE uint32_t range() const {
    return highest_key ? highest_key - ~inverse_of_lowest_key : 0;
  }
  // No part of a column has a wider range than the whole. So every batch, shard and sample of a
  // narrow column is narrow too, and a search can stop as soon as it finds a column wide.
  HOST_DEVICE bool is_wide() const { return range() > kWidestKept; }
};

// One row's value in a column.
struct ExactEntry {
  double rest;
  float rounded;
  uint32_t row;

  HOST_DEVICE static ExactEntry of(ExactValue value, int64_t row) {
    return {value.rest, value.rounded, static_cast<uint32_t>(row)};
  }
  ExactValue value() const { return {rounded, rest}; }
};

}  // namespace isoboost
