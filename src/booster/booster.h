// A model with its parameters: the boosting loop, evaluation and prediction. Not thread-safe.
#pragma once

#include <mutex>

#include "booster/placement.h"
#include "booster/workspace.h"
#include "objective/gradients.h"
#include "objective/objective.h"
#include "predict/prediction_job.h"
#include "tree/pending_trees.h"

namespace isoboost {

struct MetricValues {
  std::vector<std::string> names;
  std::vector<double> values;
};

class Booster;
class Crew;
struct Part;
using ShardWork = std::function<void(Booster& member, const Part& part)>;

class Booster {
 public:
  Booster();

  const Params& params() const { return params_; }
  void set_params(const ParamList& list);
  // The parameters in XGBoost's nested layout. Loading also takes UBJSON.
  std::string save_config();
  void load_config(std::string_view bytes);

  // Waits for queued rounds.
  const Model& model();
  // Also takes the objective and its parameters from the model.
  void set_model(Model model);
  // A booster with the same parameters and rounds begin, begin + step, ... below end.
  Booster slice(int32_t begin, int32_t end, int32_t step);

  // These do not wait.
  int32_t rounds() const { return crew_ ? crew_rounds() : model_.rounds() + pending_.size(); }
  int32_t features() const { return model_.features; }
  const Schema& schema() const { return model_.schema; }
  void set_schema(Schema schema);
  std::map<std::string, std::string>& attributes() { return model_.attributes; }

  // Before the first round, gives the model an output for each column of the matrix's labels.
  void expect(const Matrix& matrix);
  // Adds a round from the objective's gradients, unless others are given.
  void update(const std::shared_ptr<const Matrix>& matrix, const GivenGradients* given = nullptr);
  MetricValues evaluate(const std::shared_ptr<const Matrix>& matrix);
  // Frees all that is not the model or its parameters.
  void reset();
  // Makes this one of several boosters that train one model, each on its own rows. Null ends that.
  void set_collective(std::shared_ptr<Collective> shards);

  PredictionShape prediction_shape(const IsoPrediction& what);
  // These unlock the caller's `lock`, if any, once they need no more of the booster. `background`
  // and `base_margin` may be null.
  using Lock = std::unique_lock<std::mutex>;
  void predict(const Matrix& matrix, const IsoPrediction& what, const ArrayView& out,
               const Matrix* background = nullptr, Lock* lock = nullptr);
  void predict(const Table& table, const ArrayView* base_margin, const IsoPrediction& what,
               const ArrayView& out, Lock* lock = nullptr);

 private:
  bool is_fitted() const { return model_.features > 0; }
  const Objective& checked_objective() const;
  void mirror_params_in_model(int32_t label_columns = 1);
  void settle();
  Workspace& workspace_for(const Matrix& matrix);
  void begin_model(const Matrix& matrix, bool estimate);
  // The matrix with the margins of every round.
  Dataset& current_dataset(const std::shared_ptr<const Matrix>& matrix);
  // Dropout. The list has a flag for each tree, or is empty if the next round drops none.
  std::vector<bool> trees_to_drop();
  std::vector<WeightedTree> trees_for_training();  // those that the next round keeps
  Dataset& dataset_without(const std::shared_ptr<const Matrix>& matrix,
                           const std::vector<bool>& dropped);
  void share_weight(const std::vector<bool>& dropped);  // after the round has grown
  void fill_gradients(const ScoredMatrix& rows, Dataset& data, const GivenGradients* given,
                      Gradient* out);
  void grow(const Matrix& matrix, Dataset& data, const GivenGradients* given);

  std::pair<int32_t, int32_t> round_range(const IsoPrediction& what) const;
  Link link_for(const IsoPrediction& what) const;
  std::shared_ptr<Backend> prediction_backend(int32_t kind, Device data_device, int64_t rows);
  Alignment alignment_for(const Schema& schema, int32_t columns, const IsoPrediction& what) const;
  bool leaves_trees_out(int32_t kind);
  PredictionJob plan_prediction(const IsoPrediction& what, Device data_device, int64_t rows);

  // In crew.cpp. If `device` names several shards, this booster only leads a crew of others.
  friend class Crew;
  Crew* crew();
  Crew* crew_to_predict(const Matrix& matrix, const IsoPrediction& what);
  Crew* crew_to_predict(const Table& table, const IsoPrediction& what);
  void update_crew(const std::shared_ptr<const Matrix>& matrix, const GivenGradients* given);
  int32_t crew_rounds() const;
  void tell_crew_params();
  void fetch_from_crew();
  // False if there is no crew, and the work is this booster's own.
  bool share_out(const std::shared_ptr<const Matrix>& matrix, const ShardWork& work);
  Collective& shards() const { return shards_ ? *shards_ : one_shard(); }

  std::shared_ptr<Collective> shards_;
  std::shared_ptr<Crew> crew_;
  bool crew_is_ahead_ = false;  // of model_

  Params params_;
  Model model_;
  PendingTrees pending_;
  Placement placement_;
  std::unique_ptr<Workspace> workspace_;
  SharedForests forest_;
};

}  // namespace isoboost
