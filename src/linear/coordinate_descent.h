// One round of a linear model: a Newton step for each weight in turn, under the elastic net.
//
// The rows are summed as integers and the host takes the steps, so every device and shard gets the
// same weights.
#pragma once

#include <span>

#include "linear/feature_columns.h"
#include "matrix/scored_matrix.h"
#include "model/model.h"
#include "params/values.h"

namespace isoboost {

struct LinearRound {
  const Params& params;
  const FeatureColumns& columns;
  std::span<const int8_t> directions;  // each feature's monotone constraint; empty if none has one
  double total_weight;                 // of the rows of all shards, which scales the penalties
};

// Returns the model after one more round. `gradients` is output-major, and is overwritten.
LinearModel descend(const ScoredMatrix& rows, const LinearRound& round, const Model& model,
                    Gradient* gradients);

}  // namespace isoboost
