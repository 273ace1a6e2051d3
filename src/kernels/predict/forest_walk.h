// Trees in the form that prediction walks.
#pragma once

#include "base/limits.h"
#include "kernels/data/sparse_view.h"

namespace isoboost {

// A node for the general walk. The right child follows the left. A leaf is its own left child, so a
// walk may take a fixed number of steps without testing for its end.
struct alignas(16) PackedNode {
  static constexpr uint32_t kMissingRight = 1U << 31;
  static constexpr uint32_t kBitSet = 1U << 30;    // the categories that go right are a bit set
  static constexpr uint32_t kCodeList = 1U << 29;  // they are a sorted list of codes
  static constexpr uint32_t kFeatureMask = kCodeList - 1;

  uint32_t flags_and_feature;
  uint32_t left;
  union {
    float threshold;      // values at or above it go right; NaN at a leaf
    uint32_t first_word;  // of the set or list, in ForestView::words
  };
  union {
    float value;           // of a scalar leaf, times the tree's weight
    uint32_t first_value;  // of a vector leaf, in ForestView::vectors
    uint32_t word_count;
  };

  // A leaf's value or first_value.
  HOST_DEVICE uint32_t leaf_bits() const { return first_value; }
  HOST_DEVICE bool is_categorical() const { return flags_and_feature & (kBitSet | kCodeList); }
  HOST_DEVICE int32_t feature() const {
    return static_cast<int32_t>(flags_and_feature & kFeatureMask);
  }
};

// One integer key that the compact walk computes for each row. A feature has up to three key
// columns: its value for the splits that send missing values left, its value for those that send
// them right, and its category code for the splits on dense sets.
struct alignas(8) KeyColumn {
  int32_t feature;
  uint16_t codes;  // above every code in those sets; 0 for a value
  bool missing_right;
};

// A PackedNode in half the bytes, which tests a key column instead of a feature.
struct alignas(8) CompactNode {
  static constexpr uint32_t kLeafKeyColumn = 0;  // its key is always 0, so a leaf leads to itself
  static constexpr uint32_t kCategorical = 1U << 15;  // in `key column`
  static constexpr uint32_t kSparseSet = 1U << 31;    // in a categorical `bound`

  uint16_t key_column;
  uint16_t left;  // counted from the root
  // At a numeric split, the greatest key that goes left. At a leaf, PackedNode::leaf_bits. At a
  // categorical split, the first bit of its dense set in ForestView::sets or, with kSparseSet, the
  // index of its PackedNode.
  uint32_t bound;
};

// The costliest kind of split that a walk must allow for. A dense set of categories has a bit for
// each of its feature's codes; a sparse one is looked up in its PackedNode.
enum class WalkKind : uint8_t { kNumeric, kDenseSets, kSparseSets };

// A tree's `size` nodes are consecutive from `root` on, in breadth-first order. It adds to the
// `width` outputs from `output` on.
struct alignas(8) PackedTree {
  uint32_t root;
  int32_t depth;
  int32_t output;
  int32_t width;  // above 1, leaves are vectors
  uint32_t size;
  WalkKind splits;

  HOST_DEVICE bool adds_to(int32_t k) const { return k >= output && k < output + width; }
};

// The arrays of a PackedForest, in one back end's memory.
struct ForestView {
  const PackedTree* trees;
  int32_t tree_count;
  int32_t outputs;  // one more than the last output that any tree adds to
  const PackedNode* nodes;
  const uint32_t* words;
  const float* vectors;
  const int32_t* node_ids;       // each node's number in the model's tree
  const CompactNode* compact;    // parallel to `nodes`
  const uint32_t* sets;          // a bit for each key of each dense set: whether it goes right
  const KeyColumn* key_columns;  // kLeafKeyColumn, then the others sorted by feature
  int32_t key_column_count;      // 0 if the forest is too large to have compact nodes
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

// A leaf's value for output tree.output + k.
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

// Whether a categorical node lists the value's code. False for NaN and for codes out of range.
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

// Returns 1 if the value goes right, and 0 if it goes left. Without kCategories the node must be
// numeric.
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
