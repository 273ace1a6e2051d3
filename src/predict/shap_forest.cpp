#include "predict/shap_forest.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "base/bundle.h"
#include "base/error.h"
#include "base/interrupt.h"

namespace isoboost {
namespace {

// Gauss-Legendre on (0, 1), by Newton's method on the Legendre polynomial. The standard cosine
// is only its first guess, whose last bits the steps and the rounding to float leave behind.
void append_rule(int32_t passes, std::vector<ShapPoints>& rules) {
  constexpr int kNewtonSteps = 6;
  const int32_t count = passes * kShapPoints;
  for (int32_t i = 0; i < count; ++i) {
    double x = std::cos(std::numbers::pi * (i + 0.75) / (count + 0.5)), slope = 0;
    for (int step = 0; step < kNewtonSteps; ++step) {
      double value = x, lower = 1;
      for (int32_t n = 2; n <= count; ++n) {
        lower = std::exchange(value, ((2 * n - 1) * x * value - (n - 1) * lower) / n);
      }
      slope = count * (lower - x * value) / (1 - x * x);
      x -= value / slope;
    }
    const int p = i % kShapPoints;
    ShapPoints& points = p == 0 ? rules.emplace_back() : rules.back();
    const float place = math::min(static_cast<float>((1 + x) / 2), 1 - 0x1p-24f);
    points.place[p] = place;
    points.weight[p] = static_cast<float>(1 / ((1 - x * x) * slope * slope));
    points.inverse_square[p] = static_cast<float>(1 / (double{place} * place));
    points.inverse_rest[p] = 1 / (1 - place);
  }
}

// Children without cover share equally.
double left_share(const Tree& tree, const TreeNode& node) {
  const auto cover = [&](int32_t child) {
    const double hessian = tree.nodes[child].hessian;
    return std::isfinite(hessian) && hessian > 0 ? hessian : 0;
  };
  const double left = cover(node.left), both = left + cover(node.right);
  return both > 0 ? left / both : 0.5;
}

std::vector<int32_t> used_features(std::span<const PackedNode> nodes) {
  std::vector<int32_t> features;
  for (size_t at = 0; at < nodes.size(); ++at) {
    if (nodes[at].left != at) features.push_back(nodes[at].feature());
  }
  std::ranges::sort(features);
  features.erase(std::unique(features.begin(), features.end()), features.end());
  return features;
}

// The last turn on a column along the path that is being walked.
struct LastTurn {
  int32_t place = -1;  // as ShapNode::earlier
  double reach = 1;
};

// Describes a tree's nodes, and returns the most distinct features on any path. `turns` has an
// entry for each column, and is left as it was found.
int32_t describe_nodes(const Tree& tree, const ForestView& forest, uint32_t root,
                       std::span<const int32_t> features, std::vector<LastTurn>& turns,
                       std::vector<ShapNode>& nodes) {
  struct Visit {
    uint32_t at;
    int32_t distinct;  // above it
    int32_t side = 0;  // the next to walk
    LastTurn before;
  };
  int32_t most = 0;
  for (std::vector<Visit> path = {{root, 0}}; !path.empty();) {
    Visit& visit = path.back();
    const PackedNode& packed = forest.nodes[visit.at];
    if (packed.left == visit.at) {
      most = std::max(most, visit.distinct);
      path.pop_back();
      continue;
    }
    ShapNode& node = nodes[visit.at];
    const double share = left_share(tree, tree.nodes[forest.node_ids[visit.at]]);
    if (visit.side == 0) {
      node.column = static_cast<int32_t>(std::ranges::lower_bound(features, packed.feature()) -
                                         features.begin());
      visit.before = turns[node.column];
      node.earlier = visit.before.place;
      node.left_share = static_cast<float>(share);
      node.reach = static_cast<float>(visit.before.reach);
    } else if (visit.side == 2) {
      turns[node.column] = visit.before;
      path.pop_back();
      continue;
    }
    const int32_t side = visit.side++;
    turns[node.column] = {2 * static_cast<int32_t>(path.size() - 1) + side,
                          visit.before.reach * (side == 0 ? share : 1 - share)};
    nodes[packed.left + side].parent = visit.at;
    path.push_back({packed.left + side, visit.distinct + (node.earlier < 0)});
  }
  return most;
}

// [node][output] of one tree.
std::vector<double> node_means(const ForestView& forest, const PackedTree& tree,
                               std::span<const ShapNode> nodes) {
  const size_t width = tree.width;
  std::vector<double> means(tree.size * width);
  for (size_t i = tree.size; i-- > 0;) {
    const PackedNode& node = forest.nodes[tree.root + i];
    const size_t left = node.left - tree.root;
    const double share = nodes[tree.root + i].left_share;
    for (int32_t k = 0; k < tree.width; ++k) {
      means[i * width + k] =
          left == i ? leaf_value(forest, tree, node.leaf_bits(), k)
                    : share * means[left * width + k] + (1 - share) * means[(left + 1) * width + k];
    }
  }
  return means;
}

// The chances of reaching the nodes of a level add up to 1, and their derivatives to at most 2 in
// size. A split's term multiplies those by the difference of two means, and by a slope whose
// quadrature is below 8. The rest of the factor is to spare.
std::vector<double> tree_ceilings(const PackedTree& tree, std::span<const double> means) {
  constexpr double kForLevel = 512;
  std::vector<double> ceilings(tree.width);
  for (size_t i = 0; i < means.size(); ++i) {
    double& ceiling = ceilings[i % tree.width];
    ceiling = std::max(ceiling, kForLevel * tree.depth * std::abs(means[i]));
  }
  return ceilings;
}

}  // namespace

ShapForest::ShapForest(Memory& memory, std::span<const Tree> trees, const ForestView& packed) {
  const PackedTree last = trees.empty() ? PackedTree{} : packed.trees[trees.size() - 1];
  std::vector<ShapNode> nodes(size_t{last.root} + last.size);
  const std::vector<int32_t> features = used_features({packed.nodes, nodes.size()});
  std::vector<LastTurn> turns(features.size());
  std::vector<ShapTree> rules;
  std::vector<float> means;
  std::vector<ShapPoints> points;
  std::map<int32_t, int32_t> first_pass;  // by the number of passes
  for (size_t t = 0; t < trees.size(); ++t) {
    check_interrupt();
    const PackedTree& tree = packed.trees[t];
    const int32_t distinct = describe_nodes(trees[t], packed, tree.root, features, turns, nodes);
    const int32_t passes = math::ceil_div(distinct, 2 * kShapPoints);
    const auto [rule, is_new] = first_pass.emplace(passes, static_cast<int32_t>(points.size()));
    if (is_new) append_rule(passes, points);
    rules.push_back({static_cast<int64_t>(means.size()), rule->second, passes});

    const std::vector<double> exact = node_means(packed, tree, nodes);
    for (const double mean : exact) means.push_back(static_cast<float>(mean));
    const bool has_covers = tree.size == 1 || trees[t].nodes[0].hessian > 0;
    summaries_.push_back({tree.output,
                          has_covers,
                          {exact.begin(), exact.begin() + tree.width},
                          tree_ceilings(tree, exact)});
    view_.depth = std::max(view_.depth, tree.depth);
  }
  view_.columns = static_cast<int32_t>(features.size());
  Bundle bundle;
  bundle.add(rules, view_.trees);
  bundle.add(nodes, view_.nodes);
  bundle.add(means, view_.means);
  bundle.add(points, view_.points);
  bundle.add(features, view_.features);
  arrays_ = bundle.upload(memory);
}

ShapView ShapForest::view(int32_t first_tree) const {
  ShapView part = view_;
  part.trees += first_tree;
  return part;
}

std::vector<double> ShapForest::ceilings(int32_t first_tree, int32_t end_tree, int32_t outputs,
                                         int64_t background_rows) const {
  const auto walks = static_cast<double>(std::max<int64_t>(background_rows, 1));
  std::vector<double> sums(outputs);
  for (const TreeSummary& tree : std::span(summaries_).subspan(first_tree, end_tree - first_tree)) {
    for (size_t k = 0; k < tree.ceilings.size(); ++k)
      sums[tree.output + k] += walks * tree.ceilings[k];
  }
  return sums;
}

std::vector<float> ShapForest::means(int32_t first_tree, int32_t end_tree, int32_t outputs) const {
  std::vector<double> sums(outputs);
  for (const TreeSummary& tree : std::span(summaries_).subspan(first_tree, end_tree - first_tree)) {
    if (!tree.has_covers) {
      throw InvalidArgument("tree ", &tree - summaries_.data(),
                            " has no sum_hessian, which contributions need. Give "
                            "interpret.shap_values an X_background instead");
    }
    for (size_t k = 0; k < tree.means.size(); ++k) sums[tree.output + k] += tree.means[k];
  }
  return {sums.begin(), sums.end()};
}

}  // namespace isoboost
