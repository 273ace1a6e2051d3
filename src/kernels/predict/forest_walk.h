// Trees in the form that prediction walks.
#pragma once

#include "base/limits.h"
#include "kernels/data/sparse_view.h"

namespace isoboost {

// The right child follows the left. A leaf leads to itself, so a walk may take a fixed number of
// steps without testing for its end.
struct alignas(16) PackedNode {
  static constexpr uint32_t kMissingRight = 1U << 31;
  static constexpr uint32_t kBitSet = 1U << 30;    // the categories that go right, as bits
  static constexpr uint32_t kCodeList = 1U << 29;  // or, where bits would be wasteful, sorted
  static constexpr uint32_t kFeatureMask = kCodeList - 1;

  uint32_t flags_and_feature;
  uint32_t left;
  union {
    float threshold;  // NaN at a leaf
    uint32_t first_word;
  };
  union {
    float value;           // with the tree's weight
    uint32_t first_value;  // of a vector leaf
    uint32_t word_count;
  };

  // A leaf's value or first_value.
  HOST_DEVICE uint32_t leaf_bits() const { return first_value; }
  HOST_DEVICE bool is_categorical() const { return flags_and_feature & (kBitSet | kCodeList); }
  HOST_DEVICE int32_t feature() const {
    return static_cast<int32_t>(flags_and_feature & kFeatureMask);
  }
};

// What is staged of a row, as one integer key: a feature's value, for the splits that send its
// missing values to one side, or its code, for the splits on dense sets of categories.
struct alignas(8) KeyColumn {
  int32_t feature;
  uint16_t codes;  // above every code in those sets; 0 for a value
  bool missing_right;
};

// The same node in half the bytes, for rows that are staged.
struct alignas(8) CompactNode {
  static constexpr uint32_t kLeafKeyColumn = 0;  // its key is always 0, so a leaf leads to itself
  static constexpr uint32_t kCategorical = 1U << 15;  // in `key column`
  static constexpr uint32_t kSparseSet = 1U << 31;    // in a categorical `bound`

  uint16_t key_column;
  uint16_t left;  // counted from the root
  // The greatest key that goes left, a leaf's bits, a dense set's first bit among the forest's
  // `sets` or, with kSparseSet, the index of the PackedNode.
  uint32_t bound;
};

// The costliest kind of split that a walk must allow for. A dense set of categories has a bit for
// each of its feature's codes; a sparse one is looked up in its PackedNode.
enum class WalkKind : uint8_t { kNumeric, kDenseSets, kSparseSets };

// Its nodes are consecutive, in breadth-first order.
struct alignas(8) PackedTree {
  uint32_t root;
  int32_t depth;
  int32_t output;
  int32_t width;  // above 1, leaves are vectors
  uint32_t size;
  WalkKind splits;

  HOST_DEVICE bool adds_to(int32_t k) const { return k >= output && k < output + width; }
};

struct ForestView {
  const PackedTree* trees;
  int32_t tree_count;
  int32_t outputs;  // beyond the last that any tree adds to
  const PackedNode* nodes;
  const uint32_t* words;
  const float* vectors;
  const int32_t* node_ids;  // each node's number in the model's tree
  const CompactNode* compact;
  const uint32_t* sets;          // a bit for each key of each dense set: whether it goes right
  const KeyColumn* key_columns;  // by feature, after the leaves' key column
  int32_t key_column_count;  // 0 if the trees are too large or use too many features to be compact
  float mean_depth;
  WalkKind splits;
  bool has_vectors;

  ForestView part(int32_t first_tree, int32_t end_tree) const {
    ForestView view = *this;
    view.trees += first_tree;
    view.tree_count = end_tree - first_tree;
    return view;
  }
};

// `k` counts among the tree's own outputs.
HOST_DEVICE float leaf_value(const ForestView& forest, const PackedTree& tree, uint32_t leaf_bits,
                             int32_t k) {
  return tree.width == 1 ? math::bit_cast<float>(leaf_bits) : forest.vectors[leaf_bits + k];
}

// Adds a leaf to a row's margins, which lie `stride` apart.
HOST_DEVICE void add_leaf(const ForestView& forest, const PackedTree& tree, uint32_t leaf_bits,
                          float* margins, int64_t stride) {
  margins += tree.output * stride;
  if (tree.width == 1) {
    *margins += math::bit_cast<float>(leaf_bits);
    return;
  }
  for (int32_t k = 0; k < tree.width; ++k) margins[k * stride] += forest.vectors[leaf_bits + k];
}

constexpr float kCategoryLimit = kMaxCategoryCode + 1;

HOST_DEVICE bool holds_category(const PackedNode& node, const uint32_t* words, float value) {
  if (!(value >= 0 && value < kCategoryLimit)) return false;
  const auto code = static_cast<uint32_t>(value);
  words += node.first_word;
  if (node.flags_and_feature & PackedNode::kBitSet) {
    return code / 32 < node.word_count && math::bit_at(words, code);
  }
  const uint32_t at = first_at_least(words, node.word_count, code);
  return at < node.word_count && words[at] == code;
}

// 1 or 0.
template <bool kCategories>
HOST_DEVICE uint32_t goes_right(const PackedNode& node, const uint32_t* words, float value) {
  const bool categorical = kCategories && node.is_categorical();
  const uint32_t right = categorical ? holds_category(node, words, value) : value >= node.threshold;
  return right | (math::is_nan(value) & node.flags_and_feature >> 31);
}

template <bool kCategories>
HOST_DEVICE uint32_t next_node(const PackedNode& node, const uint32_t* words, float value) {
  return node.left + goes_right<kCategories>(node, words, value);
}

// The leaf that a row reaches, as an index into the forest's nodes.
template <class Rows>
HOST_DEVICE uint32_t find_leaf(const ForestView& forest, const PackedTree& tree, const Rows& rows,
                               int64_t row) {
  uint32_t at = tree.root;
  for (PackedNode node = forest.nodes[at]; node.left != at; node = forest.nodes[at]) {
    at = next_node<true>(node, forest.words, rows.at(row, node.feature()));
  }
  return at;
}

}  // namespace isoboost
