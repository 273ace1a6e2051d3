// A node while it grows, and the steps that every back end takes on one.
//
// The trees that grow together share one table of GrowingNode. The roots come first. Each level
// follows the one above, in its parents' order, with the two children of a node side by side.
//
// A node of a multi-output tree has one entry in the table for each output. The entries have their
// own sums and histograms, and take the same split. Below the root, a pair of siblings is stored as
// left and right for output 0, then left and right for output 1, and so on.
#pragma once

#include "kernels/data/value_rule.h"
#include "kernels/tree/category_split.h"
#include "math/philox.h"

namespace isoboost {

struct GrowingNode {
  GradSum sums;    // of the node's rows
  uint64_t pivot;  // see SplitKind
  uint64_t path;   // a hash of the turns from the root, which keys the node's draws
  Bounds bounds;
  int32_t feature;
  int32_t left;    // the left child, which the right child follows; 0 at a leaf
  int32_t parent;  // -1 at a root
  int32_t cut_at;  // if not 0, max_leaves has made a leaf of that node, this one or an ancestor
  int32_t ordering_output;  // as in Split
  int32_t tree;             // its tree within the job or, in a multi-output tree, its output
  int32_t slot;             // the buffer that holds its histogram; at first its parent's
  float weight;
  float value;  // the weight after shrinkage
  float hessian;
  float gain;
  SplitKind kind;
  bool missing_left : 1;
  bool inverted : 1;  // as in Split
  bool built;         // its histogram is summed from rows, and its sibling's found by subtraction
  bool finite;        // TreeScale::finite
};

// Consecutive nodes of one level, whose histograms are in memory together. Each histogram occupies
// a numbered buffer, called a slot. A built histogram is one that is summed from rows.
struct NodeBatch {
  int32_t depth;
  int32_t first;       // the first node, counted within the level
  int32_t count;       // an upper bound: the level may end sooner
  int32_t first_slot;  // the histograms built from rows fill the slots from here on
  bool subtract;       // one child of each pair is built; the other is parent minus sibling
  bool last;  // the children will be leaves, so nothing is subtracted from these histograms

  HOST_DEVICE int32_t builds() const { return subtract ? count / 2 : count; }

  // The slot of the histogram that is built for node `index` of the batch, or for its sibling.
  HOST_DEVICE int32_t built_slot(int32_t index) const {
    return first_slot + (subtract ? index / 2 : index);
  }

  HOST_DEVICE bool is_built(const GrowingNode& node) const { return !subtract || node.built; }

  // The slot of the node's histogram. A node that is not built takes over its parent's slot.
  HOST_DEVICE int32_t slot(const GrowingNode& node, int32_t index) const {
    return is_built(node) ? built_slot(index) : node.slot;
  }

  // The distance in the table between a node's entries for consecutive outputs.
  HOST_DEVICE int32_t output_step() const { return depth == 0 ? 1 : 2; }

  // Converts `place`, which counts the batch node by node and then output by output, to an index in
  // the batch. Children are opened in the order of `place`.
  HOST_DEVICE int32_t index_at(int32_t place, int32_t outputs) const {
    if (outputs == 1 || depth == 0) return place;
    const int32_t within = place % (2 * outputs);
    return place - within + 2 * (within % outputs) + within / outputs;
  }
};

// Converts an index in the table of a multi-output tree to the node's number in that tree.
HOST_DEVICE int32_t tree_node_number(int32_t node, int32_t outputs) {
  return node < outputs ? 0 : 1 + (node - outputs) / (2 * outputs) * 2 + (node - outputs) % 2;
}

// The number, in a multi-output tree, of the leaf that the rows of a childless node end in.
HOST_DEVICE int32_t leaf_number(const GrowingNode* nodes, int32_t node, int32_t outputs) {
  return tree_node_number(nodes[node].cut_at ? nodes[node].cut_at : node, outputs);
}

HOST_DEVICE GrowingNode make_root(int32_t tree, const TreeScale& scale, const SplitParams& rule) {
  GrowingNode root = {};
  root.bounds = root_bounds(rule);
  root.parent = -1;
  root.tree = tree;
  root.built = true;
  root.finite = scale.finite;
  return root;
}

// Sets the node's weight, value and hessian from its sums.
HOST_DEVICE void set_node_weight(GrowingNode& node, const SplitEvaluator& evaluator,
                                 const SplitParams& rule) {
  node.weight = static_cast<float>(rule.bounded() ? evaluator.weight(node.sums, node.bounds)
                                                  : evaluator.weight(node.sums));
  node.value = node.weight * rule.eta;
  node.hessian = static_cast<float>(evaluator.hessian(node.sums));
}

HOST_DEVICE WeightConstraint weight_constraint_of(const GrowingNode& node,
                                                  const SplitEvaluator& evaluator, bool bounded) {
  if (!bounded) return {};
  return {true, node.bounds,
          evaluator.score_at(node.sums, evaluator.weight(node.sums, node.bounds))};
}

// What to take off a Split's score to get its gain.
HOST_DEVICE double score_to_beat(const GrowingNode& node, const SplitEvaluator& evaluator,
                                 const SplitParams& rule, int32_t outputs = 1) {
  return rule.bounded() || outputs > 1 ? 0 : evaluator.score(node.sums);
}

// Records the split in the node and returns true if its gain exceeds rounding and is at least
// gamma. `parent` is the node's score_to_beat.
HOST_DEVICE bool accept_split(GrowingNode& node, const Split& split, double parent,
                              const SplitParams& rule) {
  const double gain = split.score - parent;
  if (!exceeds_rounding(gain, parent) || static_cast<float>(gain) < rule.gamma) return false;
  node.gain = static_cast<float>(math::min(gain, double{ValueRule::kLargest}));
  node.feature = split.feature;
  node.pivot = split.pivot;
  node.kind = split.kind;
  node.missing_left = split.missing_left;
  node.inverted = split.inverted;
  node.ordering_output = split.ordering_output;
  return true;
}

// A monotone constraint keeps each child's subtree on its side of the children's mean weight. If
// the weights are in the wrong order, as some outputs' may be in a multi-output tree, they meet at
// their pooled weight. A split that is not `ordered` parts missing from present values.
HOST_DEVICE Bounds child_bounds(const SplitEvaluator& evaluator, Bounds bounds, GradSum left,
                                GradSum right, int side, int direction, bool ordered) {
  const double left_w = evaluator.weight(left, bounds), right_w = evaluator.weight(right, bounds);
  const bool rises = ordered ? direction > 0 : left_w < right_w;
  const bool pooled = ordered && direction * (right_w - left_w) < 0;
  const double middle =
      pooled ? evaluator.pooled_weight(left + right, bounds) : (left_w + right_w) / 2;
  (rises == (side == 0) ? bounds.upper : bounds.lower) = static_cast<float>(middle);
  return bounds;
}

// Makes the left child if `side` is 0, and the right if it is 1. `left` has the left child's sums.
// The child with less hessian is marked as built: every shard knows which that is before any row
// has moved, and the choice cannot change a result.
HOST_DEVICE GrowingNode make_child(const GrowingNode& parent, int32_t parent_id, GradSum left,
                                   int side, const SplitEvaluator& evaluator,
                                   const SplitParams& rule) {
  const GradSum right = parent.sums - left;
  GrowingNode child = {};
  child.sums = side == 0 ? left : right;
  child.path = scramble(2 * parent.path + 1 + side);
  child.bounds = parent.bounds;
  if (const int direction = rule.direction(parent.feature)) {
    child.bounds =
        child_bounds(evaluator, parent.bounds, left, right, side, direction, parent.pivot != 0);
  }
  child.parent = parent_id;
  child.tree = parent.tree;
  child.slot = parent.slot;
  child.built = (left.h <= right.h) == (side == 0);
  set_node_weight(child, evaluator, rule);
  return child;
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
