#include "metric/metric.h"

#include "metric/table.h"

namespace isoboost {
namespace {

std::vector<double> rank_matrix(const ScoredMatrix& rows, Link link,
                                const std::vector<RankedMetric>& metrics, RankSettings settings,
                                std::vector<RankedLabels>& labels) {
  if (metrics.empty()) return {};
  const ScoredRows& scored = rows.scored;
  rows.matrix.require_labels({}, metrics[0].name, "finite labels");
  // A shard without rows has no labels to count.
  const auto columns = static_cast<int32_t>(
      labels.empty() ? rows.shards.all_reduce_max(rows.matrix.label_columns()) : labels.size());
  if (columns > 1) require_labels(rows, LabelKind::kReal, metrics[0].name);
  while (std::ssize(labels) < columns) {
    const float* column = scored.labels + std::ssize(labels) * scored.rows;
    labels.emplace_back(rows.backend, scored.rows, column, scored.weights, rows.matrix.queries(),
                        rows.shards, rows.row_numbers());
  }
  const bool softmax = link == Link::kSoftmax || link == Link::kArgmax;
  return evaluate_ranked({labels, scored.margins, scored.outputs, softmax}, metrics, settings,
                         rows.scratch);
}

}  // namespace

RankSettings rank_settings(const Params& params) {
  return {.exponential_gain = params.ndcg_exp_gain,
          .merge_ties = params.metric_ties != MetricTies::kInput};
}

std::vector<double> evaluate_metrics(const ScoredMatrix& rows, Link link,
                                     const std::vector<std::string>& names, const Params& params,
                                     LabelCache& labels) {
  std::vector<MetricCall> calls;
  std::vector<RankedMetric> ranked;
  for (const std::string& name : names) {
    const MetricCall& call = calls.emplace_back(parse_metric(name));
    if (call.metric.formula) ranked.push_back(call.ranked);
  }
  const std::vector<double> ranked_values =
      rank_matrix(rows, link, ranked, rank_settings(params), labels.columns);

  const Scratch::Frame frame(rows.scratch);
  row_metrics::Evaluation evaluation = {rows, link, params, labels};
  std::vector<double> values;
  auto next_ranked = ranked_values.begin();
  for (const MetricCall& call : calls) {
    if (call.metric.formula) {
      values.push_back(*next_ranked++);
    } else {
      require_labels(rows, call.metric.labels, names[values.size()]);
      values.push_back(call.metric.evaluate(evaluation, call.argument));
    }
  }
  return values;
}

}  // namespace isoboost
