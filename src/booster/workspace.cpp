#include "booster/workspace.h"

#include <numeric>

#include "data/alignment.h"
#include "data/sparse.h"

namespace isoboost {
namespace {

std::shared_ptr<Features> aligned_features(Backend& backend, const Matrix& matrix,
                                           const Model& model) {
  if (model.features == 0) return matrix.features();
  require_names(model.schema, matrix.schema());
  const Alignment alignment =
      align(model.schema, model.features, matrix.schema(), matrix.columns(), true);
  if (alignment.sources.empty()) return matrix.features();
  return std::make_shared<Features>(
      aligned_rows(backend, matrix.features()->source(backend), alignment));
}

RowNumbers number_rows(Backend& backend, Collective& shards, const Matrix& matrix) {
  const std::vector<int64_t> rows = all_gather_values(shards, matrix.rows());
  const int64_t before = std::accumulate(rows.begin(), rows.begin() + shards.rank(), int64_t{0});
  return matrix.row_numbers(backend).value_or(RowNumbers{before});
}

}  // namespace

Workspace::Workspace(std::shared_ptr<Backend> backend, Collective& shards)
    : backend_(std::move(backend)), shards_(shards), scratch_(*backend_) {}

Workspace::~Workspace() {
  datasets_.clear();
  scratch_ = Scratch(*backend_);
  backend_->trim();
}

Dataset* Workspace::find(const Matrix& matrix) {
  std::erase_if(datasets_, [](const Dataset& data) {
    const auto alive = data.matrix.lock();
    return !alive || alive->version() != data.version;
  });
  for (Dataset& data : datasets_) {
    if (data.matrix.lock().get() == &matrix) return &data;
  }
  return nullptr;
}

Dataset& Workspace::open(const std::shared_ptr<const Matrix>& matrix, const Model& model) {
  if (Dataset* known = find(*matrix)) return *known;
  Dataset data = {.matrix = matrix,
                  .version = matrix->version(),
                  .features = aligned_features(*backend_, *matrix, model),
                  .margins = Buffer<float>(*backend_, matrix->rows() * model.outputs())};
  restart(data, model);
  data.numbers = number_rows(*backend_, shards_, *matrix);
  return datasets_.emplace_back(std::move(data));
}

void Workspace::restart(Dataset& data, const Model& model) {
  const std::shared_ptr<const Matrix> matrix(data.matrix);
  start_margins(
      *backend_, model,
      {matrix->field(Field::kBaseMargin, *backend_), matrix->field_size(Field::kBaseMargin)},
      matrix->rows(), data.margins.data());
  data.rounds = 0;
}

void Workspace::outdate_margins() {
  for (Dataset& data : datasets_) data.rounds = Dataset::kOutdated;
  newest_trees_ = {};
}

void Workspace::catch_up(Dataset& data, const Model& model) {
  if (data.rounds == Dataset::kOutdated) restart(data, model);
  if (data.rounds >= model.rounds()) return;
  const ForestView forest = newest_trees_.get(*backend_, model, model.round_starts[data.rounds],
                                              model.round_starts.back());
  backend_->add_leaves(forest, data.features->source(*backend_), data.margins.data());
  data.rounds = model.rounds();
}

ScoredMatrix Workspace::score(const Matrix& matrix, const float* margins, int32_t outputs) {
  const Dataset* data = find(matrix);
  const RowNumbers numbers = data ? data->numbers : RowNumbers{};
  return {*backend_,
          shards_,
          scratch_,
          matrix,
          {matrix.rows(), outputs, margins, matrix.labels_by_column(*backend_),
           matrix.row_weights(*backend_)},
          numbers.first,
          numbers.listed};
}

}  // namespace isoboost
