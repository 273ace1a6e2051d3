// Each entry of a row adds to its bin. A feature's missing bin is then what its other bins lack of
// the total of the rows visited, which keeps it right under sums over shards and subtraction.
//
// Sparse bins are too many for shared memory, so all but the HotBins are summed by global atomics.
// Two neighbouring threads take g and h of one entry, which lie in one sector.
#include <bit>

#include "backend/cuda/data/sparse.cuh"
#include "backend/cuda/runtime/warp.cuh"
#include "backend/cuda/tree/growth.cuh"

namespace isoboost::gpu {
namespace {

constexpr int kEntryThreads = 512;
constexpr int32_t kMostBuilds = 32768;  // of one launch

// Mapping:  layer y of the grid takes one node, and its blocks equal runs of that node's rows, of
//           at least `least_share`. `row_lanes` neighbouring threads, at least two, share a row.
// Memory:   the sums of the hot bins are in shared memory.
// Requires: the nodes' slots and `totals` are zero.
// Result:   the bins of present values, and for each node the total of its rows.
KERNEL_BODY void add_entries_kernel(const Growth& growth, const NodeBatch& batch,
                                    int32_t first_build, uint32_t least_share, uint32_t row_lanes,
                                    GradSum* totals) {
  __shared__ uint2 buckets[HotBins::kBuckets];
  __shared__ uint32_t lows[2 * HotBins::kPlaces], highs[2 * HotBins::kPlaces];

  const int32_t build = first_build + blockIdx.y;
  const auto [range, tree] = growth.rows_of(growth.node_to_build(batch, build));
  const int64_t share =
      math::max<int64_t>(least_share, math::ceil_div<int64_t>(range.end - range.begin, gridDim.x));
  const int64_t begin = range.begin + blockIdx.x * share;
  const int64_t end = math::min<int64_t>(range.end, begin + share);
  if (begin >= end) return;

  const auto* hot = static_cast<const HotBins*>(growth.job.bins.entry_index);
  for (uint32_t i = threadIdx.x; i < HotBins::kBuckets; i += kEntryThreads) {
    buckets[i] = {hot->bins[2 * i], hot->bins[2 * i + 1]};
  }
  for (uint32_t i = threadIdx.x; i < 2 * HotBins::kPlaces; i += kEntryThreads)
    lows[i] = highs[i] = 0;
  __syncthreads();

  const BinPage& page = growth.job.bins.page;
  const TreeScale scale = growth.scales[tree];
  const uint32_t lane = threadIdx.x % row_lanes, half = threadIdx.x % 2;
  int64_t* out = reinterpret_cast<int64_t*>(growth.histogram(batch.first_slot + build)) + half;
  int64_t total = 0;
  for (int64_t place = begin + threadIdx.x / row_lanes; place < end;
       place += kEntryThreads / row_lanes) {
    // A root has no list: its places are its rows in order.
    const int64_t row = batch.depth == 0 ? place - range.begin
                        : scale.narrow   ? growth.lists[place].row
                                         : growth.narrow[place];
    GradSum sums;
    if (scale.narrow) {
      const NarrowGradient packed = growth.narrow[tree * growth.padded_rows() + row];
      sums = {narrow_g(packed), narrow_h(packed)};
    } else {
      sums = quantise_wide(growth.job.gradients[tree * page.rows + row], scale);
    }
    const int64_t value = half == 0 ? sums.g : sums.h;
    if (value == 0) continue;
    if (lane < 2) total += value;
    const uint32_t last = page.starts[row + 1];
    for (uint32_t i = page.starts[row] + lane / 2; i < last; i += row_lanes / 2) {
      const uint32_t bin = __ldg(page.sparse_bins() + i);
      const uint32_t first = HotBins::first_place(bin);
      const uint2 bucket = buckets[first / 2];
      if (bucket.x != bin && bucket.y != bin) {
        atomic_add(out + 2 * int64_t{bin}, value);
        continue;
      }
      const uint32_t word = 2 * (first + (bucket.y == bin)) + half;
      add_in_halves(lows + word, highs + word, value);
    }
  }
  __syncthreads();

  for (uint32_t word = threadIdx.x; word < 2 * HotBins::kPlaces; word += kEntryThreads) {
    const int64_t sum = joined_halves(lows[word], highs[word]);
    atomic_add(out + 2 * int64_t{hot->bins[word / 2]}, sum);
  }
  block_add(&totals[build].g, half == 0 ? total : 0);
  block_add(&totals[build].h, half == 1 ? total : 0);
}

// Mapping: layer y of the grid takes one node, and `lanes` neighbouring threads one feature.
KERNEL_BODY void fill_missing_kernel(const Growth& growth, const NodeBatch& batch,
                                     int32_t first_build, int lanes, const GradSum* totals) {
  const int32_t build = first_build + blockIdx.y;
  const int32_t index = build * (batch.subtract ? 2 : 1);
  if (growth.node_at(batch, index) < 0) return;
  const BinPage& page = growth.job.bins.page;
  const int64_t feature = first_item() / lanes;
  const FeatureBins bins = feature < page.features ? page.feature_bins[feature] : FeatureBins{};
  GradSum* bin_sums = growth.histogram(batch.built_slot(index)) + bins.first;
  const uint32_t lane = threadIdx.x % lanes;
  GradSum present = {0, 0};
  for (uint32_t bin = lane; bins.has_missing && bin < bins.values; bin += lanes) {
    present += bin_sums[bin];
  }
  for (int step = lanes / 2; step > 0; step /= 2) {
    present += GradSum{__shfl_xor_sync(kAllLanes, present.g, step),
                       __shfl_xor_sync(kAllLanes, present.h, step)};
  }
  if (lane == 0 && bins.has_missing) bin_sums[bins.values] = totals[build] - present;
}

// A power of two from `least` to a warp.
uint32_t lanes_for(int64_t wanted, int64_t least) {
  return std::bit_floor(static_cast<uint32_t>(std::clamp<int64_t>(wanted, least, kWarp)));
}

}  // namespace

void build_sparse_histograms(CudaBackend& backend, const Growth& growth, const NodeBatch& batch,
                             Scratch& scratch) {
  // Clearing and flushing shared memory costs about as much as this many entries.
  constexpr int64_t kLeastShareEntries = 4096;
  const Gpu& gpu = backend.gpu();
  const BinPage& page = growth.job.bins.page;
  const int64_t row_entries = page.entries / std::max<int64_t>(page.rows, 1) + 1;
  const int64_t least_share = math::ceil_div(kLeastShareEntries, row_entries);
  // Any one node may hold most of the rows, so each gets enough blocks to fill the GPU unless
  // there are very many. Blocks without rows end at once.
  const int64_t blocks =
      std::min({math::ceil_div(page.rows, least_share), int64_t{gpu.multiprocessors} * 4,
                std::max<int64_t>(8, 16384 / std::max(batch.builds(), 1))});
  const uint32_t feature_lanes = lanes_for(growth.job.bins.total_bins / page.features / 2, 1);
  const unsigned feature_blocks = covering(int64_t{page.features} * feature_lanes).blocks.x;

  const Scratch::Frame frame(scratch);
  GradSum* totals = scratch.take<GradSum>(batch.builds());
  backend.zero(totals, sizeof(GradSum) * batch.builds());
  for (int32_t first = 0; first < batch.builds(); first += kMostBuilds) {
    const auto layers = static_cast<unsigned>(std::min(kMostBuilds, batch.builds() - first));
    launch(gpu, batchable<add_entries_kernel, kEntryThreads>(),
           {dim3(static_cast<unsigned>(blocks), layers), kEntryThreads}, growth, batch, first,
           static_cast<uint32_t>(least_share), lanes_for(row_entries / 2, 2), totals);
    launch(gpu, batchable<fill_missing_kernel, kBlock>(), {dim3(feature_blocks, layers), kBlock},
           growth, batch, first, static_cast<int>(feature_lanes), totals);
  }
}

}  // namespace isoboost::gpu
