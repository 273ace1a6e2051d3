// The metrics of predictions, such as f1 and r2, on a caller's arrays.
#pragma once

#include "metric/array_rows.h"
#include "metric/table.h"

namespace isoboost {

// Throws unless the labels and scores suit the metric. `rows` is from the same arrays.
double score_array(Backend& backend, const ScoreArrays& arrays, LabelledRows& rows,
                   const MetricCall& call, int threads);

}  // namespace isoboost
