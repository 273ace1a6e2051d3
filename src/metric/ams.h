// The approximate median significance. Several shards are refused.
#pragma once

#include "matrix/scored_matrix.h"

namespace isoboost {

// The significance of selecting the given share of the rows, from the highest score down. If that
// selects none or all of them, the result is that of the best share.
double median_significance(const ScoredMatrix& rows, float share);

}  // namespace isoboost
