// Metrics of a caller's arrays, with no model or matrix.
#pragma once

#include "backend/backend.h"
#include "params/values.h"

namespace isoboost {

// See IsoScores.
struct ScoreArrays {
  ArrayView label;
  ArrayView score;
  std::optional<ArrayView> weight;
  std::optional<ArrayView> group;
  std::optional<ArrayView> qid;
};

struct ArrayMetrics {
  std::vector<double> means;      // one for each eval_metric
  std::vector<double> per_query;  // for each of them, one for each query; empty unless asked for
  int64_t queries = 0;
};

ArrayMetrics evaluate_arrays(Backend& backend, const ScoreArrays& arrays, const Params& params,
                             bool per_query);

}  // namespace isoboost
