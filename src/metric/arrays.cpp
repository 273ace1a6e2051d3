#include "metric/arrays.h"

#include "base/error.h"
#include "data/input.h"
#include "metric/metric.h"

namespace isoboost {
namespace {

void check_shapes(const ScoreArrays& arrays, bool per_query) {
  const ArrayView &label = arrays.label, &score = arrays.score;
  if (score.columns == 0) throw InvalidArgument("score has no columns");
  if (label.rows != score.rows || (label.columns != 1 && label.columns != score.columns)) {
    throw InvalidArgument("label has shape (", label.rows, ", ", label.columns,
                          ") and score has shape (", score.rows, ", ", score.columns,
                          "), but each row needs one label, or one for each of its scores");
  }
  if (arrays.group && arrays.qid) {
    throw InvalidArgument("group and qid are both set, but only one can define the queries");
  }
  const bool grouped = arrays.group || arrays.qid;
  if (const auto& weight = arrays.weight;
      weight && (weight->columns != 1 || (!grouped && weight->rows != score.rows))) {
    throw InvalidArgument("weight has shape (", weight->rows, ", ", weight->columns,
                          "), but it must have one entry for each ", grouped ? "query" : "row");
  }
  if (per_query && score.columns > 1) {
    throw InvalidArgument("score has ", score.columns,
                          " columns, but values for each query need it to have one");
  }
}

// A column-major copy on the back end.
Buffer<float> read_columns(Backend& backend, const ArrayView& array, int threads) {
  const auto home = open_backend(array.device, threads);
  Buffer<float> copy(*home, array.rows * array.columns);
  if (!copy.empty()) {
    home->follow_stream(array.stream);
    home->to_float(array, math::nan(), {copy.data(), 1, array.rows});
  }
  if (array.device == backend.device()) return copy;
  return copy_to(backend, copy);
}

Queries read_queries(const ScoreArrays& arrays) {
  if (arrays.group) return Queries::from_sizes(*arrays.group, arrays.score.rows);
  return arrays.qid ? Queries::from_ids(*arrays.qid, arrays.score.rows) : Queries();
}

}  // namespace

ArrayMetrics evaluate_arrays(Backend& backend, const ScoreArrays& arrays, const Params& params,
                             bool per_query) {
  std::vector<RankedMetric> metrics;
  for (const std::string& name : params.eval_metric) metrics.push_back(parse_ranked_metric(name));
  if (metrics.empty()) throw InvalidArgument("no metric is named, but at least one must be");
  check_shapes(arrays, per_query);

  const int64_t rows = arrays.score.rows;
  Queries queries = read_queries(arrays);
  Buffer<float> weights;
  if (arrays.weight) {
    weights = read_columns(backend, *arrays.weight, params.nthread);
    require_weight_values(weights, "weight", params.nthread);
    if (queries.count() > 0) {
      if (weights.empty()) throw InvalidArgument("weight is empty, but each query needs one");
      queries = queries.with_weights(download(weights));
    }
  }
  const Buffer<float> labels = read_columns(backend, arrays.label, params.nthread);
  const Buffer<float> scores = read_columns(backend, arrays.score, params.nthread);
  std::vector<RankedLabels> columns;
  for (int64_t column = 0; column < arrays.label.columns; ++column) {
    columns.emplace_back(backend, rows, labels.data() + column * rows, weights.data(), queries)
        .require({}, metrics[0].name, "finite labels");
  }

  const int64_t count = columns[0].queries().count;
  const Buffer<double> values(backend, per_query ? metrics.size() * count : 0);
  Scratch scratch(backend);
  std::vector<double> means =
      evaluate_ranked({columns, scores.data(), static_cast<int32_t>(arrays.score.columns)}, metrics,
                      rank_settings(params), scratch, values.data());
  return {std::move(means), download(values), count};
}

}  // namespace isoboost
