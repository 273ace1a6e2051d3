// The operations that apply trees to rows.
#pragma once

#include "kernels/data/row_source.h"
#include "kernels/objective/links.h"
#include "kernels/predict/forest_walk.h"
#include "kernels/predict/shap_job.h"

namespace isoboost {

class PredictOps {
 public:
  // Adds each row's leaves to its output-major margins, in tree order.
  virtual void add_leaves(const ForestView& forest, const RowSource& rows, float* margins) = 0;
  // For `count` rows from `first` on, writes [row][tree]: the leaf's number in the model's tree.
  virtual void find_leaves(const ForestView& forest, const RowSource& rows, int64_t first,
                           int64_t count, float* out) = 0;
  virtual void explain(const ShapJob& job) = 0;
  virtual void write_predictions(Link link, const ScoredRows& scored, float* out) = 0;

 protected:
  ~PredictOps() = default;
};

}  // namespace isoboost
