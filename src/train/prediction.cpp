// The booster's predictions.
#include "base/error.h"
#include "data/alignment.h"
#include "data/sparse.h"
#include "train/booster.h"

namespace isoboost {

Link Booster::link_for(const IsoPrediction& what) const {
  if (what.kind < ISO_PREDICT_VALUE || what.kind > ISO_PREDICT_LEAF) {
    throw InvalidArgument("the kind of prediction is ", what.kind, ", which is no ISO_PREDICT_*");
  }
  const Link link = checked_objective().link;
  return what.kind == ISO_PREDICT_MARGIN ? Link::kIdentity : link;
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
  if (what.kind != ISO_PREDICT_LEAF) return {1, {prediction_width(link, model_.outputs()), 1, 1}};
  const auto [begin, end] = round_range(what);
  const int64_t trees = model().round_starts[end] - model_.round_starts[begin];
  const int64_t forests = int64_t{end - begin} * model_.num_parallel_tree;
  // Rounds differ in size if parameters were changed between them.
  if (forests == 0 || trees % forests != 0) return {3, {trees, 1, 1}};
  return {3, {end - begin, trees / forests, model_.num_parallel_tree}};
}

// The result is the same anywhere, so rows go to another device only where that is likely to pay.
std::shared_ptr<Backend> Booster::prediction_backend(int data_device, int64_t rows) {
  constexpr int64_t kLeastRowsToUpload = 4096;
  if (data_device != kHost || rows < kLeastRowsToUpload) {
    return open_backend(data_device, params_.nthread);
  }
  return placement_.open(params_, data_device);
}

void Booster::predict_rows(Backend& backend, RowSource rows, const Schema& schema, BaseMargins base,
                           const IsoPrediction& what, const ArrayView& out) {
  const auto [begin, end] = round_range(what);
  const int64_t count = rows.floats.rows;
  Floats aligned = {};
  if (is_fitted()) {
    const Alignment alignment =
        align(model_.schema, model_.features, schema, rows.floats.columns, what.match_names);
    if (!alignment.sources.empty()) {
      aligned = aligned_rows(backend, rows, alignment);
      rows = aligned.source();
    }
  }
  settle();
  const ForestView forest =
      forest_.get(backend, model_, model_.round_starts[begin], model_.round_starts[end]);
  if (what.kind == ISO_PREDICT_LEAF) {
    const Buffer<float> leaves(backend, count * forest.tree_count);
    backend.find_leaves(forest, rows, 0, count, leaves.data());
    return deliver_predictions(backend, Link::kIdentity,
                               {count * forest.tree_count, 1, leaves.data()}, out);
  }
  const Buffer<float> margins(backend, count * model_.outputs());
  start_margins(backend, model_, base, count, margins.data());
  backend.add_leaves(forest, rows, margins.data());
  deliver_predictions(backend, link_for(what), {count, model_.outputs(), margins.data()}, out);
}

void Booster::predict(const Matrix& matrix, const IsoPrediction& what, const ArrayView& out) {
  check_output(out, matrix.rows(), prediction_shape(what).width());
  if (is_fitted() && what.match_names) require_names(model_.schema, matrix.schema());
  const bool whole = what.kind <= ISO_PREDICT_MARGIN && what.begin_round == 0 &&
                     (what.end_round == 0 || what.end_round == rounds());
  if (Dataset* data =
          workspace_ && whole && what.match_names ? workspace_->find(matrix) : nullptr) {
    workspace_->catch_up(*data, model());
    deliver_predictions(workspace_->backend(), link_for(what),
                        {matrix.rows(), model_.outputs(), data->margins.data()}, out);
    return;
  }
  const auto backend = prediction_backend(matrix.features()->device(), matrix.rows());
  const TrimAtEnd trim(*backend);
  predict_rows(*backend, matrix.features()->source(*backend), matrix.schema(),
               {matrix.field(Field::kBaseMargin, *backend), matrix.field_size(Field::kBaseMargin)},
               what, out);
}

void Booster::predict(const Table& table, const ArrayView* base_margin, const IsoPrediction& what,
                      const ArrayView& out) {
  check_output(out, table.rows, prediction_shape(what).width());
  const auto backend = prediction_backend(table.device, table.rows);
  const TrimAtEnd trim(*backend);
  const Mirrored<float> base(
      base_margin ? read_field(Field::kBaseMargin, *base_margin, table.rows, params_.nthread)
                  : Buffer<float>());
  const Floats floats = read_rows(table, *backend, params_.nthread);
  predict_rows(*backend, floats.source(), table.schema, {base.on(*backend), base.size()}, what,
               out);
}

}  // namespace isoboost
