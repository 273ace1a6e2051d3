// The vector leaves of a grown tree, fitted to all of its outputs.
#pragma once

#include "kernels/tree/split.h"

namespace isoboost {

// In their order. The first two leave this shard's share of `magnitudes` and of `sums`, which must
// be zero before.
enum class LeafPass : uint8_t { kCountMagnitudes, kSumRows, kAddToMargins };

// One output's entry in a node's vector, before shrinkage.
HOST_DEVICE float vector_weight(const SplitParams& rule, const TreeScale& scale, GradSum sums) {
  return static_cast<float>(SplitEvaluator(rule, scale).weight(sums, root_bounds(rule)));
}

struct LeafFit {
  GradientColumns gradients;
  SplitParams rule;
  const int32_t* leaves;  // each row's
  int32_t nodes;
  GradientMagnitudes* magnitudes;  // [output]
  TreeScale* scales;               // [output]
  GradSum* sums;                   // [output][node]
  float* values;                   // [output][node]
  float* margins;                  // [output][row]

  // A negative slack rules the narrow tier out.
  HOST_DEVICE void choose(int32_t output) const {
    scales[output] = choose_scale(magnitudes[output], -1);
  }

  HOST_DEVICE void shrink(int64_t index) const {
    values[index] = vector_weight(rule, scales[index / nodes], sums[index]) * rule.eta;
  }

  HOST_DEVICE void add(int64_t output, int64_t row) const {
    margins[output * gradients.rows + row] += values[output * nodes + leaves[row]];
  }
};

}  // namespace isoboost
