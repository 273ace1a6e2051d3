#include "model/packed_forest.h"

namespace isoboost {
namespace {

void pack_categories(std::span<const uint32_t> codes, PackedNode& node,
                     std::vector<uint32_t>& words) {
  const size_t bit_words = codes.empty() ? 0 : codes.back() / 32 + 1;
  const size_t first = words.size();
  if (bit_words <= 4 * codes.size() + 32) {
    node.flags_and_feature |= PackedNode::kBitSet;
    words.resize(first + bit_words);
    for (const uint32_t code : codes) words[first + code / 32] |= 1U << code % 32;
  } else {
    node.flags_and_feature |= PackedNode::kCodeList;
    words.insert(words.end(), codes.begin(), codes.end());
  }
  node.first_word = static_cast<uint32_t>(first);
  node.word_count = static_cast<uint32_t>(words.size() - first);
}

PackedTree pack_tree(const Tree& tree, std::vector<PackedNode>& nodes,
                     std::vector<uint32_t>& words) {
  struct Visit {
    int32_t node;
    int32_t depth;
  };
  PackedTree packed = {static_cast<uint32_t>(nodes.size()), 0, tree.output, false};
  std::vector<Visit> queue = {{0, 0}};
  for (size_t i = 0; i < queue.size(); ++i) {
    const auto [index, depth] = queue[i];
    const TreeNode& source = tree.nodes[index];
    PackedNode& node = nodes.emplace_back();
    packed.depth = depth;
    if (source.is_leaf()) {
      node.left = packed.root + static_cast<uint32_t>(i);
      node.threshold = math::nan();
      node.value = source.value;
      continue;
    }
    node.flags_and_feature = source.feature | (source.default_left ? 0 : PackedNode::kMissingRight);
    node.left = packed.root + static_cast<uint32_t>(queue.size());
    node.threshold = source.value;
    if (source.categorical) {
      pack_categories(
          std::span(tree.categories).subspan(source.first_category, source.category_count), node,
          words);
      packed.has_categories = true;
    }
    queue.push_back({source.left, depth + 1});
    queue.push_back({source.right, depth + 1});
  }
  return packed;
}

}  // namespace

PackedForest::PackedForest(Memory& memory, std::span<const Tree> trees) {
  std::vector<PackedTree> packed;
  std::vector<PackedNode> nodes;
  std::vector<uint32_t> words;
  for (const Tree& tree : trees) packed.push_back(pack_tree(tree, nodes, words));
  trees_ = upload(memory, packed);
  nodes_ = upload(memory, nodes);
  words_ = upload(memory, words);
}

}  // namespace isoboost
