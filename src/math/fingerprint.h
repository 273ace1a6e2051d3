// A sum that tells, with all but certainty, whether an array's values or their places have changed.
#pragma once

#include "math/basics.h"

namespace isoboost {

// One value's term of the sum, which is taken modulo 2^64. Saved matrices hold such a sum, so this
// must not change.
HOST_DEVICE uint64_t fingerprint_term(uint64_t place, uint64_t bits) {
  uint64_t mixed = (place + 1) * 0x9e3779b97f4a7c15U + bits;
  mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93U;
  mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93U;
  return mixed ^ mixed >> 32;
}

// Of the floats that are not missing.
struct Fingerprint {
  uint64_t sum;
  uint64_t count;

  HOST_DEVICE void add(uint64_t place, float value) {
    const uint64_t present = !math::is_nan(value);
    sum += present * fingerprint_term(place, math::bit_cast<uint32_t>(value));
    count += present;
  }
};

// Of bytes on the host.
inline uint64_t fingerprint_bytes(const void* data, size_t size) {
  uint64_t sum = size;
  for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
    uint64_t word = 0;
    memcpy(&word, static_cast<const char*>(data) + at, math::min(sizeof(word), size - at));
    sum += fingerprint_term(at, word);
  }
  return sum;
}

}  // namespace isoboost
