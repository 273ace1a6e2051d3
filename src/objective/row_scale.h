// The units of weights and hessians.
//
// The defaults of lambda and min_child_weight are one row's worth of hessian. Weights that are
// shares of a whole, or counts in tiny units, leave all rows together with about that much, so that
// no tree could split. The defaults are then taken in the rows' own unit.
#pragma once

#include "objective/objective.h"

namespace isoboost {

struct RowScale {
  double row_size = 1;      // a typical row's weight, times its label's part in the hessian
  double hessian_unit = 1;  // row_size if that is too small for the defaults, and otherwise 1
  double weight_unit = 1;   // the weight that counts as one row

  double lambda(const Params& params) const;
  double min_child_weight(const Params& params) const;
};

// Depends only on the labels and weights of all shards, so a resumed fit finds the same. The labels
// must have been checked, unless `own_gradients` is false, when they are not read.
RowScale find_row_scale(const ScoredMatrix& rows, const Params& params, bool own_gradients);

// Throws if the rows' size is what keeps every tree of these gradients from learning.
void require_room_to_split(const ScoredMatrix& rows, const Params& params, const RowScale& scale,
                           const Gradient* gradients);

}  // namespace isoboost
