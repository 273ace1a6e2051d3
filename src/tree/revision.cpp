#include "tree/revision.h"

#include <algorithm>

#include "tree/node_weights.h"

namespace isoboost {
namespace {

// Sets a node's entry for output k: its weight at a split, and that times eta at a leaf.
void set_weight(Tree& tree, int32_t index, int32_t k, float weight, float eta) {
  TreeNode& node = tree.nodes[index];
  if (node.is_leaf()) weight *= eta;
  if (!tree.vectors.empty()) {
    tree.vectors[int64_t{index} * tree.width() + k] = weight;
    return;
  }
  node.base_weight = weight;
  if (node.is_leaf()) node.value = weight;
}

float split_weight(const Tree& tree, int32_t index, int32_t k) {
  return tree.vectors.empty() ? tree.nodes[index].base_weight
                              : tree.vectors[int64_t{index} * tree.width() + k];
}

// Numbers the nodes level by level. A file may not hold vector leaves that the root does not reach.
Tree without_unreachable_nodes(const Tree& tree) {
  Tree kept = {.output = tree.output, .weight = tree.weight};
  int32_t next_child = 1;
  for (const int32_t index : parents_first(tree)) {
    TreeNode& node = kept.nodes.emplace_back(tree.nodes[index]);
    if (!tree.vectors.empty()) {
      const auto vector = tree.vectors.begin() + int64_t{index} * tree.width();
      kept.vectors.insert(kept.vectors.end(), vector, vector + tree.width());
    }
    if (node.is_leaf()) continue;
    node.left = next_child++;
    node.right = next_child++;
    if (!node.categorical) continue;
    const auto codes = tree.categories.begin() + node.first_category;
    node.first_category = static_cast<uint32_t>(kept.categories.size());
    kept.categories.insert(kept.categories.end(), codes, codes + node.category_count);
  }
  return kept;
}

}  // namespace

void refresh_tree(Tree& tree, LeafSums leaves, const SplitParams& rule,
                  std::span<const int8_t> directions, bool refresh_leaves) {
  const size_t count = tree.nodes.size();
  const std::vector<int32_t> reached = parents_first(tree);
  std::vector<double> hessians(count), scores(count);
  for (int32_t k = 0; k < tree.width(); ++k) {
    const auto sums = std::span(leaves.sums).subspan(k * count, count);
    const std::vector<float> weights = node_weights(tree, sums, rule, leaves.scales[k], directions);
    const SplitEvaluator evaluator(rule, leaves.scales[k]);
    for (const int32_t i : reached) {
      hessians[i] += evaluator.hessian(sums[i]);
      scores[i] += evaluator.score_at(sums[i], weights[i]);
      if (refresh_leaves || !tree.nodes[i].is_leaf()) set_weight(tree, i, k, weights[i], rule.eta);
    }
  }
  for (const int32_t i : reached) {
    TreeNode& node = tree.nodes[i];
    node.hessian = static_cast<float>(hessians[i]);
    if (node.is_leaf()) continue;
    const double gain = scores[node.left] + scores[node.right] - scores[i];
    node.gain =
        static_cast<float>(std::clamp<double>(gain, -ValueRule::kLargest, ValueRule::kLargest));
  }
  // The new leaves fit what the earlier trees leave, so dropout's factor no longer applies.
  if (refresh_leaves) tree.weight = 1;
}

void set_leaves(Tree& tree, int32_t k, std::span<const float> values) {
  for (const int32_t i : parents_first(tree)) {
    if (tree.nodes[i].is_leaf()) set_weight(tree, i, k, values[i], 1);
  }
}

void prune_tree(Tree& tree, const SplitParams& rule, int32_t max_depth) {
  const std::vector<int32_t> order = parents_first(tree);
  std::vector<int32_t> depths(tree.nodes.size());
  for (const int32_t i : order) {
    const TreeNode& node = tree.nodes[i];
    if (!node.is_leaf()) depths[node.left] = depths[node.right] = depths[i] + 1;
  }
  bool pruned = false;
  for (auto at = order.rbegin(); at != order.rend(); ++at) {
    TreeNode& node = tree.nodes[*at];
    if (node.is_leaf() || !tree.nodes[node.left].is_leaf() || !tree.nodes[node.right].is_leaf()) {
      continue;
    }
    if (node.gain >= rule.gamma && (max_depth == 0 || depths[*at] < max_depth)) continue;
    node = {.base_weight = node.base_weight, .hessian = node.hessian};
    for (int32_t k = 0; k < tree.width(); ++k) {
      set_weight(tree, *at, k, split_weight(tree, *at, k), rule.eta);
    }
    pruned = true;
  }
  if (pruned) tree = without_unreachable_nodes(tree);
}

}  // namespace isoboost
