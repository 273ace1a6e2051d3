// A bit for each position, with a count of the bits before each word of them.
#pragma once

#include "backend/cuda/runtime/warp.cuh"
#include "kernels/metric/rank_gains.h"

namespace isoboost::gpu {

// The position after the last has a word too, so that it can be asked for its total.
HOST_DEVICE uint32_t marked_words(uint32_t positions) { return positions / kWarp + 1; }

// A warp's share of the work: it fills 32 words, one after another, and each lane keeps one.
// Launch a thread for each word.
class MarkingWarp {
 public:
  // Holds read(position) for each of the lane's positions. There must be at least one position.
  template <class Read>
  __device__ MarkingWarp(uint32_t positions, Read read)
      : positions_(positions), begin_((first_item() - lane_id()) * kWarp) {
#pragma unroll
    for (int i = 0; i < kWarp; ++i) items_[i] = read(math::min(position(i), positions - 1));
  }

  __device__ Range range() const {
    return {math::min(begin_, positions_), math::min(begin_ + kWarp * kWarp, positions_)};
  }

  // Marks the positions within `part` for which holds(item).
  template <class Predicate>
  __device__ void mark(Range part, Predicate holds) {
#pragma unroll
    for (int i = 0; i < kWarp; ++i) {
      const bool within = position(i) - part.begin < part.size();
      const uint32_t word = __ballot_sync(kAllLanes, within && holds(items_[i]));
      if (i == lane_id()) own_ |= word;
    }
  }

  // Backend::exclusive_scan then turns the counts into Totals::sums.
  __device__ void write(uint32_t* marks, uint64_t* counts) const {
    if (first_item() >= marked_words(positions_)) return;
    marks[first_item()] = own_;
    counts[first_item()] = __popc(own_);
  }

 private:
  __device__ uint32_t position(int i) const { return begin_ + i * kWarp + lane_id(); }

  uint32_t positions_;
  uint32_t begin_;
  uint32_t items_[kWarp];
  uint32_t own_ = 0;
};

}  // namespace isoboost::gpu
