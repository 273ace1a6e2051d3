// Copies a caller's arrays to a back end as column-major float32, in the form that a metric needs.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "metric/arrays.h"
#include "metric/ranked_labels.h"

namespace isoboost {

// The nearest float32 to each value.
Buffer<float> read_columns(Backend& backend, const ArrayView& array, int threads);

// Values that have, within each column and query, exactly the order and the ties of the array's.
Buffer<float> read_order(Backend& backend, const ArrayView& array, int threads,
                         const Queries& queries);

// Each value less its column's origin, which is subtracted before rounding.
Buffer<float> read_differences(Backend& backend, const ArrayView& array, int threads,
                               std::span<const double> origins);

// Values whose first largest in each row is in the same column as the array's.
Buffer<float> read_row_maxima(Backend& backend, const ArrayView& array, int threads);

// Everything about the rows except their scores.
struct LabelledRows {
  Queries queries;
  Buffer<float> weights;  // of the queries, if there are any
  Buffer<float> labels;
  std::vector<RankedLabels> columns;
};

// `metric` is named in errors.
LabelledRows read_labelled(Backend& backend, const ScoreArrays& arrays, int threads,
                           std::string_view metric);

}  // namespace isoboost
