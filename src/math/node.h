// A node while it grows, and the steps that every back end takes on one.
//
// The trees that grow together share one table. The roots come first; each level follows the one
// above, in its parents' order, with the two children of a node side by side.
#pragma once

#include "math/split.h"

namespace isoboost {

struct GrowingNode {
  Sums sums;
  uint64_t pivot;
  int32_t feature;
  int32_t left;  // 0 at a leaf
  int32_t tree;
  int32_t slot;  // of its histogram; at first its parent's
  float weight;
  float value;  // the weight after shrinkage
  float hessian;
  float gain;
  SplitKind kind;
  bool missing_left;
  bool built;   // its histogram is summed from rows, and its sibling's found by subtraction
  bool finite;  // TreeScale::finite
};

// Some nodes of one level, whose histograms are in memory together.
struct NodeBatch {
  int32_t depth;
  int32_t first;       // the first node, counted within the level
  int32_t count;       // an upper bound: the level may end sooner
  int32_t first_slot;  // the histograms built from rows fill the slots from here on
  bool subtract;       // if so, only one child of each pair is built

  HOST_DEVICE int32_t builds() const { return subtract ? count / 2 : count; }

  // The slot of the histogram that is built for node `index` of the batch, or for its sibling.
  HOST_DEVICE int32_t built_slot(int32_t index) const {
    return first_slot + (subtract ? index / 2 : index);
  }

  HOST_DEVICE bool is_built(const GrowingNode& node) const { return !subtract || node.built; }

  // A node that is not built takes over its parent's slot.
  HOST_DEVICE int32_t slot(const GrowingNode& node, int32_t index) const {
    return is_built(node) ? built_slot(index) : node.slot;
  }
};

HOST_DEVICE GrowingNode make_root(int32_t tree, const TreeScale& scale) {
  GrowingNode root = {};
  root.tree = tree;
  root.built = true;
  root.finite = scale.finite;
  return root;
}

// Fills in what the model keeps of a node's sums.
HOST_DEVICE void describe(GrowingNode& node, const Scorer& scorer, const SplitRule& rule) {
  node.weight = static_cast<float>(scorer.weight(node.sums));
  node.value = node.weight * rule.eta;
  node.hessian = static_cast<float>(scorer.hessian(node.sums));
}

// Records the split in the node if it gains enough. A gain must exceed the scores' rounding, which
// is relative, so that the units of the labels do not matter.
HOST_DEVICE bool accept_split(GrowingNode& node, const Split& split, const Scorer& scorer,
                              const SplitRule& rule) {
  constexpr double kRounding = 0x1p-40;
  const double parent = scorer.score(node.sums);
  const double gain = split.score - parent;
  if (!(gain > kRounding * parent) || static_cast<float>(gain) < rule.gamma) return false;
  node.gain = static_cast<float>(math::min(gain, 0x1.fffffep127));
  node.feature = split.feature;
  node.pivot = split.pivot;
  node.kind = split.kind;
  node.missing_left = split.missing_left;
  return true;
}

// Side 0 is left. The child with less hessian is the one to build: every shard knows which that is
// before any row has moved, and the choice cannot change a result.
HOST_DEVICE GrowingNode make_child(const GrowingNode& parent, Sums left, int side,
                                   const Scorer& scorer, const SplitRule& rule) {
  const Sums right = parent.sums - left;
  GrowingNode child = {};
  child.sums = side == 0 ? left : right;
  child.tree = parent.tree;
  child.slot = parent.slot;
  child.built = (left.h <= right.h) == (side == 0);
  describe(child, scorer, rule);
  return child;
}

// Word `word` of the set of bins that go right at a categorical node. The set includes the bin of
// missing values where they go right. `histogram` is the feature's part of the node's.
HOST_DEVICE uint32_t right_bins_word(const GrowingNode& node, const Scorer& scorer,
                                     const Sums* histogram, uint32_t values, uint32_t word) {
  uint32_t bits = 0;
  for (uint32_t bin = word * 32; bin < math::min(word * 32 + 32, values + 1); ++bin) {
    bool right = !node.missing_left;
    if (bin < values) {
      right = node.kind == SplitKind::kOneCategory
                  ? bin == node.pivot
                  : category_key(scorer, histogram[bin], bin) <= node.pivot;
    }
    bits |= static_cast<uint32_t>(right) << bin % 32;
  }
  return bits;
}

HOST_DEVICE bool has_bit(const uint32_t* words, uint32_t bit) {
  return words[bit / 32] >> bit % 32 & 1;
}

// The bins that go right at a threshold, as one range. Missing values have the highest bin, so the
// range just stops short of it where they go left.
struct BinRange {
  uint32_t first;
  uint32_t size;

  HOST_DEVICE bool holds(uint32_t bin) const { return bin - first < size; }
};

HOST_DEVICE BinRange right_bins(const GrowingNode& node, uint32_t values) {
  const auto cut = static_cast<uint32_t>(node.pivot);
  return {cut, values - cut + !node.missing_left};
}

}  // namespace isoboost
