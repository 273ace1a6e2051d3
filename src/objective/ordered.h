// What needs one order over all rows: Cox's partial likelihood and the approximate median
// significance. Several shards are refused.
#pragma once

#include "matrix/scored_matrix.h"

namespace isoboost {

// Rows by falling key, and for each position the range of those that tie with it.
struct RowOrder {
  Buffer<uint32_t> rows;
  Buffer<uint32_t> first;
  Buffer<uint32_t> end;
};

// A label is a time, which is negative if the row was censored then. Ties follow Breslow.
// `by_time` starts empty, and is to be kept while the labels and the back end stay the same.
void cox_gradients(const ScoredMatrix& rows, RowOrder& by_time, Gradient* out);
// The mean over events, without weights.
double cox_loss(const ScoredMatrix& rows, RowOrder& by_time);

// Of the given share of the rows that score highest or, if that is none or all, of the best share.
double median_significance(const ScoredMatrix& rows, float share);

}  // namespace isoboost
