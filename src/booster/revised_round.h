// A round under process_type="update", which revises trees that a model already had.
#pragma once

#include "booster/workspace.h"

namespace isoboost {

// Returns the trees of one round of `original` after each of the parameters' updaters. `gradients`
// is output-major, at the margins of the rounds revised so far. Every shard gets the same trees.
std::vector<Tree> revised_round(const ScoredMatrix& rows, const Dataset& data, const Params& params,
                                const Model& original, int32_t round, const Gradient* gradients);

}  // namespace isoboost
