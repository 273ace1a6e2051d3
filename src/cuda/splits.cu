#include <bit>

#include "cuda/growth.cuh"
#include "cuda/warp.cuh"

namespace isoboost::gpu {
namespace {

constexpr int kWarps = 4;  // and features, for each block of the threshold scan
constexpr int kThreads = kWarps * kWarp;
constexpr uint32_t kChunkBins = 256;
constexpr uint32_t kSharedKeys = 4096;

// True in one lane: the one that holds the warp's best split. All are of one feature or invalid.
__device__ bool holds_best(const Split& split) {
  const double score = warp_max(split.score);
  const uint32_t order = ~warp_max(split.score == score ? ~split.order : 0U);
  const unsigned winners = __ballot_sync(kAllLanes, split.score == score && split.order == order);
  return lane_id() == __ffs(winners) - 1;
}

// One feature's part of a node's histogram. That of a node which was not built is its parent's less
// its sibling's.
struct FeatureCells {
  Sums* own;
  const Sums* sibling;  // null if the node was built

  __device__ Sums read(uint32_t bin) const { return sibling ? own[bin] - sibling[bin] : own[bin]; }
  __device__ void keep(uint32_t bin, Sums cell) const {
    if (sibling) own[bin] = cell;
  }
};

// A gap after every eighth cell keeps lanes that read runs of eight on different banks.
__device__ uint32_t padded(uint32_t i) { return i + i / 8; }

// The best threshold among this lane's, by a whole warp. Each lane takes a run of bins.
__device__ Split scan_thresholds(const FeatureSplits& splits, const FeatureCells& cells,
                                 FeatureBins bins, Sums* tile) {
  constexpr uint32_t kMostPerLane = kChunkBins / kWarp;
  const bool has_missing = splits.has_missing();
  Split best;
  Sums carried = {0, 0};
  for (uint32_t start = 0; start < bins.values; start += kChunkBins) {
    const uint32_t size = min(kChunkBins, bins.values - start);
    Sums loaded[kMostPerLane];
#pragma unroll
    for (uint32_t k = 0; k < kMostPerLane; ++k) {
      if (const uint32_t i = k * kWarp + lane_id(); i < size) loaded[k] = cells.read(start + i);
    }
    __syncwarp();  // the last chunk may still be being read
#pragma unroll
    for (uint32_t k = 0; k < kMostPerLane; ++k) {
      if (const uint32_t i = k * kWarp + lane_id(); i < size) {
        tile[padded(i)] = loaded[k];
        cells.keep(start + i, loaded[k]);
      }
    }
    __syncwarp();
    if (bins.categorical) continue;

    const uint32_t per_lane = math::ceil_div<uint32_t>(size, kWarp);
    const uint32_t begin = lane_id() * per_lane, end = min(size, begin + per_lane);
    Sums own = {0, 0};
    for (uint32_t i = begin; i < end; ++i) own += tile[padded(i)];
    const Sums through = carried + warp_running_sum(own);
    carried = from_lane(through, kWarp - 1);
    // Cuts around an empty bin tie, so only those next to a filled one are tried.
    Sums below = through - own;
    for (uint32_t i = begin; i < end; ++i) {
      const Sums cell = tile[padded(i)];
      if ((cell.g | cell.h) == 0) continue;
      const uint32_t bin = start + i;
      if (has_missing) keep_better(best, splits.threshold(below, bin, true));
      below += cell;
      if (bin + 1 < bins.values) keep_better(best, splits.threshold(below, bin + 1, false));
    }
  }
  return best;
}

// Mapping: a warp for each feature of each node.
// Result:  the best threshold of each block's features, and the histograms of the nodes that were
//          not built, categorical features included.
__global__ void __launch_bounds__(kThreads)
    threshold_kernel(Growth growth, NodeBatch batch, int32_t blocks_per_node, Split* out) {
  __shared__ Sums tiles[kWarps][kChunkBins + kChunkBins / 8];
  __shared__ alignas(Split) std::byte storage[kWarps * sizeof(Split)];
  auto* warp_best = reinterpret_cast<Split*>(storage);
  const int32_t index = blockIdx.x / blocks_per_node, part = blockIdx.x % blocks_per_node;
  const int32_t id = growth.node_at(batch, index);
  if (id < 0) return;
  const GrowingNode& node = growth.nodes[id];
  const Scorer scorer(growth.job.rule, growth.scales[node.tree]);
  const int warp = threadIdx.x / kWarp;
  const int32_t feature = part * kWarps + warp;

  Split best;
  if (feature < growth.job.bins.page.features && scorer.can_split(node.sums)) {
    const FeatureBins bins = growth.job.bins.page.feature_bins[feature];
    const FeatureCells cells = {
        growth.histogram(batch.slot(node, index)) + bins.first,
        batch.is_built(node) ? nullptr : growth.histogram(batch.built_slot(index)) + bins.first};
    const Sums missing = bins.has_missing ? cells.read(bins.values) : Sums{0, 0};
    best = scan_thresholds({scorer, node.sums, missing, feature}, cells, bins, tiles[warp]);
    if (bins.has_missing && lane_id() == 0) cells.keep(bins.values, missing);
  }
  if (holds_best(best)) warp_best[warp] = best;
  __syncthreads();
  if (threadIdx.x != 0) return;
  best = warp_best[0];
  for (int other = 1; other < kWarps; ++other) keep_better(best, warp_best[other]);
  out[int64_t{part} * batch.count + index] = best;
}

// Bitonic, by a whole block; `size` is a power of two.
__device__ void sort_keys(uint64_t* keys, uint32_t size) {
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

// The best split among this lane's. The whole block sorts, and the first warp scans.
__device__ Split scan_categories(const FeatureSplits& splits, const Sums* cells, uint32_t values,
                                 const SplitRule& rule, uint64_t* keys) {
  Split best;
  const bool scans = threadIdx.x < kWarp;
  if (values < rule.max_cat_to_onehot) {
    for (uint32_t bin = lane_id(); scans && bin < values; bin += kWarp) {
      keep_better(best, splits.one_category(cells[bin], bin));
    }
    return best;
  }
  const uint32_t size = 1U << (32 - __clz(values - 1));
  __syncthreads();  // the last feature's keys may still be being read
  for (uint32_t bin = threadIdx.x; bin < size; bin += blockDim.x) {
    keys[bin] = bin < values ? category_key(splits.scorer, cells[bin], bin) : UINT64_MAX;
  }
  sort_keys(keys, size);
  Sums carried = {0, 0};
  for (uint32_t start = 0; scans && start < values; start += kWarp) {
    const uint32_t i = start + lane_id();
    const Sums low = carried + warp_running_sum(i < values ? cells[key_bin(keys[i])] : Sums{0, 0});
    carried = from_lane(low, kWarp - 1);
    if (i >= values) continue;
    keep_better(best, splits.low_categories(low, keys[i], i + 1, values, rule.max_cat_threshold));
  }
  return best;
}

// Mapping: blocks stride over the categorical features of all nodes.
// Memory:  keys are sorted in shared memory or, if too many, in the block's part of `spill`.
__global__ void __launch_bounds__(kBlock)
    category_kernel(Growth growth, NodeBatch batch, uint64_t* spill, uint32_t spill_size,
                    Split* out) {
  __shared__ uint64_t shared_keys[kSharedKeys];
  const TrainingBins& data = growth.job.bins;
  const int64_t tasks = int64_t{batch.count} * data.categorical_count;
  for (int64_t task = blockIdx.x; task < tasks; task += gridDim.x) {
    const auto index = static_cast<int32_t>(task % batch.count);
    const int32_t id = growth.node_at(batch, index);
    if (id < 0) continue;
    const GrowingNode& node = growth.nodes[id];
    const Scorer scorer(growth.job.rule, growth.scales[node.tree]);
    Split best;
    if (scorer.can_split(node.sums)) {
      const int32_t feature = data.categorical_features[task / batch.count];
      const FeatureBins bins = data.page.feature_bins[feature];
      const Sums* cells = growth.histogram(batch.slot(node, index)) + bins.first;
      const Sums missing = bins.has_missing ? cells[bins.values] : Sums{0, 0};
      uint64_t* keys =
          bins.values <= kSharedKeys ? shared_keys : spill + int64_t{blockIdx.x} * spill_size;
      best = scan_categories({scorer, node.sums, missing, feature}, cells, bins.values,
                             growth.job.rule, keys);
    }
    if (threadIdx.x < kWarp && holds_best(best)) out[task] = best;
  }
}

}  // namespace

Candidates find_splits(const Card& card, const Growth& growth, const NodeBatch& batch,
                       Scratch& scratch) {
  const TrainingBins& data = growth.job.bins;
  const int32_t blocks_per_node = math::ceil_div(data.page.features, kWarps);
  const int32_t per_node = blocks_per_node + data.categorical_count;
  auto* splits = scratch.take<Split>(int64_t{per_node} * batch.count);
  launch(card, threshold_kernel, {dim3(blocks_per_node * batch.count), kThreads}, growth, batch,
         blocks_per_node, splits);
  if (data.categorical_count > 0) {
    const uint32_t most = 32 * data.category_words - 1;
    const uint32_t spill_size = most > kSharedKeys ? std::bit_ceil(most) : 0;
    const int64_t blocks = std::min(int64_t{batch.count} * data.categorical_count,
                                    int64_t{card.multiprocessors} * (spill_size ? 1 : 6));
    launch(card, category_kernel, {dim3(blocks), kBlock}, growth, batch,
           scratch.take<uint64_t>(blocks * spill_size), spill_size,
           splits + int64_t{blocks_per_node} * batch.count);
  }
  return {splits, per_node};
}

}  // namespace isoboost::gpu
