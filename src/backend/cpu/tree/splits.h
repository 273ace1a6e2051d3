// Finds the best split of each node from its histogram.
#pragma once

#include <algorithm>
#include <optional>

#include "backend/cpu/tree/small_nodes.h"

namespace isoboost::cpu {

// How much of a node's histogram there is.
enum class Summed : uint8_t {
  kTreeFeatures,  // all that its tree samples, since its children subtract from it
  kOwnFeatures,   // the features that it may split on
  kNothing,       // it is searched from its rows
};

// One thread's working memory.
struct alignas(128) SearchSpace {
  ScanSpace scan;
  std::optional<SmallNodeSearch> small;
};

// One batch of nodes, with their histograms.
struct SplitSearch {
  const TreeJob& job;
  NodeBatch batch;
  const GrowingNode* roots;
  std::span<const GrowingNode> nodes;
  std::span<const HistogramRequest> requests;  // of every node, with the set that it may split on
  std::span<const Summed> summed;
  std::span<const Tile> tiles;
  const TreeScale* scales;
  const GradientRange* ranges;
  GradSum* histograms;
  AllowedFeatures allowed;
  AllowedFeatures of_trees;  // the histograms of other features are not kept up
  SearchSpace* spaces;       // for each thread
  int threads;

  GradSum* histogram(int64_t slot) const { return histograms + slot * job.bins.total_bins; }

  // Features for one task. They are fewer where the nodes alone would leave threads idle.
  int32_t chunk_size() const {
    const int32_t features = job.bins.page.features;
    const int64_t shared_out = features * std::ssize(nodes) / (8 * int64_t{threads});
    const auto most = std::clamp<int64_t>(shared_out, 2, std::max(32, features / 128));
    return static_cast<int32_t>(math::even_step(features, most));
  }
};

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
