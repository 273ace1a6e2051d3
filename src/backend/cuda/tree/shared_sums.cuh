// How a block keeps the sums of a group of features in shared memory.
//
// It holds planes of 32-bit words, each laid out [bin][column]. A lane reads four features of one
// row, and the rows of a warp visit their four in rotated order, so with 32 columns every lane has
// its own bank whatever the bins are. A group narrower than the columns is held several times over.
#pragma once

#include <bit>

#include "backend/cuda/runtime/warp.cuh"
#include "backend/cuda/tree/growth.cuh"

namespace isoboost::gpu {

// Planes are this much longer than their accumulators, so that a flush finds g and h on different
// banks.
constexpr int kPlaneGap = 4;
constexpr int kLaneFeatures = 4;

// The most threads that a block can have, and the slices of a ListPart.
struct LargeBlock {
  static constexpr int kThreads = 1024;
  static constexpr uint32_t kListSlices = 32;
  static_assert(kNarrowSumRows % kListSlices == 0);
};

struct SharedLayout : LargeBlock {
  static constexpr uint32_t kSpareBins = 1;

  int width;        // features in a group
  int columns;      // a multiple of the width
  uint32_t window;  // bins held; any beyond go to a spare one, and then to global memory
  int planes;       // 4 if the wide tier can take one pass, else 2
};

// The layouts for bins of up to a byte, as constants. Most of a row's instructions would otherwise
// find addresses.
template <int kColumns, class Block = LargeBlock>
struct ByteLayout : Block {
  static constexpr int columns = kColumns;
  static constexpr uint32_t window = 256, kSpareBins = 0;
  int width;

  __host__ __device__ explicit ByteLayout(int width) : width(width) {}
  __device__ explicit ByteLayout(const SharedLayout& same) : width(same.width) {}
};

inline int group_width(int32_t places, int columns) {
  return std::clamp<int>(std::bit_ceil<uint32_t>(places), kLaneFeatures, columns);
}

template <class Layout>
__host__ __device__ int plane_words(const Layout& layout) {
  return layout.columns * (layout.window + Layout::kSpareBins) + kPlaneGap;
}

// One tree's rows, as a node lists them.
struct RowReader {
  const ListedRow* list;      // the narrow tier's
  const uint32_t* bare_list;  // the other tiers'
  uint32_t root_start;        // a root has no list: its places are its rows, counted from here
  const NarrowGradient* narrow;
  const Gradient* floats;
};

// The words of one bin of a lane's features.
using LaneWords = Quad<uint32_t>;
static_assert(kLaneFeatures == kQuad);

__device__ inline LaneWords take_words(uint32_t* first) {
  const LaneWords held = *reinterpret_cast<LaneWords*>(first);
  *reinterpret_cast<LaneWords*>(first) = {};
  return held;
}

// A tier adds a row to some accumulators' words. It takes the sums of neighbouring accumulators
// back a half at a time: half 0 is g, and 1 is h.
struct NarrowTier {
  using Loaded = NarrowGradient;
  static constexpr bool kListsGradients = true;
  int plane;

  __device__ Loaded load(const RowReader& /*rows*/, ListedRow listed) const {
    return listed.gradient;
  }
  __device__ GradSum convert(Loaded packed) const { return {narrow_g(packed), narrow_h(packed)}; }
  template <int kCount>
  __device__ void add(const SharedWord (&accumulators)[kCount], GradSum row) const {
    for (const SharedWord accumulator : accumulators)
      accumulator.add(row.g), (accumulator + plane).add(row.h);
  }
  __device__ void take(uint32_t* first, int half, int64_t (&sums)[kLaneFeatures]) const {
    const LaneWords words = take_words(first + half * plane);
    for (int k = 0; k < kLaneFeatures; ++k) {
      sums[k] += half == 0 ? int64_t{static_cast<int32_t>(words.of[k])} : int64_t{words.of[k]};
    }
  }
};

// Each sum is two words. With two planes, a pass takes only one half.
template <bool kBothHalves>
struct WideTier {
  using Loaded = Gradient;
  static constexpr bool kListsGradients = false;
  int plane;
  int only_half;
  TreeScale scale;

  __device__ Loaded load(const RowReader& rows, ListedRow listed) const {
    return rows.floats[listed.row];
  }
  __device__ GradSum convert(Loaded gradient) const {
    const GradSum row = quantise_wide(gradient, scale);
    if (kBothHalves) return row;
    return only_half == 0 ? GradSum{row.g, 0} : GradSum{0, row.h};
  }
  // The low words go first, so that the waits for their carries overlap.
  template <int kCount>
  __device__ void add_half(const SharedWord (&accumulators)[kCount], int first,
                           int64_t value) const {
    uint32_t lows[kCount];
    for (int k = 0; k < kCount; ++k) lows[k] = (accumulators[k] + first).add(value);
    for (int k = 0; k < kCount; ++k)
      (accumulators[k] + (first + plane)).add(high_part(value, lows[k]));
  }
  template <int kCount>
  __device__ void add(const SharedWord (&accumulators)[kCount], GradSum row) const {
    if (!kBothHalves) return add_half(accumulators, 0, row.g | row.h);
    add_half(accumulators, 0, row.g);
    add_half(accumulators, 2 * plane, row.h);
  }
  __device__ void take(uint32_t* first, int half, int64_t (&sums)[kLaneFeatures]) const {
    if (!kBothHalves && half != only_half) return;
    first += kBothHalves ? 2 * half * plane : 0;
    const LaneWords lows = take_words(first), highs = take_words(first + plane);
    for (int k = 0; k < kLaneFeatures; ++k) sums[k] += joined_halves(lows.of[k], highs.of[k]);
  }
};

}  // namespace isoboost::gpu
