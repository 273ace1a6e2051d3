// Sorting within a warp's registers.
#pragma once

#include "cuda/warp.cuh"

namespace isoboost::gpu {

// A bitonic network over 32 * kItems keys, where kItems is a power of two. Afterwards keys[i] of
// lane l is the (32 i + l)th smallest. All lanes must take part. It is not stable: to make it so,
// put each item's index in the low bits of its key.
template <int kItems, class Key>
__device__ __forceinline__ void warp_sort(Key (&keys)[kItems]) {
  const int lane = lane_id();
#pragma unroll 1
  for (int size = 2; size <= kWarp * kItems; size *= 2) {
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
#pragma unroll 1
    for (int apart = math::min(size, int{kWarp}) / 2; apart > 0; apart /= 2) {
      const bool lower_lane = (lane & apart) == 0;
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const Key other = __shfl_xor_sync(kAllLanes, keys[i], apart);
        if ((other < keys[i]) == (lower_lane == rising(i))) keys[i] = other;
      }
    }
  }
}

}  // namespace isoboost::gpu
