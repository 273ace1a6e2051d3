// What a booster keeps on its device between rounds. All of it can be made again from the model.
#pragma once

#include <list>

#include "matrix/scored_matrix.h"
#include "metric/label_cache.h"
#include "objective/lambdamart_plan.h"
#include "predict/margins.h"
#include "tree/constraints.h"
#include "tree/grower.h"

namespace isoboost {

// One matrix as a booster sees it. It lasts until the matrix changes or dies.
struct Dataset {
  static constexpr int32_t kOutdated = -1;  // as `rounds`: the margins must be made afresh

  std::weak_ptr<const Matrix> matrix;
  uint64_t version;
  std::shared_ptr<Features> features;  // in the model's column order and category codes
  Buffer<float> margins;               // output-major
  int32_t rounds = 0;                  // that the margins include
  RowNumbers numbers;
  std::unique_ptr<TrainingSet> training;
  ShardSizes sizes;         // set with `training`
  double total_weight = 0;  // likewise, as in RoundSetting
  std::optional<Constraints> constraints;
  std::optional<LambdaMartPlan> ranking;
  LabelCache labels;
};

class Workspace {
 public:
  Workspace(std::shared_ptr<Backend> backend, Collective& shards);
  ~Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  Backend& backend() const { return *backend_; }
  // Those of the newest round; the booster copies them into its model when it settles.
  Buffer<float>& position_biases() { return position_biases_; }

  // Null unless the matrix is known and unchanged.
  Dataset* find(const Matrix& matrix);
  // The same, made with the margins of no rounds if need be.
  Dataset& open(const std::shared_ptr<const Matrix>& matrix, const Model& model);
  void drop_datasets() { datasets_.clear(); }
  // Sets the margins to those of no rounds.
  void restart(Dataset& data, const Model& model);
  // For when the weights of earlier trees have changed.
  void outdate_margins();
  // Adds the model's rounds that the margins lack.
  void catch_up(Dataset& data, const Model& model);

  ScoredMatrix score(const Matrix& matrix, const float* margins, int32_t outputs);

 private:
  std::shared_ptr<Backend> backend_;
  Collective& shards_;
  Scratch scratch_;
  std::list<Dataset> datasets_;
  ForestCache newest_trees_;
  Buffer<float> position_biases_;
};

}  // namespace isoboost
