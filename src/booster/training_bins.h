// The bins that a model trains on, which must suit the trees that it has already.
#pragma once

#include "booster/workspace.h"

namespace isoboost {

// Features that the model has as categories are binned as such, in a copy if `rows.matrix` has them
// as numbers. Without `max_bin`, that of a binned matrix or the default.
std::shared_ptr<const Bins> training_bins(const ScoredMatrix& rows, Dataset& data,
                                          const Model& model, std::optional<int32_t> max_bin);

}  // namespace isoboost
