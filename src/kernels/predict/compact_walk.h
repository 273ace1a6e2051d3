// The walk over CompactNodes. Rows are first staged: converted to one integer key for each
// KeyColumn, so that a numeric split is a single unsigned comparison, missing values included.
#pragma once

#include <type_traits>

#include "kernels/predict/forest_walk.h"

namespace isoboost {

// Whether to use the compact walk. Staging costs a step for each key column, so it pays only if
// there are at most `key_columns_per_step` of them for each node that a row is expected to visit.
inline bool staging_pays(const ForestView& forest, float key_columns_per_step) {
  const float steps = static_cast<float>(forest.tree_count) * forest.mean_depth;
  return forest.key_column_count > 0 &&
         static_cast<float>(forest.key_column_count) <= steps * key_columns_per_step;
}

constexpr uint32_t kHighestKey = UINT32_MAX;

// The key of a numeric value. Keys sort as values do. A missing value gets the highest key if the
// column sends it right, and the lowest otherwise.
HOST_DEVICE uint32_t value_key(float value, KeyColumn key_column) {
  const uint32_t missing = key_column.missing_right ? kHighestKey : 0,
                 key = math::ordered_key(value);
  return math::is_nan(value) ? missing : key;
}

// In a categorical key column, a code below `codes` is its own key. Any other value has the key
// `codes`, and a missing value the one after.
HOST_DEVICE uint32_t missing_code_key(KeyColumn key_column) { return key_column.codes + 1; }
HOST_DEVICE uint32_t set_words(KeyColumn key_column) {
  return missing_code_key(key_column) / 32 + 1;
}

HOST_DEVICE uint32_t code_key(float value, KeyColumn key_column) {
  const auto other = static_cast<float>(key_column.codes);
  const auto key = static_cast<int32_t>(value >= 0 ? math::min(value, other) : other);
  return key + math::is_nan(value);
}

HOST_DEVICE uint32_t key_of(float value, KeyColumn key_column) {
  return key_column.codes == 0 ? value_key(value, key_column) : code_key(value, key_column);
}

template <class Node>
HOST_DEVICE uint32_t key_column_of(const Node& node) {
  return node.key_column % CompactNode::kCategorical;
}

// Returns the child that a row moves to, counted from the tree's root. `Node` has the fields of a
// CompactNode, and key_in(key_column) gives the row's key.
template <WalkKind kSplits, class Node, class KeyIn>
HOST_DEVICE uint32_t next_compact(const ForestView& forest, const Node& node, KeyIn key_in) {
  if (kSplits == WalkKind::kNumeric) return node.left + (key_in(node.key_column) > node.bound);
  const uint32_t key = key_in(key_column_of(node));
  const uint32_t if_categorical = static_cast<int16_t>(node.key_column) >> 15;  // all ones or none
  if (kSplits == WalkKind::kSparseSets && (node.bound & if_categorical & CompactNode::kSparseSet)) {
    const PackedNode& general = forest.nodes[node.bound ^ CompactNode::kSparseSet];
    return node.left + (key == kHighestKey ||
                        holds_category(general, forest.words, math::from_ordered_key(key)));
  }
  // Both tests are made, to save a branch. A numeric node reads bit 0 of `sets`, which is 0. A
  // categorical node's `bound` exceeds every key, because `sets` begins with that many zeros.
  const uint32_t bit = (node.bound + key) & if_categorical;
  return node.left + (key > node.bound) + math::bit_at(forest.sets, bit);
}

// Calls visit(kinds) with the value as a std::integral_constant.
template <class Visit>
auto visit_walk_kind(WalkKind kinds, Visit visit) {
  using Kinds = WalkKind;
  if (kinds == Kinds::kNumeric) return visit(std::integral_constant<Kinds, Kinds::kNumeric>{});
  if (kinds == Kinds::kDenseSets) return visit(std::integral_constant<Kinds, Kinds::kDenseSets>{});
  return visit(std::integral_constant<Kinds, Kinds::kSparseSets>{});
}

// Rows that walk in lockstep test at these levels whether all have reached a leaf, since most paths
// of a deep tree end early.
HOST_DEVICE bool is_checkpoint(int32_t level) { return level >= 8 && level % 4 == 0; }

}  // namespace isoboost
