// The walk of the compact layout, whose rows are staged as one integer key for each slot.
#pragma once

#include "math/forest_walk.h"

namespace isoboost {

// Staging pays unless there are many slots for each step that the trees will take.
inline bool staging_pays(const ForestView& forest, float slots_per_step = 1) {
  const float steps = static_cast<float>(forest.tree_count) * forest.mean_depth;
  return forest.slot_count > 0 && static_cast<float>(forest.slot_count) <= steps * slots_per_step;
}

constexpr uint32_t kHighestKey = UINT32_MAX;

// Keys sort as values do, and a missing value lies beyond the end to which its slot sends it.
HOST_DEVICE uint32_t key_of(float value, uint32_t slot) {
  const uint32_t missing = slot & PackedNode::kMissingRight ? kHighestKey : 0;
  return math::is_nan(value) ? missing : math::ordered_key(value);
}

HOST_DEVICE int32_t feature_of(uint32_t slot) {
  return static_cast<int32_t>(slot & PackedNode::kFeatureMask);
}

// The node after `at`, both counted from the tree's root. The row's keys lie `stride` apart.
template <bool kCategories>
HOST_DEVICE uint32_t next_compact(const ForestView& forest, uint32_t root, uint32_t at,
                                  const CompactNode& node, const uint32_t* keys, uint32_t stride) {
  if (kCategories && (node.slot & CompactNode::kCategorical)) {
    const uint32_t key = keys[(node.slot ^ CompactNode::kCategorical) * stride];
    const bool held =
        holds_category(forest.nodes[root + at], forest.words, math::from_ordered_key(key));
    return node.left + (held || key == kHighestKey);
  }
  return node.left + (keys[node.slot * stride] > node.bound);
}

// Most paths of a deep tree end early, so walks in step look now and then whether all have.
HOST_DEVICE bool is_checkpoint(int32_t level) { return level >= 8 && level % 4 == 0; }

// Adds the leaves of one row in trees `first` to first + kCount, or as many as there are, whose
// walks overlap. add(tree, leaf_bits) is called in order.
template <int kCount, bool kCategories, class Add>
HOST_DEVICE void walk_trees(const ForestView& forest, int32_t first, const uint32_t* keys,
                            uint32_t stride, Add add) {
  const int32_t count = math::min(kCount, forest.tree_count - first);
  uint32_t roots[kCount];
  const CompactNode* tops[kCount];
  CompactNode now[kCount];
  uint32_t at[kCount];
  int32_t depth = 0;
  for (int i = 0; i < kCount; ++i) {
    const PackedTree& tree = forest.trees[first + math::min(i, count - 1)];
    roots[i] = tree.root;
    tops[i] = forest.compact + tree.root;
    now[i] = *tops[i];
    at[i] = 0;
    depth = math::max(depth, tree.depth);
  }
  for (int32_t level = 0; level < depth; ++level) {
    if (is_checkpoint(level)) {
      uint32_t slots = 0;
      for (int i = 0; i < kCount; ++i) slots |= now[i].slot;
      if (slots == CompactNode::kLeafSlot) break;
    }
    for (int i = 0; i < kCount; ++i) {
      at[i] = next_compact<kCategories>(forest, roots[i], at[i], now[i], keys, stride);
      now[i] = tops[i][at[i]];
    }
  }
  for (int i = 0; i < kCount; ++i) {
    if (i < count) add(forest.trees[first + i], now[i].bound);
  }
}

}  // namespace isoboost
