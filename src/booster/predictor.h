// Turns a request for predictions into jobs that need nothing more of the model or its parameters.
#pragma once

#include "booster/placement.h"
#include "predict/sharded_prediction.h"

namespace isoboost {

// A request, with the model and the parameters that are to answer it.
struct PredictionRequest {
  const Model& model;
  const Params& params;
  const IsoPrediction& what;

  // These throw if the request does not suit the model.
  Link link() const;
  PredictionShape shape() const;
  std::pair<int32_t, int32_t> round_range() const;
  std::pair<int32_t, int32_t> tree_range() const;

  // Whether it asks for the values or margins of all trees, as training keeps them.
  bool needs_only_margins() const;
};

// Keeps the model's packed trees on each device that has predicted.
class Predictor {
 public:
  // `background` may be null. If not, it must outlive the jobs.
  PredictionJobs plan(const PredictionRequest& request, Placement& placement,
                      const std::shared_ptr<const Matrix>& shared, const Matrix* background);
  PredictionJobs plan(const PredictionRequest& request, Placement& placement, const Table& table,
                      bool has_base_margin);

 private:
  // A job for each device that is to share rows of this number and location. `matrix` holds them,
  // unless they are a table.
  PredictionJobs plan_jobs(const PredictionRequest& request, Placement& placement,
                           Device data_device, int64_t rows, const Alignment& alignment,
                           const std::shared_ptr<const Matrix>& matrix = nullptr);
  std::vector<ForestPart> forests_for(const PredictionJob& job, const Model& model, int64_t rows);

  SharedForests forests_;
  StagedMargins stages_;
};

}  // namespace isoboost
