// Finds the features whose training values float32 would merge where cuts would keep them apart.
#pragma once

#include "matrix/matrix.h"
#include "model/model.h"

namespace isoboost {

// The levels with which the model must train on the matrix, for each feature where those are not
// its present ones. They depend only on the values of all shards together.
std::map<int32_t, Levels> new_levels(const Model& model, const Matrix& matrix,
                                     std::optional<int32_t> max_bin, Collective& shards);

}  // namespace isoboost
