// A round under process_type="update", which revises trees that a model already had.
#pragma once

#include "booster/workspace.h"

namespace isoboost {

struct RevisedRound {
  const Params& params;
  const Model& original;
  int32_t round;
  const Gradient* gradients;  // output-major, at the margins of the rounds revised so far
  const RoundState* state;    // null if the gradients are the caller's
};

// Returns the round's trees after each of the parameters' updaters. Every shard gets the same.
std::vector<Tree> revise_round(const ScoredMatrix& rows, const Dataset& data,
                               const RevisedRound& job);

}  // namespace isoboost
