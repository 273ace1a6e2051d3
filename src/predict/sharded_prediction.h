// Runs a prediction that has a job for each of one or more devices, on even shards of the rows.
#pragma once

#include "predict/prediction_job.h"

namespace isoboost {

using PredictionJobs = std::vector<PredictionJob>;

// With several jobs the rows are on the host. `out` has the right shape, and is complete on return.
// `base_margin` may be null.
void run_prediction(const PredictionJobs& jobs, const Matrix& matrix, const ArrayView& out);
void run_prediction(const PredictionJobs& jobs, const Table& table, const ArrayView* base_margin,
                    const ArrayView& out);

}  // namespace isoboost
