// The widths and ranges of the integer element types.
#pragma once

#include <cstdint>

#include "isoboost/isoboost.h"

namespace isoboost {

constexpr bool is_integer_type(int64_t type) { return type >= ISO_INT8 && type <= ISO_UINT64; }
constexpr bool is_unsigned_type(int32_t type) { return type >= ISO_UINT8 && type <= ISO_UINT64; }

// 0 for one byte, up to 3 for eight.
constexpr int integer_size_log2(int32_t type) {
  static_assert(ISO_UINT8 == ISO_INT8 + 4);
  return (type - ISO_INT8) & 3;
}

// Sorts as the number does whose bits these are.
constexpr uint64_t integer_key(int64_t bits, bool is_unsigned) {
  return static_cast<uint64_t>(bits) ^ (is_unsigned ? 0 : uint64_t{1} << 63);
}

// The low bits of `bits`, read as that type. ISO_UINT64 keeps them as they are.
constexpr int64_t wrap_integer(int64_t bits, int32_t type) {
  const int spare = 64 - (8 << integer_size_log2(type));
  const uint64_t raised = static_cast<uint64_t>(bits) << spare;
  return is_unsigned_type(type) ? static_cast<int64_t>(raised >> spare)
                                : static_cast<int64_t>(raised) >> spare;
}

}  // namespace isoboost
