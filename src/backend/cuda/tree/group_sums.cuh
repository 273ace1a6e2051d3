// A block sums a group of features for some rows of one node in shared memory, then adds the result
// to the node's histogram.
#pragma once

#include "backend/cuda/tree/lane_bins.cuh"
#include "backend/cuda/tree/row_shares.cuh"

namespace isoboost::gpu {

// One group of features of one tree, and the node's histogram that it adds to.
struct Target {
  const Growth& growth;
  const BinSource& source;
  int32_t tree;
  int32_t first_place;
  GradSum* histogram;
  bool alone;  // nothing else adds to it

  __device__ BinColumn column(int32_t place) const {
    return source.section.column(static_cast<char*>(source.data) + tree * source.tree_bytes,
                                 growth.rows(), place);
  }
  // Negative for padding.
  __device__ int32_t feature(int32_t place) const {
    if (place >= source.section.features) return -1;
    return source.members ? source.members[int64_t{tree} * source.tree_members + place] : place;
  }
  __device__ GradSum* bins_of(int32_t place) const {
    return histogram + growth.job.bins.page.feature_bins[feature(place)].first;
  }
};

// Where a thread flushes its feature's sums to.
struct FlushedBins {
  static constexpr uint32_t kNowhere = UINT32_MAX;

  uint32_t first;
  uint32_t size;
};

template <class Bin, bool kRoot, class Layout, class Tier>
__device__ void add_rows(const Target& target, const Layout& layout, const Tier& tier,
                         const RowReader& rows, ListUnits units, uint32_t* accumulators) {
  using Word = typename LaneBins<Bin>::Word;
  constexpr int kUnroll = 4 / sizeof(Bin);
  const uint32_t row_lanes = layout.width / kLaneFeatures;
  const int row_bits = __ffs(row_lanes) - 1;
  const int32_t step = Layout::kThreads >> row_bits;
  const int32_t first_place = target.first_place + (threadIdx.x & (row_lanes - 1)) * kLaneFeatures;
  if (first_place >= target.source.section.features) return;
  const LaneBins<Bin> own(target.column(first_place), accumulators, layout.columns);

  // Nothing is gained by slicing a root.
  const ListPart<kRoot ? 1 : Layout::kListSlices> part(units);

  // Three steps overlap: one batch is added while the next one's bins load, and the list after it.
  // Places past the end repeat the last row, so that the loads need no test.
  uint32_t next = threadIdx.x >> row_bits;
  auto left = static_cast<int32_t>(part.rows() - next);  // places from the batch being added on
  ListedRow listed[kUnroll];
  const auto read_list = [&] {
#pragma unroll
    for (int u = 0; u < kUnroll; ++u, next += step) {
      const uint32_t place = part.place(min(next, part.rows() - 1));
      if constexpr (kRoot) {
        const uint32_t row = place - rows.root_start;
        listed[u] = {row, Tier::kListsGradients ? rows.narrow[row] : 0};
      } else {
        listed[u] = Tier::kListsGradients ? rows.list[place] : ListedRow{rows.bare_list[place]};
      }
    }
  };
  struct Batch {
    Word bins[kUnroll];
    typename Tier::Loaded gradients[kUnroll];
  };
  const auto load = [&](Batch& batch) {
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      batch.bins[u] = own.load(listed[u].row);
      batch.gradients[u] = tier.load(rows, listed[u]);
    }
    read_list();
  };
  // Bins beyond the window wait for the end of the batch, which then has one branch.
  const auto add = [&](const Batch& batch, bool is_last) {
    uint32_t highest = 0;
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (is_last && u * step >= left) break;
      tier.add(own.accumulators(batch.bins[u], layout).of, tier.convert(batch.gradients[u]));
      if constexpr (sizeof(Bin) == 2) {
        for (int k = 0; k < kLaneFeatures; ++k) highest = max(highest, own.bin(batch.bins[u], k));
      }
    }
    if (highest < layout.window) return;
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (is_last && u * step >= left) break;
      const GradSum row = tier.convert(batch.gradients[u]);
#pragma unroll 1
      for (int k = 0; k < kLaneFeatures; ++k) {
        const uint32_t bin = static_cast<Bin>(uint64_t{batch.bins[u]} >> 16 * k);
        if (bin >= layout.window) atomic_add(target.bins_of(first_place + k) + bin, row);
      }
    }
  };

  if (left <= 0) return;
  Batch batch;
  read_list();
  load(batch);
  // With a branch in this loop, the compiler waits for the loads before it adds.
#pragma unroll 1
  for (; left > kUnroll * step; left -= kUnroll * step) {
    const Batch ready = batch;
    load(batch);
    add(ready, false);
  }
  add(batch, true);
}

// Each lane finds those of one feature of the group.
template <class Layout>
__device__ FlushedBins flushed_bins(const Target& target, const Layout& layout) {
  const int32_t feature = target.feature(target.first_place + (lane_id() & (layout.width - 1)));
  if (feature < 0) return {FlushedBins::kNowhere, 1};
  const FeatureBins bins = target.growth.job.bins.page.feature_bins[feature];
  return {target.growth.has_feature(target.tree, feature) ? bins.first : FlushedBins::kNowhere,
          bins.size()};
}

// Moves the accumulators into the histogram, leaving them zero. Atomic operations cost by the cache
// line, so a warp takes both halves of 16 neighbouring bins. It keeps to four features. The
// group's copies fill so many `columns`.
template <class Layout, class Tier>
__device__ void flush(const Target& target, FlushedBins of_lane, const Layout& layout,
                      const Tier& tier, uint32_t* accumulators, int columns) {
  constexpr uint32_t kWarpBins = kWarp / 2;
  const int half = threadIdx.x % 2, quad_bits = __ffs(layout.width / kLaneFeatures) - 1;
  const uint32_t warp = threadIdx.x / kWarp, column = warp * kLaneFeatures & (layout.width - 1);
  const uint32_t first = (warp >> quad_bits) * kWarpBins + lane_id() / 2;
  const uint32_t step = Layout::kThreads / 2 >> quad_bits;
  FlushedBins bins[kLaneFeatures];
  uint32_t size = 0;
#pragma unroll
  for (int k = 0; k < kLaneFeatures; ++k) {
    bins[k] = {__shfl_sync(kAllLanes, of_lane.first, column + k),
               __shfl_sync(kAllLanes, of_lane.size, column + k)};
    size = max(size, min(bins[k].size, layout.window));
    if (bins[k].first == FlushedBins::kNowhere) bins[k].size = 0;
  }
  auto* out = reinterpret_cast<int64_t*>(target.histogram) + half;
  // Blocks start at different bins, so that they do not queue for the same addresses.
  const uint32_t end = (size + step - 1) & ~(step - 1);
  uint32_t start = blockIdx.x * step & (end - 1) & ~(step - 1);
#pragma unroll 1
  for (uint32_t done = 0; done < end; done += step) {
    const uint32_t bin = start + first;
    start = start + step == end ? 0 : start + step;
    if (bin >= size) continue;
    int64_t sums[kLaneFeatures] = {};
    // Neighbouring bins start at different copies, which are on different banks.
#pragma unroll 1
    for (int passed = 0; passed < columns; passed += layout.width) {
      const uint32_t copy = (passed + bin * layout.width) & (columns - 1);
      tier.take(accumulators + bin * layout.columns + copy + column, half, sums);
    }
#pragma unroll
    for (int k = 0; k < kLaneFeatures; ++k) {
      int64_t* sum = out + 2 * uint64_t{bins[k].first + bin};
      if (bin < bins[k].size && target.alone) *sum = sums[k];
      if (bin < bins[k].size && !target.alone) atomic_add(sum, sums[k]);
    }
  }
}

// Sums and flushes, in the tree's tier. Shared memory must be zero, and is left so.
template <class Bin, bool kFourPlanes, class Layout>
__device__ void sum_group(Target target, const TreeScale& scale, const Layout& layout,
                          int32_t depth, ListUnits units, uint32_t* accumulators) {
  const Growth& growth = target.growth;
  const RowReader rows = {depth > 0 ? growth.lists : nullptr, growth.narrow, units.list.begin,
                          growth.narrow + target.tree * growth.padded_rows(),
                          growth.job.gradients + target.tree * growth.rows()};
  const FlushedBins bins = flushed_bins(target, layout);
  const auto sum = [&](const auto& tier) {
    if (rows.list) {
      add_rows<Bin, false>(target, layout, tier, rows, units, accumulators);
    } else {
      add_rows<Bin, true>(target, layout, tier, rows, units, accumulators);
    }
    __syncthreads();
    flush(target, bins, layout, tier, accumulators, layout.columns);
    __syncthreads();
  };
  if (scale.narrow) return sum(NarrowTier{plane_words(layout)});
  target.alone &= kFourPlanes;
  for (int half = 0; half < (kFourPlanes ? 1 : 2); ++half) {
    sum(WideTier<kFourPlanes>{plane_words(layout), half, scale});
  }
}

template <bool kFourPlanes, class Layout>
__device__ uint32_t* cleared_accumulators(const Layout& layout) {
  const int words = (kFourPlanes ? 4 : 2) * plane_words(layout);
  extern __shared__ uint4 shared_words[];
  for (int i = threadIdx.x; i < words / 4; i += Layout::kThreads) shared_words[i] = {};
  return reinterpret_cast<uint32_t*>(shared_words);
}

// few_rows_histogram.cu. As build_histograms, for bins of up to a byte.
void build_histograms_of_few_rows(const Gpu& gpu, const Growth& growth, const BinSource& source,
                                  const NodeBatch& batch);

}  // namespace isoboost::gpu
