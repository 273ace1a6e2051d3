#include "metric/arrays.h"

#include <algorithm>

#include "base/error.h"
#include "kernels/metric/wide_scores.h"
#include "metric/array_predictions.h"
#include "metric/array_rows.h"
#include "metric/metric.h"
#include "metric/table.h"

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

// Whether `auc` would compare grades that float32 may have merged. It needs only their order.
bool compares_wide_grades(const ArrayView& label, LabelledRows& rows, const Params& params) {
  const auto is_small_whole = [](RankedLabels& column) { return column.keep({-1024, 1024, true}); };
  return rows.queries.count() > 0 && !params.relevance_threshold && is_wide_type(label.type) &&
         !std::ranges::all_of(rows.columns, is_small_whole);
}

ArrayMetrics rank_arrays(Backend& backend, const ScoreArrays& arrays, LabelledRows& rows,
                         std::span<const RankedMetric> metrics, const Params& params,
                         bool per_query) {
  const int64_t count = rows.columns[0].queries().count, size = arrays.score.rows;
  if (metrics.empty()) return {.queries = count};
  const Queries& queries = rows.columns[0].grouping();
  const Buffer<float> scores = read_order(backend, arrays.score, params.nthread, queries);
  const Buffer<double> values(backend, per_query ? metrics.size() * count : 0);
  Scratch scratch(backend);
  const auto evaluate = [&](std::span<RankedLabels> labels, size_t first, size_t number) {
    return evaluate_ranked({labels, scores.data(), static_cast<int32_t>(arrays.score.columns)},
                           metrics.subspan(first, number), rank_settings(params), scratch,
                           per_query ? values.data() + first * count : nullptr);
  };
  const auto is_auc = [](const RankedMetric& metric) { return metric.formula == roc_area; };
  std::vector<double> means;
  if (std::ranges::any_of(metrics, is_auc) && compares_wide_grades(arrays.label, rows, params)) {
    const Buffer<float> order = read_order(backend, arrays.label, params.nthread, queries);
    std::vector<RankedLabels> grades;
    for (int64_t k = 0; k < arrays.label.columns; ++k) {
      grades.emplace_back(backend, size, order.data() + k * size, nullptr, queries);
    }
    for (size_t i = 0; i < metrics.size(); ++i) {
      means.push_back(evaluate(is_auc(metrics[i]) ? grades : rows.columns, i, 1)[0]);
    }
  } else {
    means = evaluate(rows.columns, 0, metrics.size());
  }
  return {std::move(means), download(values), count};
}

}  // namespace

ArrayMetrics evaluate_arrays(Backend& backend, const ScoreArrays& arrays, const Params& params,
                             bool per_query) {
  const bool lists = arrays.group || arrays.qid || per_query;
  std::vector<MetricCall> calls;
  std::vector<RankedMetric> ranked;
  for (const std::string& name : params.eval_metric) {
    const MetricCall& call = calls.emplace_back(parse_model_free_metric(name));
    if (call.ranks(lists)) {
      ranked.push_back(call.ranked);
    } else if (per_query) {
      throw InvalidArgument("'", name, "' is of all rows, so it has no value for each query");
    }
  }
  if (calls.empty()) throw InvalidArgument("no metric is named, but at least one must be");
  check_shapes(arrays, per_query);

  LabelledRows rows = read_labelled(backend, arrays, params.nthread, params.eval_metric[0]);
  ArrayMetrics result = rank_arrays(backend, arrays, rows, ranked, params, per_query);
  for (int64_t i = 0; i < std::ssize(calls); ++i) {
    if (calls[i].ranks(lists)) continue;
    result.means.insert(result.means.begin() + i,
                        score_array(backend, arrays, rows, calls[i], params.nthread));
  }
  return result;
}

}  // namespace isoboost
