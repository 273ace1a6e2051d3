// The booster's rounds and their evaluation.
#include "base/error.h"
#include "booster/multi_device_trainer.h"
#include "booster/training_bins.h"
#include "data/alignment.h"
#include "metric/metric.h"
#include "model/schema_json.h"
#include "tree/round.h"

namespace isoboost {
namespace {

constexpr size_t kMostPendingBytes = size_t{16} << 20;

void require_same_columns(Collective& shards, const Matrix& matrix) {
  if (shards.shards() == 1) return;
  const std::string own = concat(matrix.columns(), schema_to_json(matrix.schema()));
  if (const int64_t odd = odd_shard(shards, to_message(own.data(), own.size()))) {
    throw InvalidArgument("the columns of shard ", odd,
                          " differ from those of shard 0 in number, names, types or categories");
  }
}

}  // namespace

// The first matrix after a reset decides where work is done, unless a parameter does.
Workspace& Booster::workspace_for(const Matrix& matrix) {
  if (!workspace_) {
    workspace_ = std::make_unique<Workspace>(placement_.open(params_, matrix.features()->device()),
                                             shards());
  }
  return *workspace_;
}

void Booster::expect(const Matrix& matrix) {
  if (is_fitted()) return;
  workspace_ = nullptr;  // any margins there have the default intercept and number of outputs
  crew_ = nullptr;
  mirror_params_in_model(static_cast<int32_t>(shards().all_reduce_max(matrix.label_columns())));
}

// Takes the model's outputs, columns and intercept from its first training matrix.
void Booster::begin_model(const Matrix& matrix, bool estimate) {
  require_same_columns(shards(), matrix);
  expect(matrix);
  const Objective& objective = checked_objective();
  if (estimate && model_.boost_from_average) {
    const ScoredMatrix rows = workspace_for(matrix).score(matrix, nullptr, model_.outputs());
    check_training(objective, params_, rows);
    model_.base_score = estimate_base_score(objective, rows, params_);
  }
  require_names(model_.schema, matrix.schema());
  model_.schema = matrix.schema();
  model_.features = matrix.columns();
}

Dataset& Booster::current_dataset(const std::shared_ptr<const Matrix>& matrix) {
  Workspace& workspace = workspace_for(*matrix);
  Dataset& data = workspace.open(matrix, model_);
  if (data.rounds < rounds()) workspace.catch_up(data, model());
  return data;
}

void Booster::fill_gradients(const ScoredMatrix& rows, Dataset& data, const GivenGradients* given,
                             Gradient* out) {
  if (given) return read_gradients(*given, rows, params_.nthread, out);
  const RoundState state = {rounds(), model_.objective, data.ranking, workspace_->position_biases(),
                            data.labels.by_time};
  compute_gradients(checked_objective(), rows, params_, state, out);
}

void Booster::grow(const Matrix& matrix, Dataset& data, const GivenGradients* given) {
  const int32_t outputs = model_.outputs();
  const ScoredMatrix rows = workspace_->score(matrix, data.margins.data(), outputs);
  if (!data.training) {
    data.training = std::make_unique<TrainingSet>(
        rows.backend, training_bins(rows, data, model_, params_.max_bin));
    data.sizes = agree_on_sizes(rows.shards, rows.backend, matrix.rows());
    if (data.training->view().categorical_count > 0) data.total_weight = total_weight(rows);
  }

  const Scratch::Frame frame(rows.scratch);
  auto* gradients = rows.scratch.take<Gradient>(data.margins.size());
  fill_gradients(rows, data, given, gradients);
  if (!data.constraints || !data.constraints->follow(params_)) {
    data.constraints = make_constraints(rows.backend, params_, model_.schema, matrix);
  }
  const RoundSetting setting = {params_,    data.training->view(), *data.constraints, rounds(),
                                data.sizes, data.total_weight};
  pending_.add(grow_round(rows, setting, gradients, data.margins.data()), *data.training);
  model_.num_parallel_tree = params_.num_parallel_tree;
  data.rounds = rounds();
}

void Booster::update(const std::shared_ptr<const Matrix>& matrix, const GivenGradients* given) {
  if (is_fitted()) checked_objective();
  if (crew()) return update_crew(matrix, given);
  const Dataset* known = workspace_ ? workspace_->find(*matrix) : nullptr;
  if (!(known && known->training) && sum_of(shards(), matrix->rows()) == 0) {
    throw InvalidArgument("dtrain has 0 rows, but training needs some");
  }
  const std::optional<Model> blank = is_fitted() ? std::nullopt : std::optional(model_);
  try {
    if (blank) begin_model(*matrix, !given);
    const std::vector<bool> dropped = trees_to_drop();
    grow(*matrix, dataset_without(matrix, dropped), given);
    share_weight(dropped);
    if (blank) settle();  // a first round that is refused must not leave its intercept
  } catch (...) {
    if (workspace_) workspace_->drop_datasets();  // their margins may hold part of a round
    if (blank) {
      model_ = *blank;
      pending_ = {};
      workspace_ = nullptr;
    }
    throw;
  }
  if (workspace_->backend().device().is_cpu() || pending_.bytes() > kMostPendingBytes) settle();
}

MetricValues Booster::evaluate(const std::shared_ptr<const Matrix>& matrix) {
  const Objective& objective = checked_objective();
  MetricValues result = {.names = metrics_in_effect(params_)};
  const auto on_shard = [&](Booster& member, const Part& part) {
    MetricValues values = member.evaluate(part.matrix);
    if (member.shards().rank() == 0) result = std::move(values);
  };
  if (share_out(matrix, on_shard)) return result;
  Dataset& data = current_dataset(matrix);
  result.values =
      evaluate_metrics(workspace_->score(*matrix, data.margins.data(), model_.outputs()),
                       objective.link, result.names, params_, data.labels);
  return result;
}

}  // namespace isoboost
