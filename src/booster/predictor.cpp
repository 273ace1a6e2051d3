// What the booster decides about a prediction. The work is in prediction_job.cpp.
#include "base/error.h"
#include "booster/multi_device_trainer.h"
#include "data/alignment.h"
#include "predict/prediction_output.h"

namespace isoboost {
namespace {

constexpr int64_t kMostInteractions = 1 << 26;  // of one row

void check_background(const Matrix& background, const IsoPrediction& what, const Schema& model) {
  if (!is_explanation(what.kind) || is_approximate(what.kind)) {
    throw InvalidArgument("the kind of prediction is ", what.kind,
                          ", but only exact contributions and interactions take a background");
  }
  if (background.rows() == 0) throw InvalidArgument("X_background has 0 rows, but it needs some");
  if (what.match_names) require_names(model, background.schema());
}

}  // namespace

Link Booster::link_for(const IsoPrediction& what) const {
  if (what.kind < ISO_PREDICT_VALUE || what.kind > ISO_PREDICT_TRAINING_MARGIN) {
    throw InvalidArgument("the kind of prediction is ", what.kind, ", which is no ISO_PREDICT_*");
  }
  const Link link = checked_objective().link;
  const bool margin = what.kind == ISO_PREDICT_MARGIN || what.kind == ISO_PREDICT_TRAINING_MARGIN;
  return margin ? Link::kIdentity : link;
}

std::pair<int32_t, int32_t> Booster::round_range(const IsoPrediction& what) const {
  const int32_t end = what.end_round == 0 ? rounds() : what.end_round;
  if (what.begin_round < 0 || end < what.begin_round || end > rounds()) {
    throw InvalidArgument("iteration_range is (", what.begin_round, ", ", what.end_round,
                          "), but it must rise within the ", rounds(), " rounds of the model");
  }
  return {what.begin_round, end};
}

PredictionShape Booster::prediction_shape(const IsoPrediction& what) {
  const Link link = link_for(what);
  if (is_explanation(what.kind)) {
    if (!is_fitted())
      throw InvalidArgument("the model has not been trained, so it has no features to explain");
    const int64_t side = model_.features + 1;
    if (!is_interaction(what.kind)) return {2, {model_.outputs(), side, 1}};
    if (side * side > kMostInteractions / model_.outputs()) {
      throw InvalidArgument("pred_interactions would give each row ", model_.outputs(), " by ",
                            side, " by ", side, " values, but it can have at most ",
                            kMostInteractions);
    }
    return {3, {model_.outputs(), side, side}};
  }
  if (what.kind != ISO_PREDICT_LEAF) return {1, {prediction_width(link, model_.outputs()), 1, 1}};
  const auto [begin, end] = round_range(what);
  const int64_t trees = model().round_starts[end] - model_.round_starts[begin];
  const int64_t forests = int64_t{end - begin} * model_.num_parallel_tree;
  // Rounds differ in size if parameters were changed between them.
  if (forests == 0 || trees % forests != 0) return {3, {trees, 1, 1}};
  return {3, {end - begin, trees / forests, model_.num_parallel_tree}};
}

// The result is the same anywhere, so rows go to another device only where that is likely to pay.
std::shared_ptr<Backend> Booster::prediction_backend(int32_t kind, Device data_device,
                                                     int64_t rows) {
  const int64_t least_to_upload = is_explanation(kind) && !is_approximate(kind) ? 256 : 4096;
  if (data_device.is_gpu() || rows < least_to_upload) {
    // Even counting the cores takes a good part of one row's time.
    return open_backend(data_device, rows == 1 && !is_explanation(kind) ? 1 : params_.nthread);
  }
  return placement_.open(params_, data_device);
}

Alignment Booster::alignment_for(const Schema& schema, int32_t columns,
                                 const IsoPrediction& what) const {
  const bool bare = schema.names.empty() && schema.types.empty() && schema.categories.empty();
  if (!is_fitted() || (bare && columns == model_.features)) return {};
  return align(model_.schema, model_.features, schema, columns, what.match_names);
}

bool Booster::leaves_trees_out(int32_t kind) {
  return kind >= ISO_PREDICT_TRAINING_VALUE && !trees_to_drop().empty();
}

PredictionJob Booster::plan_prediction(const IsoPrediction& what, Device data_device,
                                       int64_t rows) {
  settle();
  const auto [begin, end] = round_range(what);
  PredictionJob job = {.backend = prediction_backend(what.kind, data_device, rows),
                       .threads = params_.nthread,
                       .kind = what.kind,
                       .link = link_for(what),
                       .features = model_.features,
                       .intercepts = intercepts_of(model_),
                       .first_tree = model_.round_starts[begin],
                       .end_tree = model_.round_starts[end]};
  if (leaves_trees_out(what.kind)) {
    std::vector<WeightedTree> kept = trees_for_training();
    std::erase_if(kept, [&](const WeightedTree& entry) {
      const int64_t index = entry.tree - model_.trees.data();
      return index < job.first_tree || index >= job.end_tree;
    });
    job.forest = std::make_shared<PackedForest>(*job.backend, kept);
    job.first_tree = 0;
    job.end_tree = static_cast<int32_t>(kept.size());
    return job;
  }
  job.forest = forest_.packed(*job.backend, model_);
  if (is_explanation(what.kind)) job.shap = forest_.shap(*job.backend, model_);
  return job;
}

void Booster::predict(const Matrix& matrix, const IsoPrediction& what, const ArrayView& out,
                      const Matrix* background, Lock* lock) {
  check_output(out, matrix.rows(), prediction_shape(what).width());
  if (is_fitted() && what.match_names) require_names(model_.schema, matrix.schema());
  if (background) check_background(*background, what, model_.schema);
  if (Crew* crew = crew_to_predict(matrix, what))
    return crew->predict(matrix, what, out, background);
  const bool whole = what.kind != ISO_PREDICT_LEAF && !is_explanation(what.kind) &&
                     !leaves_trees_out(what.kind) && what.begin_round == 0 &&
                     (what.end_round == 0 || what.end_round == rounds());
  if (Dataset* data =
          workspace_ && whole && what.match_names ? workspace_->find(matrix) : nullptr) {
    workspace_->catch_up(*data, model());
    deliver_predictions(workspace_->backend(), link_for(what),
                        {matrix.rows(), model_.outputs(), data->margins.data()}, out);
    return;
  }
  PredictionJob job = plan_prediction(what, matrix.features()->device(), matrix.rows());
  job.alignment = alignment_for(matrix.schema(), matrix.columns(), what);
  if (background) {
    job.background = background;
    job.background_alignment = alignment_for(background->schema(), background->columns(), what);
  }
  if (lock) lock->unlock();
  run_prediction(job, matrix, out);
}

void Booster::predict(const Table& table, const ArrayView* base_margin, const IsoPrediction& what,
                      const ArrayView& out, Lock* lock) {
  check_output(out, table.rows, prediction_shape(what).width());
  if (Crew* crew = crew_to_predict(table, what))
    return crew->predict(table, base_margin, what, out);
  PredictionJob job = plan_prediction(what, table.device, table.rows);
  job.alignment = alignment_for(table.schema, table.columns, what);
  if (lock) lock->unlock();
  run_prediction(job, table, base_margin, out);
}

}  // namespace isoboost
