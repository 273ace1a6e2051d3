// Commits the best split of each node and opens its children.
#include <cub/block/block_scan.cuh>

#include "backend/cuda/runtime/warp.cuh"
#include "backend/cuda/tree/growth.cuh"

namespace isoboost::gpu {
namespace {

constexpr int kOpeningThreads = 512;

// The best candidate of node `index`, by `lanes` neighbouring threads; all of them get it.
__device__ Split best_candidate(Candidates candidates, const NodeBatch& batch, int32_t index,
                                bool exists, int lanes) {
  // Only what orders the candidates is compared, and the winner is read whole at the end.
  Split best;
  int32_t winner = 0;
  const auto consider = [&](double score, int32_t feature, int32_t place) {
    const Split candidate = {.score = score, .feature = feature};
    if (is_better(candidate, best)) best = candidate, winner = place;
  };
#pragma unroll 4
  for (int32_t c = threadIdx.x % lanes; exists && c < candidates.per_node; c += lanes) {
    const Split& candidate = candidates.splits[int64_t{c} * batch.count + index];
    consider(candidate.score, candidate.feature, c);
  }
  for (int step = lanes / 2; step > 0; step /= 2) {
    consider(__shfl_xor_sync(kAllLanes, best.score, step),
             __shfl_xor_sync(kAllLanes, best.feature, step),
             __shfl_xor_sync(kAllLanes, winner, step));
  }
  if (best.score == SplitEvaluator::kInvalid) return {};
  return candidates.splits[int64_t{winner} * batch.count + index];
}

// What a route needs to know of its feature.
struct SplitFeature {
  FeatureBins bins;
  int32_t member_index;

  __device__ SplitFeature(const Growth& growth, int32_t feature)
      : bins(growth.job.bins.page.feature_bins[feature]),
        member_index(growth.job.bins.page.member_index(feature)) {}
};

// Opens the lists of a node's children, if it has any, and writes the way to them.
__device__ void write_route(const Growth& growth, int32_t id, const GrowingNode& node,
                            SplitFeature feature, ListRange room) {
  Route route = {0, static_cast<uint32_t>(id)};
  uint32_t column = 0;
  if (node.left != 0) {
    for (int side = 0; side < 2; ++side) {
      growth.node_lists[node.left + side].shared = room;
      growth.node_lists[node.left + side].listed = 0;
    }
    const TrainingBins& data = growth.job.bins;
    const auto [bins, index] = feature;
    route = {bins.categorical ? Route::kCategorical : Route::packed(right_bins(node, bins.values)),
             static_cast<uint32_t>(node.left)};
    column = data.columns.data ? data.columns.strides_before(index) |
                                     (data.columns.is_wide(index) ? kWideColumn : 0)
                               : node.feature;
  }
  growth.routes[id] = route;
  growth.split_columns[id] = column;
}

// Returns the sum of `own` over the blocks before this one, which start no later than it does. A
// block's word is marked with the launch, so that it need not be cleared.
__device__ int32_t sum_of_earlier_blocks(volatile uint64_t* words, uint32_t launch, int32_t own) {
  __shared__ int32_t sum;
  if (threadIdx.x == 0) {
    words[blockIdx.x] = uint64_t{launch} << 32 | static_cast<uint32_t>(own);
    sum = 0;
  }
  if (blockIdx.x == 0) return 0;
  __syncthreads();
  if (threadIdx.x < blockIdx.x) {
    uint64_t word = 0;
    while ((word = words[threadIdx.x]) >> 32 != launch) {
    }
    atomicAdd(&sum, static_cast<int32_t>(word));
  }
  __syncthreads();
  return sum;
}

// Mapping: from place `first` of the batch on, `lanes` threads search a node's candidates, and the
//          first of them commits. The first two each make a child.
// Result:  children are numbered in their parents' order, the same on every device.
KERNEL_BODY void open_children_kernel(const Growth& growth, const NodeBatch& batch,
                                      const Candidates& candidates, int32_t first, int lanes,
                                      uint32_t launch, HeadStart /*start*/) {
  using Scan = cub::BlockScan<int32_t, kOpeningThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scan::TempStorage scan_storage;
  const SplitParams& rule = growth.job.rule;
  LevelStarts& levels = *growth.levels;
  const int32_t outputs = growth.job.outputs_per_tree();

  const int32_t index = batch.index_at(first + static_cast<int32_t>(first_item()) / lanes, outputs);
  const int32_t id = growth.node_at(batch, index);
  const bool commits = id >= 0 && threadIdx.x % lanes == 0;
  const int side = threadIdx.x % lanes;
  const bool takes_part = id >= 0 && side < 2;
  GrowingNode node = takes_part ? growth.nodes[id] : GrowingNode{};
  const ListRange room = commits ? growth.room_of(id, node.built) : ListRange{};
  const SplitEvaluator evaluator(rule, growth.scales[node.tree]);
  node.slot = batch.slot(node, index);
  if (batch.depth == 0) set_node_weight(node, evaluator, rule);  // any other was made with it
  const double to_beat = score_to_beat(node, evaluator, rule, outputs);
  if (!await_earlier_kernel()) return;

  const int32_t start =
      blockIdx.x > 0 ? 0 : levels[batch.depth + (batch.first + first == 0 ? 1 : 2)];
  const Split split = best_candidate(candidates, batch, index, id >= 0, lanes);
  const SplitFeature feature(growth, split.feature);
  const bool splits = takes_part && accept_split(node, split, to_beat, rule);
  int32_t before = 0, total = 0;
  Scan(scan_storage).ExclusiveSum(int32_t{splits}, before, total);
  const int32_t next = start + sum_of_earlier_blocks(growth.opened, launch, start + total);
  if (blockIdx.x + 1 == gridDim.x && threadIdx.x == 0) levels[batch.depth + 2] = next + total;

  if (splits) {
    node.left = next + before - side;
    growth.nodes[next + before] = make_child(node, id, split.left, side, evaluator, rule);
  }
  if (commits) {
    growth.nodes[id] = node;
    write_route(growth, id, node, feature, room);
  }
}

// Mapping: `parts` blocks for each node, whose warps stride over the words of its set, with a lane
// for
//          each bit.
KERNEL_BODY void right_bins_kernel(const Growth& growth, const NodeBatch& batch, int32_t parts) {
  const int32_t id = growth.node_at(batch, blockIdx.x / parts);
  if (id < 0) return;
  const GrowingNode& node = growth.nodes[id];
  if (node.left == 0 || node.kind == SplitKind::kThreshold) return;
  const FeatureBins bins = growth.job.bins.page.feature_bins[node.feature];
  const CategoryRouter router = {growth.job.rule,
                                 growth.scales,
                                 growth.nodes,
                                 growth.histograms,
                                 growth.job.bins.total_bins,
                                 growth.job.outputs_per_tree(),
                                 batch.output_step()};
  const int64_t words = growth.job.bins.category_words;
  for (uint32_t i = (blockIdx.x % parts * blockDim.x + threadIdx.x) / kWarp; i < words;
       i += parts * blockDim.x / kWarp) {
    const uint32_t own =
        router.right_bins_word(id, bins.first, bins.values, i, lane_id(), lane_id() + 1);
    const uint32_t word = __ballot_sync(kAllLanes, own != 0);
    if (lane_id() == 0) growth.right_bins[id * words + i] = word;
  }
}

__global__ void __launch_bounds__(kOpeningThreads)
    reopen_children_kernel(Growth growth, int32_t depth, int32_t end) {
  LevelStarts& levels = *growth.levels;
  for (int32_t id = levels[depth] + threadIdx.x; id < levels[depth + 1]; id += blockDim.x) {
    const GrowingNode& node = growth.nodes[id];
    write_route(growth, id, node, {growth, node.feature}, growth.room_of(id, node.built));
  }
  if (threadIdx.x == 0) levels[depth + 2] = end;
}

}  // namespace

void reopen_children(const Gpu& gpu, const Growth& growth, int32_t depth, int32_t end) {
  launch(gpu, reopen_children_kernel, {dim3(1), kOpeningThreads}, growth, depth, end);
}

void open_children(const Gpu& gpu, const Growth& growth, const NodeBatch& batch,
                   Candidates candidates, uint32_t& launches) {
  static_assert(kMostOpeningBlocks <= kOpeningThreads);
  const int lanes = candidates.per_node > 2 * kWarp ? kWarp : kWarp / 2;
  const int32_t per_block = kOpeningThreads / lanes;
  for (int32_t first = 0; first < batch.count; first += kMostOpeningBlocks * per_block) {
    const int32_t blocks =
        std::min(kMostOpeningBlocks, math::ceil_div(batch.count - first, per_block));
    launch(gpu, batchable<open_children_kernel, kOpeningThreads>(), {dim3(blocks), kOpeningThreads},
           growth, batch, candidates, first, lanes, ++launches,
           head_start(gpu, growth, dim3(blocks)));
  }
  constexpr int32_t kMostParts = 16;
  const auto words = static_cast<int32_t>(growth.job.bins.category_words);
  const int32_t parts = std::min(kMostParts, math::ceil_div(words * kWarp, kBlock));
  launch(gpu, batchable<right_bins_kernel, kBlock>(),
         {dim3(batch.count * parts), std::min(kBlock, words * kWarp)}, growth, batch, parts);
}

}  // namespace isoboost::gpu
