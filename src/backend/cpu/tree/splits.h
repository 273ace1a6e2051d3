// Finds the best split of each node from its histogram.
#pragma once

#include <algorithm>

#include "backend/backend.h"

namespace isoboost::cpu {

// One batch of nodes, with their histograms.
struct SplitSearch {
  const TreeJob& job;
  NodeBatch batch;
  const GrowingNode* roots;
  std::span<const GrowingNode> nodes;
  const TreeScale* scales;
  GradSum* histograms;
  AllowedFeatures allowed;
  AllowedFeatures of_trees;  // the histograms of other features are not kept up
  int threads;

  GradSum* histogram(int64_t slot) const { return histograms + slot * job.bins.total_bins; }

  // Features for one task. They are fewer where the nodes alone would leave threads idle.
  int32_t chunk_size() const {
    const int32_t features = job.bins.page.features;
    const int64_t shared_out = features * std::ssize(nodes) / (8 * int64_t{threads});
    const auto most = std::clamp<int64_t>(shared_out, 2, std::max(32, features / 128));
    return static_cast<int32_t>(
        math::ceil_div<int64_t>(features, math::ceil_div<int64_t>(features, most)));
  }
};

// The groups of a feature's categories. They refer to `keys`, which is overwritten.
inline CategoryGroups sort_categories(const CategoryOrder& order, const GradSum* bin_sums,
                                      uint32_t values, const SplitParams& rule,
                                      std::vector<uint64_t>& keys) {
  keys.clear();
  for (uint32_t bin = 0; bin < values; ++bin) {
    const uint64_t key = order.key(bin_sums[bin], bin);
    if (key != CategoryOrder::kUngrouped) keys.push_back(key);
  }
  std::ranges::sort(keys);
  return {keys.data(), static_cast<uint32_t>(keys.size()), values, rule};
}

// In a subtracting batch, these first turn each parent's histogram into that of the child that was
// not built.
std::vector<Split> find_splits(const SplitSearch& search);
// multi_output_splits.cpp
std::vector<Split> find_multi_output_splits(const SplitSearch& search);

// feature_choice.cpp. The set that each tree samples; empty if they keep all features.
std::vector<uint32_t> choose_tree_features(const TreeJob& job);
// The sets of the `count` nodes from `first` on, as AllowedFeatures has them.
std::vector<uint32_t> choose_features(const TreeJob& job, AllowedFeatures by_tree, int32_t depth,
                                      const GrowingNode* nodes, int32_t first, int32_t count,
                                      int threads);

}  // namespace isoboost::cpu
