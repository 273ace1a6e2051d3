// The updaters that change a tree without growing it.
#pragma once

#include <span>

#include "kernels/tree/split.h"
#include "model/model.h"

namespace isoboost {

// The gradients of each of a tree's outputs, summed by leaf.
struct LeafSums {
  std::vector<GradSum> sums;  // [output][node]
  std::vector<TreeScale> scales;
};

// Gives each node the weight, hessian and gain of these rows. The leaves keep their values unless
// `refresh_leaves`. `directions` is as for node_weights.
void refresh_tree(Tree& tree, LeafSums leaves, const SplitParams& rule,
                  std::span<const int8_t> directions, bool refresh_leaves);

// Sets output k of each leaf to its node's entry in `values`.
void set_leaves(Tree& tree, int32_t k, std::span<const float> values);

// From the leaves up, undoes each split that gains less than gamma or whose children lie below
// `max_depth`, which is 0 for no limit. A new leaf is its node's weight times eta.
void prune_tree(Tree& tree, const SplitParams& rule, int32_t max_depth);

}  // namespace isoboost
