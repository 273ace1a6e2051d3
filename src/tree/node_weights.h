// The weights of a finished tree's nodes, worked out on the host from the sums of its leaves.
#pragma once

#include <span>

#include "model/model.h"
#include "tree/grower.h"

namespace isoboost {

// The nodes that the root reaches, each before its children.
std::vector<int32_t> parents_first(const Tree& tree);

// Whether the split orders values. One of categories, or of present from missing values, does not.
bool orders_values(const TreeNode& split);

// The splits of a group's one tree, with each node at its leaf_number. A threshold tells only
// whether it orders values. The host waits.
Tree outline_of(const GrownGroup& group);

// One output's weight at each node, before shrinkage and within the bounds that growth would set.
// `sums` has the leaves' and receives the other nodes'. `directions` is empty if no feature has a
// monotone constraint.
std::vector<float> node_weights(const Tree& tree, std::span<GradSum> sums, const SplitParams& rule,
                                const TreeScale& scale, std::span<const int8_t> directions);

bool is_finite(const Tree& tree);
// For a round whose gradients or trees are not finite.
[[noreturn]] void refuse_overflow(int32_t round);

}  // namespace isoboost
