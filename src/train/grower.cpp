#include "train/grower.h"

#include <algorithm>

namespace isoboost {
namespace {

constexpr int64_t kHistogramBudget = int64_t{1} << 30;  // bytes

// Until a level may be this wide, the host assumes that every node splits and never waits to ask.
constexpr int32_t kWidestAssumedLevel = 2048;
constexpr int32_t kDeepestAssumedLevel = 10;

// The most nodes that one tree can have at a depth; negative means any depth.
int64_t widest_level(int32_t depth) {
  return depth < 0 || depth > 30 ? INT32_MAX : int64_t{1} << depth;
}

GrownTrees grow_trees(Backend& backend, Collective& shards, Scratch& scratch, const TreeJob& job,
                      int32_t max_depth) {
  const Scratch::Frame frame(scratch);
  const auto builder = backend.start_trees(job, scratch);
  shards.sum(backend, builder->count_magnitudes());
  builder->quantise();
  for (int32_t tree = 0; tree < job.trees; ++tree) shards.sum(backend, builder->root_sums(tree));

  int32_t nodes = job.trees;
  int32_t slots_used = 0;
  bool subtract = false;
  for (int32_t depth = 0;; ++depth) {
    // With its parents' histograms at hand a level is one batch. Otherwise every node is built from
    // rows, as many at a time as there are slots.
    const int32_t batch_size = subtract ? nodes : job.max_slots;
    for (int32_t first = 0; first < nodes; first += batch_size) {
      const NodeBatch batch = {depth, first, std::min(batch_size, nodes - first),
                               subtract ? slots_used : 0, subtract};
      shards.sum(backend, builder->build_histograms(batch));
      builder->split_nodes(batch);
    }
    if (depth + 1 == max_depth) return builder->finish(depth);

    slots_used = subtract ? slots_used + nodes / 2 : nodes;
    const bool assume_full = depth < kDeepestAssumedLevel && 2 * nodes <= kWidestAssumedLevel &&
                             slots_used + nodes <= job.max_slots;
    nodes = assume_full ? 2 * nodes : builder->count_children(depth);
    if (nodes == 0) return builder->finish(depth);
    subtract = slots_used + nodes / 2 <= job.max_slots;
    builder->partition(depth, subtract);
  }
}

}  // namespace

std::vector<GrownGroup> grow_round(Backend& backend, Collective& shards, Scratch& scratch,
                                   const TrainingBins& bins, const GrowthPlan& plan,
                                   int32_t outputs, const Gradient* gradients, float* margins) {
  // All shards must make the same plan, so it rests on the largest shard and the smallest appetite.
  const int64_t rows = bins.page.rows;
  const auto most_rows = std::max<int64_t>(1, static_cast<int64_t>(shards.max(rows)));
  const auto rows_at_once = static_cast<int64_t>(~shards.max(~backend.rows_at_once()));
  const int64_t slots =
      std::clamp<int64_t>(kHistogramBudget / (bins.total_bins * int64_t{sizeof(Sums)}), 1,
                          std::max(plan.max_histograms, 1));
  const int64_t slots_per_tree =
      std::min(widest_level(plan.max_depth - 1), most_rows * shards.shards());
  const auto together = static_cast<int32_t>(
      std::clamp<int64_t>(std::min(rows_at_once / most_rows, slots / slots_per_tree), 1,
                          std::min(outputs, kMostTreesTogether)));

  std::vector<GrownGroup> groups;
  for (int32_t first = 0; first < outputs; first += together) {
    const int32_t trees = std::min(together, outputs - first);
    const TreeJob job = {.bins = bins,
                         .rule = plan.rule,
                         .trees = trees,
                         .gradients = gradients + first * rows,
                         .margins = margins + first * rows,
                         .max_slots = static_cast<int32_t>(std::min(slots, trees * slots_per_tree)),
                         .max_nodes = trees * (4 * widest_level(plan.max_depth - 1) - 1),
                         .only_shard = shards.shards() == 1};
    groups.push_back({first, trees, grow_trees(backend, shards, scratch, job, plan.max_depth)});
  }
  return groups;
}

}  // namespace isoboost
