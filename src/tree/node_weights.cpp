#include "tree/node_weights.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace isoboost {

std::vector<int32_t> parents_first(const Tree& tree) {
  std::vector<int32_t> order = {0};
  for (size_t i = 0; i < order.size(); ++i) {
    const TreeNode& node = tree.nodes[order[i]];
    if (!node.is_leaf()) order.insert(order.end(), {node.left, node.right});
  }
  return order;
}

bool orders_values(const TreeNode& split) {
  return !split.categorical && split.value > -ValueRule::kLargest;
}

Tree outline_of(const GrownGroup& group) {
  const std::vector<GrowingNode> table = download(group.grown.nodes);
  Tree tree = {.nodes = std::vector<TreeNode>(group.most_nodes / group.trees)};
  for (std::vector<int32_t> pending = {0}; !pending.empty();) {
    const GrowingNode& grown = table[pending.back()];
    TreeNode& node = tree.nodes[tree_node_number(pending.back(), group.trees)];
    pending.pop_back();
    if (grown.left == 0 || grown.cut_at != 0) continue;
    const int32_t left = tree_node_number(grown.left, group.trees);
    node = {left, left + 1, grown.feature, grown.pivot == 0 ? -ValueRule::kLargest : 0};
    pending.insert(pending.end(), {grown.left, grown.left + 1});
  }
  return tree;
}

std::vector<float> node_weights(const Tree& tree, std::span<GradSum> sums, const SplitParams& rule,
                                const TreeScale& scale, std::span<const int8_t> directions) {
  const SplitEvaluator evaluator(rule, scale);
  const std::vector<int32_t> order = parents_first(tree);
  for (auto at = order.rbegin(); at != order.rend(); ++at) {
    const TreeNode& node = tree.nodes[*at];
    if (!node.is_leaf()) sums[*at] = sums[node.left] + sums[node.right];
  }
  std::vector<float> weights(tree.nodes.size());
  std::vector<Bounds> bounds(tree.nodes.size(), root_bounds(rule));
  for (const int32_t i : order) {
    const TreeNode& node = tree.nodes[i];
    weights[i] = static_cast<float>(evaluator.weight(sums[i], bounds[i]));
    if (node.is_leaf()) continue;
    const int direction = directions.empty() ? 0 : directions[node.feature];
    for (const int side : {0, 1}) {
      bounds[side == 0 ? node.left : node.right] =
          direction == 0 ? bounds[i]
                         : child_bounds(evaluator, bounds[i], sums[node.left], sums[node.right],
                                        side, direction, orders_values(node));
    }
  }
  return weights;
}

bool is_finite(const Tree& tree) {
  const auto finite_node = [](const TreeNode& node) {
    return std::isfinite(node.base_weight) && std::isfinite(node.hessian);
  };
  return std::ranges::all_of(tree.nodes, finite_node) &&
         std::ranges::all_of(tree.vectors, [](float x) { return std::isfinite(x); });
}

void refuse_overflow(int32_t round) {
  throw InvalidArgument("round ", round,
                        " has gradients or leaves too large for float32; scale down label, "
                        "weight or eta. The model keeps the earlier rounds");
}

}  // namespace isoboost
