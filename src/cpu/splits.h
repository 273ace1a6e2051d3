// Finds the best split of each node from its histogram.
#pragma once

#include "backend.h"

namespace isoboost::cpu {

// `nodes` are those of the batch. In a subtracting batch, this first turns each parent's histogram
// into that of the child that was not built.
std::vector<Split> find_splits(const TreeJob& job, const NodeBatch& batch,
                               std::span<const GrowingNode> nodes, const TreeScale* scales,
                               Sums* histograms, int threads);

}  // namespace isoboost::cpu
