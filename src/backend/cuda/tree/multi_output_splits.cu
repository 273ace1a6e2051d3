#include "backend/cuda/tree/split_search.cuh"
#include "kernels/tree/multi_output_split.h"

namespace isoboost::gpu {
namespace {

constexpr int kBlockWarps = kBlock / kWarp;
constexpr int32_t kMostJointParts = 128;

// A batch, with the copies of each node counted as one.
struct JointBatch {
  Growth growth;
  NodeBatch batch;
  AllowedFeatures allowed;
  int32_t count;
  double* parents;  // each node's parent_score, or invalid beyond the level's end

  __device__ int32_t index_of(int32_t i) const {
    return batch.index_at(i * growth.job.trees, growth.job.trees);
  }
  __device__ bool exists(int32_t i) const { return growth.node_at(batch, index_of(i)) >= 0; }
  __device__ JointNode node(int32_t i) const {
    return {growth.job.rule, growth.scales,     growth.job.trees,
            batch,           growth.nodes,      growth.nodes + growth.node_at(batch, 0),
            index_of(i),     growth.histograms, growth.job.bins.total_bins};
  }
};

// Mapping: warps stride over the features of the histograms that were built.
// Result:  those and their siblings' are as JointNode expects them, and `parents` is set.
__global__ void __launch_bounds__(kBlock) prepare_kernel(JointBatch joint) {
  const Growth& growth = joint.growth;
  const NodeBatch& batch = joint.batch;
  for (int64_t i = first_item(); i < joint.count; i += item_stride()) {
    joint.parents[i] = joint.exists(i) ? joint.node(i).parent_score() : Scorer::kInvalid;
  }
  const int64_t features = growth.job.bins.page.features;
  for (int64_t task = first_item() / kWarp; task < features * batch.builds();
       task += item_stride() / kWarp) {
    const auto index = static_cast<int32_t>(task / features) * (batch.subtract ? 2 : 1);
    const int32_t id = growth.node_at(batch, index);
    if (id < 0) return;
    const FeatureBins bins = growth.job.bins.page.feature_bins[task % features];
    Sums* built = growth.histogram(batch.built_slot(index)) + bins.first;
    Sums* other = batch.subtract ? growth.histogram(growth.nodes[id].slot) + bins.first : nullptr;
    Sums carried = {0, 0};
    for (uint32_t start = 0; start < bins.size(); start += kWarp) {
      const uint32_t bin = start + lane_id();
      const bool inside = bin < bins.size();
      Sums cell = inside ? built[bin] : Sums{0, 0};
      const Sums parent = inside && other ? other[bin] : Sums{0, 0};
      const Sums through = carried + warp_running_sum(cell);
      carried = from_lane(through, kWarp - 1);
      if (!bins.categorical && bin < bins.values) built[bin] = cell = through;
      if (inside && other) other[bin] = parent - cell;
    }
  }
}

// Mapping: `parts` blocks for each node, whose threads stride over all its bins.
// Result:  each block's best threshold.
__global__ void __launch_bounds__(kBlock)
    joint_threshold_kernel(JointBatch joint, int32_t parts, Split* out) {
  const int32_t i = blockIdx.x / parts, part = blockIdx.x % parts;
  const TrainingBins& data = joint.growth.job.bins;
  const double parent = joint.parents[i];
  if (parent == Scorer::kInvalid) return;
  const JointNode node = joint.node(i);
  const FeatureBins* features = data.page.feature_bins;
  Split best;
  for (int64_t bin = part * kBlock + threadIdx.x; bin < data.total_bins; bin += parts * kBlock) {
    const int32_t feature =
        math::partition_point(data.page.features,
                              [&](int32_t f) { return features[f].first <= bin; }) -
        1;
    const FeatureBins bins = features[feature];
    const auto cut = static_cast<uint32_t>(bin - bins.first);
    if (bins.categorical || cut >= bins.values || !joint.allowed.has(node.index, feature)) continue;
    for (int missing_left = cut == 0; missing_left <= int{bins.has_missing}; ++missing_left) {
      keep_better(best, node.threshold(feature, bins, cut, missing_left, parent));
    }
  }
  best = block_best<kBlockWarps>(best);
  if (threadIdx.x == 0) out[int64_t{part} * joint.count + i] = best;
}

// Every warp finds the lead for itself.
__device__ int32_t find_lead(const JointNode& node, FeatureBins bins) {
  Lead lead;
  for (int32_t k = lane_id(); k < node.copies; k += kWarp) {
    lead = better_lead(lead, node.lead(k, bins));
  }
  for (int step = kWarp / 2; step > 0; step /= 2) {
    lead = better_lead(lead, {__shfl_xor_sync(kAllLanes, lead.promise, step),
                              __shfl_xor_sync(kAllLanes, lead.copy, step)});
  }
  return lead.copy;
}

// Mapping: blocks stride over the categorical features of all nodes; a thread for each candidate.
__global__ void __launch_bounds__(kBlock)
    joint_category_kernel(JointBatch joint, KeyRoom room, Split* out) {
  const TrainingBins& data = joint.growth.job.bins;
  const int64_t tasks = int64_t{joint.count} * data.categorical_count;
  for (int64_t task = blockIdx.x; task < tasks; task += gridDim.x) {
    const auto i = static_cast<int32_t>(task % joint.count);
    const double parent = joint.parents[i];
    if (parent == Scorer::kInvalid) continue;
    const JointNode node = joint.node(i);
    const int32_t feature = data.categorical_features[task / joint.count];
    const FeatureBins bins = data.page.feature_bins[feature];
    Split best;
    const bool allowed = joint.allowed.has(node.index, feature);
    if (allowed && node.rule.tries_single_categories(bins.values)) {
      for (uint32_t bin = threadIdx.x; bin < bins.values; bin += kBlock) {
        node.try_one_category(feature, bins, bin, parent, best);
      }
    }
    if (allowed && node.rule.tries_groups(bins.values)) {
      const int32_t lead = find_lead(node, bins);
      const CategoryGroups groups = room.sorted(
          node.category_order(lead), node.copy(lead, bins).cells, bins.values, node.rule);
      for (uint32_t at = threadIdx.x; at < 2 * groups.most_members; at += kBlock) {
        node.try_group(feature, bins, groups, lead, at, parent, best);
      }
    }
    best = block_best<kBlockWarps>(best);
    if (threadIdx.x == 0) out[task] = best;
    __syncthreads();
  }
}

// Mapping: a warp for each node. It picks the best candidate, and its lanes stride over the copies.
__global__ void share_kernel(JointBatch joint, Candidates found, Split* out) {
  const int32_t i = blockIdx.x;
  if (!joint.exists(i)) return;
  Split best;
  int32_t winner = -1;
  const int32_t count = joint.parents[i] == Scorer::kInvalid ? 0 : found.per_node;
  for (int32_t c = lane_id(); c < count; c += kWarp) {
    const Split& candidate = found.splits[int64_t{c} * joint.count + i];
    if (is_better(candidate, best)) best = candidate, winner = c;
  }
  winner = warp_max(holds_best(best) ? winner : -1);
  best = winner < 0 ? Split{} : found.splits[int64_t{winner} * joint.count + i];
  const JointNode node = joint.node(i);
  for (int32_t k = lane_id(); k < node.copies; k += kWarp) {
    out[node.index_of(k)] = node.share(best, joint.growth.job.bins.page.feature_bins, k);
  }
}

}  // namespace

Candidates find_joint_splits(const Card& card, const Growth& growth, const NodeBatch& batch,
                             AllowedFeatures allowed, Scratch& scratch) {
  const TrainingBins& data = growth.job.bins;
  const int32_t count = batch.count / growth.job.trees;
  const JointBatch joint = {growth, batch, allowed, count, scratch.take<double>(count)};
  const auto parts = static_cast<int32_t>(
      std::min<int64_t>(math::ceil_div<int64_t>(data.total_bins, kBlock), kMostJointParts));
  const int32_t per_node = parts + data.categorical_count;
  auto* found = scratch.take<Split>(int64_t{per_node} * count);
  auto* shared = scratch.take<Split>(batch.count);

  launch(card, prepare_kernel, strided(card, int64_t{data.page.features} * batch.builds() * kWarp),
         joint);
  launch(card, joint_threshold_kernel, {dim3(parts * count), kBlock}, joint, parts, found);
  if (data.categorical_count > 0) {
    const CategoryLaunch plan = plan_categories(card, data, count, scratch);
    launch(card, joint_category_kernel, plan.shape, joint, plan.room,
           found + int64_t{parts} * count);
  }
  launch(card, share_kernel, {dim3(count), kWarp}, joint, Candidates{found, per_node}, shared);
  return {shared, 1};
}

}  // namespace isoboost::gpu
