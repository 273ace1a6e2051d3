#include "booster/training_bins.h"

#include "base/error.h"
#include "booster/later_rows.h"
#include "data/alignment.h"
#include "data/sparse.h"

namespace isoboost {
namespace {

// Whether the matrix has as numbers some feature that the model has as categories.
bool lacks_types(const Model& model, const Matrix& matrix, const std::vector<int32_t>& columns) {
  bool lacks = false;
  for (int32_t feature = 0; feature < model.features; ++feature) {
    if (columns[feature] >= matrix.columns()) continue;
    const bool wanted = model.schema.is_categorical(feature);
    if (wanted == matrix.schema().is_categorical(columns[feature])) continue;
    const std::string label = column_label(model.schema, feature);
    if (!wanted) {
      throw InvalidArgument("dtrain: column ", label,
                            " is categorical, but the model was trained on numbers there");
    }
    if (matrix.features()->only_bins()) {
      throw InvalidArgument("dtrain: column ", label, " was binned as numbers, but the model has ",
                            "categories there. Make the matrix with the model's feature_types.");
    }
    lacks = true;
  }
  return lacks;
}

void require_same_cuts(Collective& shards, const Cuts& cuts) {
  if (shards.shards() == 1) return;
  if (const int64_t odd = odd_shard(shards, to_message(cuts.edges.data(), cuts.edges.size()))) {
    throw InvalidArgument("the cuts of shard ", odd, " differ from those of shard 0; ",
                          "make each worker's matrix after it has joined the collective");
  }
}

}  // namespace

std::shared_ptr<const Bins> training_bins(const ScoredMatrix& rows, Dataset& data,
                                          const Model& model, std::optional<int32_t> max_bin) {
  const Matrix& matrix = rows.matrix;
  Features& own = *matrix.features();
  // An open-ended matrix can lack the last of these.
  const std::vector<int32_t> columns = match_columns(model.schema, model.features, matrix.schema(),
                                                     model.features, true, "the model", "dtrain");
  if (lacks_types(model, matrix, columns) && data.features.get() == &own) {
    Alignment same;
    for (const int32_t column : columns) same.sources.push_back({column});
    data.features =
        std::make_shared<Features>(aligned_rows(rows.backend, own.source(rows.backend), same));
  }
  if (own.only_bins()) {
    const Cuts& cuts = own.bins(rows.backend, matrix.schema(), nullptr, max_bin)->cuts();
    require_thresholds_between_bins(model, 0, model.round_starts.back(), matrix, true);
    max_bin = cuts.max_bin;  // for a copy in the model's order
  }
  const Schema& schema = data.features.get() == &own ? matrix.schema() : model.schema;
  auto bins = data.features->bins(rows.backend, schema, matrix.cut_weights(rows.backend), max_bin,
                                  rows.shards);
  require_same_cuts(rows.shards, bins->cuts());
  return bins;
}

}  // namespace isoboost
