#include "train/harvest.h"

#include <algorithm>

#include "base/error.h"

namespace isoboost {
namespace {

// One group's table, on the host.
struct NodeTable {
  const GrowingNode* nodes;
  const uint32_t* right_bins;
  uint32_t category_words;
  const Cuts& cuts;
};

// Turns a split on bins into one on values.
void write_condition(const NodeTable& table, int32_t index, TreeNode& node, Tree& tree) {
  const GrowingNode& grown = table.nodes[index];
  const auto edges = table.cuts.edges_of(grown.feature);
  node.feature = grown.feature;
  node.default_left = grown.missing_left;
  node.categorical = grown.kind != SplitKind::kThreshold;
  if (!node.categorical) {
    // Cut 0 parts present from missing, so no value, however low, may be below it.
    node.value = grown.pivot == 0 ? -ValueRule::kLargest : edges[grown.pivot];
    return;
  }
  const uint32_t* right = table.right_bins + int64_t{index} * table.category_words;
  node.first_category = static_cast<uint32_t>(tree.categories.size());
  for (uint32_t bin = 0; bin < edges.size(); ++bin) {
    if (has_bit(right, bin)) tree.categories.push_back(static_cast<uint32_t>(edges[bin]));
  }
  node.category_count = static_cast<uint32_t>(tree.categories.size()) - node.first_category;
}

// Numbers the tree's nodes level by level.
Tree extract_tree(const NodeTable& table, int32_t root, int32_t output) {
  Tree tree = {.output = output};
  std::vector<int32_t> queue = {root};
  for (size_t i = 0; i < queue.size(); ++i) {
    const int32_t index = queue[i];
    const GrowingNode& grown = table.nodes[index];
    TreeNode node = {.value = grown.value, .base_weight = grown.value, .hessian = grown.hessian};
    if (grown.left != 0) {
      node.left = static_cast<int32_t>(queue.size());
      node.right = node.left + 1;
      node.value = 0;
      node.base_weight = grown.weight;
      node.gain = grown.gain;
      write_condition(table, index, node, tree);
      queue.push_back(grown.left);
      queue.push_back(grown.left + 1);
    }
    tree.nodes.push_back(node);
  }
  return tree;
}

bool is_finite(const TreeNode& node) {
  return std::isfinite(node.base_weight) && std::isfinite(node.hessian);
}

}  // namespace

void PendingRounds::add(std::vector<GrownGroup> groups, const TrainingSet& data) {
  for (const GrownGroup& group : groups) {
    bytes_ += group.grown.nodes.bytes() + group.grown.right_bins.bytes();
  }
  rounds_.push_back({std::move(groups), data.bins(), data.view().category_words});
}

void PendingRounds::move_into(Model& model) {
  if (rounds_.empty()) return;
  std::vector<const Buffer<GrowingNode>*> node_parts;
  std::vector<const Buffer<uint32_t>*> bit_parts;
  for (const Round& round : rounds_) {
    for (const GrownGroup& group : round.groups) {
      node_parts.push_back(&group.grown.nodes);
      bit_parts.push_back(&group.grown.right_bins);
    }
  }
  Memory& memory = node_parts[0]->memory();
  const std::vector<GrowingNode> all_nodes = download_joined(memory, node_parts);
  const std::vector<uint32_t> all_bits = download_joined(memory, bit_parts);
  const std::vector<Round> rounds = std::exchange(rounds_, {});
  bytes_ = 0;

  const GrowingNode* nodes = all_nodes.data();
  const uint32_t* bits = all_bits.data();
  for (const Round& round : rounds) {
    std::vector<Tree> trees;
    for (const GrownGroup& group : round.groups) {
      const NodeTable table = {nodes, bits, round.category_words, round.bins->cuts()};
      for (int32_t root = 0; root < group.trees; ++root) {
        const Tree& tree = trees.emplace_back(extract_tree(table, root, group.first_output + root));
        if (nodes[root].finite && std::ranges::all_of(tree.nodes, is_finite)) continue;
        throw InvalidArgument("round ", model.rounds(),
                              " has gradients or leaves too large for float32; scale down label, "
                              "weight or eta. The model keeps the earlier rounds");
      }
      nodes += group.grown.nodes.size();
      bits += group.grown.right_bins.size();
    }
    std::ranges::move(trees, std::back_inserter(model.trees));
    model.round_starts.push_back(static_cast<int32_t>(model.trees.size()));
  }
}

}  // namespace isoboost
