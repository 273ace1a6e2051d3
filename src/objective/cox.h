// Cox's partial likelihood, as an objective and as a metric. kernels/objective/cox.h has the
// formulas. Several shards are refused.
#pragma once

#include "objective/sorted_scan.h"

namespace isoboost {

// `by_time` starts empty, and is to be kept while the labels and the back end stay the same.
void cox_gradients(const ScoredMatrix& rows, RowOrder& by_time, Gradient* out);

// The weighted mean over events of the negative log partial likelihood.
double cox_loss(const ScoredMatrix& rows, RowOrder& by_time);

}  // namespace isoboost
