#include "booster/trainer.h"

#include "base/interrupt.h"
#include "booster/dropout.h"
#include "booster/training_bins.h"
#include "matrix/row_shards.h"
#include "metric/metric.h"
#include "objective/ranking.h"
#include "predict/prediction_output.h"
#include "tree/round.h"

namespace isoboost {
namespace {

constexpr size_t kMostPendingBytes = size_t{16} << 20;

// One round on one shard. It adds the new leaves to the dataset's margins.
std::vector<GrownGroup> boost(Workspace& workspace, Dataset& data, const Matrix& matrix,
                              const Model& model, const Params& params, int32_t round,
                              const GivenGradients* given) {
  const ScoredMatrix rows = workspace.score(matrix, data.margins.data(), model.outputs());
  if (!data.training) {
    data.training = std::make_unique<TrainingSet>(rows.backend,
                                                  training_bins(rows, data, model, params.max_bin));
    data.sizes = agree_on_sizes(rows.shards, rows.backend, matrix.rows());
    if (data.training->view().categorical_count > 0) data.total_weight = total_weight(rows);
  }

  // The gradients move the position biases, which an abandoned round could not put back.
  const InterruptScope interrupts(params.lambdarank_unbiased ? nullptr : current_interrupt_flag());
  const Scratch::Frame frame(rows.scratch);
  auto* gradients = rows.scratch.take<Gradient>(data.margins.size());
  const RoundState state = {round, model.objective, data.ranking, workspace.position_biases(),
                            data.labels.by_time};
  if (given) {
    read_gradients(*given, rows, workspace.threads(), gradients);
  } else {
    compute_gradients(find_objective(params.objective), rows, params, state, gradients);
  }
  if (!data.scale) data.scale = find_row_scale(rows, params, !given);
  if (!data.constraints || !data.constraints->follow(params)) {
    data.constraints = make_constraints(rows.backend, params, model.schema, matrix);
  }
  const RoundSetting setting = {
      params,     data.training->view(), *data.constraints, round,
      data.sizes, data.total_weight,     *data.scale,       given ? nullptr : &state};
  std::vector<GrownGroup> trees = grow_round(rows, setting, gradients, data.margins.data());
  data.rounds = round + 1;
  return trees;
}

}  // namespace

void Trainer::for_each_shard(const MatrixPtr& matrix, const ShardWork& work) {
  try {
    run_on_shards(matrix, work);
  } catch (...) {
    // The margins may hold part of a round, and the shards may have stopped at different points.
    for (const auto& workspace : workspaces_) workspace->drop_datasets();
    throw;
  }
}

void Trainer::sync_model(Model& model) {
  if (pending_.size() == 0) return;
  try {
    pending_.move_into(model);
  } catch (...) {
    if (pending_.size() > 0) throw;  // the download failed, and no round was dropped
    for (const auto& workspace : workspaces_) {
      workspace->drop_datasets();
      workspace->position_biases() = {};
    }
    throw;
  }
  record_biases(workspaces_[0]->position_biases(), model.objective);
}

void Trainer::sync_if_behind(Model& model, const Matrix& matrix) {
  const Dataset* data = first_dataset(matrix);
  if (!data || data->rounds < model.rounds() + pending_rounds()) sync_model(model);
}

bool Trainer::has_trained_on(const Matrix& matrix) {
  const Dataset* data = first_dataset(matrix);
  return data && data->training;
}

std::vector<float> Trainer::estimate_base_score(const Model& model, const Params& params,
                                                const MatrixPtr& matrix) {
  const Objective& objective = find_objective(params.objective);
  std::vector<float> result;
  for_each_shard(matrix, [&](const Shard& shard) {
    const ScoredMatrix rows = shard.workspace.score(*shard.matrix, nullptr, model.outputs());
    check_training(objective, params, rows);
    std::vector<float> scores = isoboost::estimate_base_score(objective, rows, params);
    if (shard.rank == 0) result = std::move(scores);
  });
  return result;
}

void Trainer::update(Model& model, const Params& params, const MatrixPtr& matrix,
                     const GivenGradients* given) {
  uses_dropout(params) ? sync_model(model) : sync_if_behind(model, *matrix);
  const DroppedTrees dropped = draw_dropped_trees(model, params);
  const int32_t round = model.rounds() + pending_rounds();
  const GivenGradients all =
      given ? shaped(*given, {matrix->rows(), model.outputs()}) : GivenGradients{};

  std::vector<GrownGroup> trees;
  const TrainingSet* training = nullptr;
  for_each_shard(matrix, [&](const Shard& shard) {
    Workspace& workspace = shard.workspace;
    Dataset& data = dropped.empty()
                        ? workspace.open(shard.matrix, model)
                        : workspace.open_with(shard.matrix, model, kept_trees(model, dropped));
    const ArrayShard grad = given ? slice_shard(all.grad, shard.rows) : ArrayShard{};
    const ArrayShard hess = given ? slice_shard(all.hess, shard.rows) : ArrayShard{};
    const GivenGradients own = {grad.view, hess.view};
    auto grown =
        boost(workspace, data, *shard.matrix, model, params, round, given ? &own : nullptr);
    if (!dropped.empty()) workspace.outdate_margins();  // the trees' weights are about to change
    if (shard.rank > 0) return;
    trees = std::move(grown);
    training = data.training.get();
  });
  pending_.add(std::move(trees), *training);
  model.num_parallel_tree = params.num_parallel_tree;

  const bool on_cpu = workspaces_[0]->backend().device().is_cpu();
  if (on_cpu || !dropped.empty() || pending_.bytes() > kMostPendingBytes) sync_model(model);
  if (!dropped.empty()) normalise_weights(model, params, dropped);
}

std::vector<double> Trainer::evaluate(Model& model, const Params& params, const MatrixPtr& matrix,
                                      const std::vector<std::string>& metrics) {
  sync_if_behind(model, *matrix);
  const Link link = find_objective(params.objective).link;
  std::vector<double> result;
  for_each_shard(matrix, [&](const Shard& shard) {
    Dataset& data = shard.workspace.open(shard.matrix, model);
    const ScoredMatrix rows =
        shard.workspace.score(*shard.matrix, data.margins.data(), model.outputs());
    std::vector<double> values = evaluate_metrics(rows, link, metrics, params, data.labels);
    if (shard.rank == 0) result = std::move(values);
  });
  return result;
}

void Trainer::predict_shard(const Shard& shard, const Model& model, Link link,
                            const ArrayView& out) {
  const Dataset& data = shard.workspace.open(shard.matrix, model);
  deliver_predictions(shard.workspace.backend(), link,
                      {shard.matrix->rows(), model.outputs(), data.margins.data()}, out);
}

}  // namespace isoboost
