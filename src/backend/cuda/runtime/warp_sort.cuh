// Sorting within a warp's registers.
#pragma once

#include <bit>

#include "backend/cuda/runtime/warp.cuh"

namespace isoboost::gpu {

template <unsigned kPower>
constexpr int kLog2 = std::countr_zero(kPower);

// These are bitonic networks over 32 * kItems keys, where kItems is a power of two, and keys[i] of
// lane l is the (32 i + l)th. All lanes must take part.

// Sorts each run of `size` keys, which must rise and then fall. The runs rise and fall in turn.
template <int kItems, class Key>
__device__ __forceinline__ void warp_merge(Key (&keys)[kItems], int size) {
  constexpr int kUnrolled = sizeof(keys) <= 16 ? 5 : 1;
  const int lane = lane_id();
  const auto rising = [&](int item) { return ((item * kWarp + lane) & size) == 0; };
#pragma unroll
  for (int apart = kItems / 2; apart > 0; apart /= 2) {
    if (apart * kWarp >= size) continue;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (i & apart) continue;
      const Key low = keys[i], high = keys[i | apart];
      const bool swap = (high < low) == rising(i);
      keys[i] = swap ? high : low;
      keys[i | apart] = swap ? low : high;
    }
  }
#pragma unroll kUnrolled
  for (int apart = kWarp / 2; apart > 0; apart /= 2) {
    if (apart >= size) continue;
    const bool lower_lane = (lane & apart) == 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const Key other = __shfl_xor_sync(kAllLanes, keys[i], apart);
      const bool lesser = lower_lane == rising(i);
      if constexpr (sizeof(Key) == 4) {  // one instruction
        keys[i] = lesser ? min(keys[i], other) : max(keys[i], other);
      } else if ((other < keys[i]) == lesser) {
        keys[i] = other;
      }
    }
  }
}

// It is not stable: to make it so, put each item's index in the low bits of its key.
template <int kItems, class Key>
__device__ __forceinline__ void warp_sort(Key (&keys)[kItems]) {
  constexpr int kUnrolled = sizeof(keys) <= 16 ? 7 : 1;
  constexpr int kLevels = kLog2<kWarp * kItems>;
#pragma unroll kUnrolled
  for (int level = 1; level <= kLevels; ++level) warp_merge(keys, 1 << level);
}

// Leaves in `least`, which must be sorted, the least of both sets.
template <int kItems, class Key>
__device__ __forceinline__ void warp_keep_least(Key (&least)[kItems], Key (&more)[kItems]) {
  warp_sort(more);
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    least[i] = math::min(least[i], __shfl_xor_sync(kAllLanes, more[kItems - 1 - i], kWarp - 1));
  }
  warp_merge(least, kWarp * kItems);
}

}  // namespace isoboost::gpu
