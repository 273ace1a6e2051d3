// Fits the vector leaves of a grown multi-output tree to all outputs, including those that the
// split search saw only through an OutputSketch. A forest's leaves are fitted by the same passes.
#pragma once

#include "kernels/tree/split.h"

namespace isoboost {

// The passes in their order. kCountMagnitudes adds this shard's gradients to LeafFit::magnitudes.
// kSumRows chooses `scales` and adds each row's gradients to its leaf in `sums`. Both arrays must
// start as zeros, and be all-reduced after their pass. kAddToMargins computes `values` and adds
// them to `margins`. If `sums` is null, it adds the `values` that it is given.
enum class LeafPass : uint8_t { kCountMagnitudes, kSumRows, kAddToMargins };

// One output's entry in a node's vector, before shrinkage.
HOST_DEVICE float vector_weight(const SplitParams& rule, const TreeScale& scale, GradSum sums) {
  return static_cast<float>(SplitEvaluator(rule, scale).weight(sums, root_bounds(rule)));
}

struct LeafFit {
  GradientColumns gradients;
  SplitParams rule;
  const int32_t* leaves;  // each row's leaf_number
  int32_t nodes;
  GradientMagnitudes* magnitudes;  // [output]
  TreeScale* scales;               // [output]
  GradSum* sums;                   // [output][node]
  float* values;                   // [output][node]
  float* margins;                  // [output][row]

  // Chooses an output's scale, always in the wide tier.
  HOST_DEVICE void choose(int32_t output) const {
    scales[output] = choose_scale(magnitudes[output], -1);
  }

  // Sets element `index` of `values` to its leaf weight times the learning rate.
  HOST_DEVICE void shrink(int64_t index) const {
    if (!sums) return;
    values[index] = vector_weight(rule, scales[index / nodes], sums[index]) * rule.eta;
  }

  HOST_DEVICE void add(int64_t output, int64_t row) const {
    margins[output * gradients.rows + row] += values[output * nodes + leaves[row]];
  }
};

}  // namespace isoboost
