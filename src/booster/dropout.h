// Dropout (Rashmi and Gilad-Bachrach, 2015): a round fits the margins of the trees that it keeps,
// and its new trees then share their weight with those that it dropped.
#pragma once

#include "model/model.h"
#include "params/values.h"
#include "predict/packed_forest.h"

namespace isoboost {

// A flag for each of a model's trees, or empty if none is dropped.
using DroppedTrees = std::vector<bool>;

inline bool uses_dropout(const Params& params) {
  return (params.rate_drop > 0 || params.one_drop) && !params.revises_trees() &&
         !params.is_linear();
}

// The trees that the model's next round leaves out.
DroppedTrees draw_dropped_trees(const Model& model, const Params& params);

std::vector<WeightedTree> kept_trees(const Model& model, const DroppedTrees& dropped);

// Scales the dropped trees and the new ones, once the round is in the model.
void normalise_weights(Model& model, const Params& params, const DroppedTrees& dropped);

}  // namespace isoboost
