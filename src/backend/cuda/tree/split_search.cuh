// What the searches for scalar and for vector leaves share.
#pragma once

#include <bit>

#include "backend/cuda/runtime/warp.cuh"
#include "backend/cuda/tree/growth.cuh"

namespace isoboost::gpu {

// True in one lane: the one that holds the warp's best split.
__device__ inline bool holds_best(const Split& split) {
  const bool top = split.score == warp_max(split.score);
  const uint64_t rank = top ? ~(static_cast<uint64_t>(split.feature) << 32 | split.order) : 0;
  return lane_id() == __ffs(__ballot_sync(kAllLanes, rank == warp_max(rank))) - 1;
}

// The best of all threads' splits, in thread 0 alone. A second call must follow a barrier.
template <int kWarps>
__device__ Split block_best(Split split) {
  __shared__ alignas(Split) std::byte storage[kWarps * sizeof(Split)];
  auto* warp_best = reinterpret_cast<Split*>(storage);
  if (holds_best(split)) warp_best[threadIdx.x / kWarp] = split;
  __syncthreads();
  if (threadIdx.x != 0) return split;
  split = warp_best[0];
  for (int other = 1; other < kWarps; ++other) keep_better(split, warp_best[other]);
  return split;
}

// Bitonic, by a whole block; `size` is a power of two.
__device__ inline void sort_keys(uint64_t* keys, uint32_t size) {
  for (uint32_t run = 2; run <= size; run *= 2) {
    for (uint32_t gap = run / 2; gap > 0; gap /= 2) {
      __syncthreads();
      for (uint32_t pair = threadIdx.x; pair < size / 2; pair += blockDim.x) {
        const uint32_t low = 2 * pair - (pair & (gap - 1));
        const uint64_t a = keys[low], b = keys[low + gap];
        if ((a > b) == ((low & run) == 0)) keys[low] = b, keys[low + gap] = a;
      }
    }
  }
  __syncthreads();
}

// A block sorts keys in shared memory or, if they are too many, in its part of `spill`.
struct CategoryKeyBuffer {
  static constexpr uint32_t kShared = 4096;

  uint64_t* spill;
  uint32_t spill_size;

  // The groups of a feature's categories. All threads of the block take part.
  __device__ CategoryGroups sorted(const CategoryOrder& order, const GradSum* bin_sums,
                                   uint32_t values, const SplitParams& rule) const {
    __shared__ uint64_t shared_keys[kShared];
    __shared__ uint32_t shared_count;
    uint64_t* const spilled = spill + int64_t{blockIdx.x} * spill_size;
    __syncthreads();  // the last feature's keys may still be being read
    if (threadIdx.x == 0) shared_count = 0;
    __syncthreads();
    // Keys are distinct, so the order in which they are appended does not outlast the sort.
    for (uint32_t bin = threadIdx.x; bin < values; bin += blockDim.x) {
      const uint64_t key = order.key(bin_sums[bin], bin);
      if (key == CategoryOrder::kUngrouped) continue;
      const uint32_t place = atomicAdd(&shared_count, 1U);
      (place < kShared ? shared_keys : spilled)[place] = key;
    }
    __syncthreads();
    const uint32_t count = shared_count;
    uint64_t* keys = shared_keys;
    if (count > kShared) {
      keys = spilled;
      for (uint32_t i = threadIdx.x; i < kShared; i += blockDim.x) keys[i] = shared_keys[i];
    }
    const uint32_t size = 1U << (32 - __clz(max(count, 1U) - 1));
    for (uint32_t i = count + threadIdx.x; i < size; i += blockDim.x) {
      keys[i] = CategoryOrder::kUngrouped;
    }
    sort_keys(keys, size);
    return {keys, count, values, rule};
  }
};

struct CategoryLaunch {
  Shape shape;
  CategoryKeyBuffer key_buffer;
};

// For a kernel whose blocks stride over the categorical features of so many nodes.
inline CategoryLaunch plan_categories(const Gpu& gpu, const TrainingBins& bins, int64_t nodes,
                                      Scratch& scratch) {
  const uint32_t most = 32 * bins.category_words - 1;
  const uint32_t spill_size = most > CategoryKeyBuffer::kShared ? std::bit_ceil(most) : 0;
  const int64_t blocks =
      std::min(nodes * bins.categorical_count, int64_t{gpu.multiprocessors} * (spill_size ? 1 : 6));
  return {{dim3(blocks), kBlock}, {scratch.take<uint64_t>(blocks * spill_size), spill_size}};
}

}  // namespace isoboost::gpu
