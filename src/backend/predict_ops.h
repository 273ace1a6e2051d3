// The operations that apply trees to rows.
#pragma once

#include "kernels/data/row_source.h"
#include "kernels/objective/links.h"
#include "kernels/predict/forest_walk.h"
#include "kernels/predict/shap_job.h"

namespace isoboost {

class PredictOps {
 public:
  // Adds the value of the leaf that each row reaches in each tree to `margins`, which is
  // [output][row]. The float additions must be made in tree order.
  virtual void add_leaves(const ForestView& forest, const RowSource& rows, float* margins) = 0;
  // For `count` rows from `first` on, writes the leaf that each reaches to `out`, which is [row -
  // first][tree]. A leaf is given by its node number in the model's tree.
  virtual void find_leaves(const ForestView& forest, const RowSource& rows, int64_t first,
                           int64_t count, float* out) = 0;
  // Writes the node number of the leaf that each row reaches in the forest's first tree.
  virtual void route_rows(const ForestView& forest, const RowSource& rows, int32_t* leaves) = 0;
  // Writes the SHAP contributions or interactions of the job's rows to job.out (see ShapJob).
  virtual void explain(const ShapJob& job) = 0;
  // Applies `link` to each row's margins, and writes the predictions to `out`, row by row.
  virtual void write_predictions(Link link, const ScoredRows& scored, float* out) = 0;

 protected:
  ~PredictOps() = default;
};

}  // namespace isoboost
