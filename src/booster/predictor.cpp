#include "booster/predictor.h"

#include "base/error.h"
#include "booster/dropout.h"
#include "booster/later_rows.h"
#include "objective/objective.h"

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

DroppedTrees trees_left_out(const PredictionRequest& request) {
  return is_for_training(request.what.kind) ? draw_dropped_trees(request.model, request.params)
                                            : DroppedTrees();
}

Alignment alignment_for(const PredictionRequest& request, const Matrix& matrix) {
  const auto& [model, params, what] = request;
  Alignment alignment = align_later_rows(model, matrix, what.match_names);
  const auto [first_tree, end_tree] = request.tree_range();
  require_thresholds_between_bins(model, first_tree, end_tree, matrix, what.match_names);
  return alignment;
}

// A margin without an offset is the trees' own part, to which a caller can still add one.
void check_offset(const PredictionRequest& request, int64_t rows, bool has_base_margin) {
  const int32_t kind = request.what.kind;
  if (kind == ISO_PREDICT_LEAF || is_explanation(kind) || is_margin(kind)) return;
  require_offset(request.model, rows, has_base_margin);
}

// The result is the same anywhere, so rows go to other devices only where that is likely to pay.
// Rows on a GPU are predicted there sooner than they could be sent to another.
Backends backends_for(const PredictionRequest& request, Placement& placement, Device data_device,
                      int64_t rows) {
  const int32_t kind = request.what.kind;
  const int64_t least_to_upload = is_explanation(kind) && !is_approximate(kind) ? 256 : 4096;
  const int64_t least_to_share = is_explanation(kind) ? 512 : 8192;
  if (data_device.is_cpu() && rows >= least_to_share && request.params.device.may_be_several()) {
    return placement.open_shards(request.params, data_device);
  }
  if (data_device.is_cpu() && rows >= least_to_upload) {
    return {placement.open(request.params, data_device)};
  }
  // Even counting the cores takes a good part of one row's time.
  return {
      open_backend(data_device, rows == 1 && !is_explanation(kind) ? 1 : request.params.nthread)};
}

}  // namespace

Link PredictionRequest::link() const {
  if (!is_prediction_kind(what.kind)) {
    throw InvalidArgument("the kind of prediction is ", what.kind, ", which is no ISO_PREDICT_*");
  }
  const Objective& objective = find_objective(params.objective);
  check_objective_params(objective, params, model.outputs());
  return is_margin(what.kind) ? Link::kIdentity : objective.link;
}

std::pair<int32_t, int32_t> PredictionRequest::round_range() const {
  const int32_t end = what.end_round == 0 ? model.rounds() : what.end_round;
  if (what.begin_round < 0 || end < what.begin_round || end > model.rounds()) {
    throw InvalidArgument("iteration_range is (", what.begin_round, ", ", what.end_round,
                          "), but it must rise within the ", model.rounds(),
                          " rounds of the model");
  }
  if (model.linear && end - what.begin_round < model.rounds()) {
    throw InvalidArgument("iteration_range is (", what.begin_round, ", ", what.end_round,
                          "), but a linear model has only the weights after all of its ",
                          model.rounds(), " rounds");
  }
  return {what.begin_round, end};
}

std::pair<int32_t, int32_t> PredictionRequest::tree_range() const {
  const auto [begin, end] = round_range();
  if (model.linear) return {0, 0};
  return {model.round_starts[begin], model.round_starts[end]};
}

PredictionShape PredictionRequest::shape() const {
  const int32_t width = prediction_width(link(), model.outputs());
  if (is_explanation(what.kind)) {
    if (!model.is_fitted()) {
      throw InvalidArgument("the model has not been trained, so it has no features to explain");
    }
    const int64_t side = model.features + 1;
    if (!is_interaction(what.kind)) return {2, {model.outputs(), side, 1}};
    if (side * side > kMostInteractions / model.outputs()) {
      throw InvalidArgument("pred_interactions would give each row ", model.outputs(), " by ", side,
                            " by ", side, " values, but it can have at most ", kMostInteractions);
    }
    return {3, {model.outputs(), side, side}};
  }
  if (what.kind != ISO_PREDICT_LEAF) return {1, {width, 1, 1}};
  if (model.linear) throw InvalidArgument("pred_leaf is set, but a linear model has no leaves");
  const auto [begin, end] = round_range();
  const int64_t trees = model.round_starts[end] - model.round_starts[begin];
  const int64_t forests = int64_t{end - begin} * model.num_parallel_tree;
  // Rounds differ in size if parameters were changed between them.
  if (forests == 0 || trees % forests != 0) return {3, {trees, 1, 1}};
  return {3, {end - begin, trees / forests, model.num_parallel_tree}};
}

bool PredictionRequest::needs_only_margins() const {
  return what.kind != ISO_PREDICT_LEAF && !is_explanation(what.kind) && what.match_names &&
         round_range() == std::pair(0, model.rounds()) && trees_left_out(*this).empty();
}

std::vector<ForestPart> Predictor::forests_for(const PredictionJob& job, const Model& model,
                                               int64_t rows) {
  Backend& backend = *job.backend;
  ForestPieces& pieces = forests_.pieces(backend);
  if (job.shap) {
    const auto whole = pieces.whole(backend, model.trees);
    return {{whole, whole->view().part(job.first_tree, job.end_tree)}};
  }
  if (job.kind == ISO_PREDICT_LEAF) {
    return {pieces.joined(backend, model.trees, job.first_tree, job.end_tree)};
  }
  return pieces.parts(backend, model.trees, job.first_tree, job.end_tree, rows);
}

PredictionJobs Predictor::plan_jobs(const PredictionRequest& request, Placement& placement,
                                    Device data_device, int64_t rows, const Alignment& alignment,
                                    const std::shared_ptr<const Matrix>& matrix) {
  const auto& [model, params, what] = request;
  const auto [first_tree, end_tree] = request.tree_range();
  const DroppedTrees dropped = trees_left_out(request);
  std::vector<WeightedTree> kept;
  for (int32_t i = first_tree; !dropped.empty() && i < end_tree; ++i) {
    if (!dropped[i]) kept.push_back({&model.trees[i], model.trees[i].weight});
  }

  const Backends backends = backends_for(request, placement, data_device, rows);
  const bool may_be_staged = matrix && backends.size() == 1 && first_tree == 0 && end_tree > 0 &&
                             what.kind != ISO_PREDICT_LEAF && !is_explanation(what.kind);
  PredictionJobs jobs;
  for (const auto& backend : backends) {
    jobs.push_back({.backend = backend,
                    .threads = threads_per_shard(params, backends.size()),
                    .kind = what.kind,
                    .link = request.link(),
                    .features = model.features,
                    .intercepts = intercepts_of(model),
                    .alignment = alignment,
                    .first_tree = first_tree,
                    .end_tree = end_tree});
    PredictionJob& job = jobs.back();
    if (model.linear) {
      if (model.is_fitted()) job.linear = std::make_shared<DeviceWeights>(*backend, model);
      continue;
    }
    if (is_explanation(what.kind)) job.shap = forests_.shap(*backend, model);
    if (!dropped.empty()) {
      const auto forest = std::make_shared<const PackedForest>(*backend, kept);
      job.forests = {{forest, forest->view()}};
      continue;
    }
    if (may_be_staged) {
      resume_from(stages_.note(matrix, what.match_names != 0, end_tree), *matrix, job);
    }
    job.forests = forests_for(job, model, rows);
  }
  return jobs;
}

PredictionJobs Predictor::plan(const PredictionRequest& request, Placement& placement,
                               const std::shared_ptr<const Matrix>& shared,
                               const Matrix* background) {
  const Matrix& matrix = *shared;
  const Model& model = request.model;
  if (model.is_fitted() && request.what.match_names) require_names(model.schema, matrix.schema());
  check_offset(request, matrix.rows(), matrix.field_size(Field::kBaseMargin) > 0);
  if (background) check_background(*background, request.what, model.schema);
  PredictionJobs jobs = plan_jobs(request, placement, matrix.features()->device(), matrix.rows(),
                                  alignment_for(request, matrix), shared);
  if (!background) return jobs;
  const Alignment alignment = alignment_for(request, *background);
  for (PredictionJob& job : jobs) {
    job.background = background;
    job.background_alignment = alignment;
  }
  return jobs;
}

PredictionJobs Predictor::plan(const PredictionRequest& request, Placement& placement,
                               const Table& table, bool has_base_margin) {
  check_offset(request, table.rows, has_base_margin);
  return plan_jobs(
      request, placement, table.device, table.rows,
      align_later_rows(request.model, table, request.what.match_names, request.params.nthread));
}

}  // namespace isoboost
