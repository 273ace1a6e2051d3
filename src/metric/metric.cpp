#include "metric/metric.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace isoboost {
namespace {

// What the metrics of one evaluation share.
struct Evaluation {
  const ScoredMatrix& rows;
  Link link;
  std::optional<double> weight;
};

template <Term kTerm>
double weighted_mean(Evaluation& evaluation, float argument) {
  if (!evaluation.weight) evaluation.weight = total_weight(evaluation.rows);
  if (*evaluation.weight == 0) {
    warn("a metric is NaN, because the matrix has no rows or all of its weights are 0");
    return math::nan();
  }
  return weighted_sum(evaluation.rows, kTerm, evaluation.link, argument) / *evaluation.weight;
}

double root_mean_square(Evaluation& evaluation, float argument) {
  return std::sqrt(weighted_mean<Term::kSquaredError>(evaluation, argument));
}

// A metric is either a mean over rows or a formula over their ranking.
struct Metric {
  std::string_view name;

  LabelKind labels = LabelKind::kReal;
  double (*evaluate)(Evaluation&, float argument) = nullptr;
  std::optional<float> default_argument;  // empty if it takes none

  MakeFormula formula = nullptr;
  bool of_lists = false;  // it takes "@k" and a trailing minus
};

constexpr auto kMetrics = std::to_array<Metric>({
    {"rmse", LabelKind::kReal, root_mean_square},
    {"mae", LabelKind::kReal, weighted_mean<Term::kAbsoluteError>},
    {"logloss", LabelKind::kProbability, weighted_mean<Term::kLogLoss>},
    {"error", LabelKind::kProbability, weighted_mean<Term::kError>, 0.5f},
    {"mlogloss", LabelKind::kClass, weighted_mean<Term::kClassLogLoss>},
    {"merror", LabelKind::kClass, weighted_mean<Term::kClassError>},
    {.name = "auc", .formula = roc_area},
    {.name = "aucpr", .formula = pr_area},
    {.name = "ndcg", .formula = ndcg, .of_lists = true},
    {.name = "map", .formula = average_precision, .of_lists = true},
    {.name = "pre", .formula = precision, .of_lists = true},
    {.name = "recall", .formula = recall, .of_lists = true},
    {.name = "mrr", .formula = reciprocal_rank, .of_lists = true},
});

struct MetricCall {
  const Metric& metric;
  float argument;
  RankedMetric ranked;
};

MetricCall parse_metric(std::string_view text) {
  const bool minus = text.ends_with('-');
  const std::string_view stem = text.substr(0, text.size() - (minus ? 1 : 0));
  const size_t at = stem.find('@');
  const auto* metric = std::ranges::find(kMetrics, stem.substr(0, at), &Metric::name);
  if (metric == kMetrics.end() || (minus && !metric->of_lists)) {
    throw InvalidArgument("eval_metric is '", text,
                          "', which is unknown or not implemented; it must be one of ",
                          list_names(kMetrics));
  }
  MetricCall call = {*metric,
                     metric->default_argument.value_or(0),
                     {.formula = metric->formula, .name = text, .minus = minus}};
  if (at == std::string_view::npos) return call;
  const auto refusal = [&](const auto&... takes) {
    return InvalidArgument("eval_metric is '", text, "', but '", metric->name, "' takes ", takes...,
                           " after '@'");
  };
  if (metric->of_lists) {
    const std::optional<int64_t> k = parse_integer(stem.substr(at + 1));
    if (!k || *k < 1 || *k > INT32_MAX) throw refusal("a whole number from 1 to ", INT32_MAX);
    call.ranked.cutoff = static_cast<uint32_t>(*k);
  } else {
    if (!metric->default_argument) throw refusal("nothing");
    const std::optional<float> argument = parse_float(stem.substr(at + 1));
    if (!argument || !std::isfinite(*argument)) throw refusal("a number");
    call.argument = *argument;
  }
  return call;
}

std::vector<double> rank_matrix(const ScoredMatrix& rows, Link link,
                                const std::vector<RankedMetric>& metrics, RankSettings settings,
                                std::optional<RankedLabels>& labels) {
  if (metrics.empty()) return {};
  if (rows.shards.shards() > 1) {
    throw NotImplemented("'", metrics[0].name, "' is not implemented for several shards");
  }
  const ScoredRows& scored = rows.scored;
  rows.matrix.require_labels({}, metrics[0].name, "finite labels");
  if (!labels)
    labels.emplace(rows.backend, scored.rows, scored.labels, scored.weights, rows.matrix.queries());
  const bool softmax = link == Link::kSoftmax || link == Link::kArgmax;
  return evaluate_ranked({{&*labels, 1}, scored.margins, scored.outputs, softmax}, metrics,
                         settings, rows.scratch);
}

}  // namespace

void check_metric(std::string_view name) { parse_metric(name); }

RankedMetric parse_ranked_metric(std::string_view name) {
  const RankedMetric metric = parse_metric(name).ranked;
  if (!metric.formula) {
    std::vector<Metric> ranked;
    std::ranges::copy_if(kMetrics, std::back_inserter(ranked),
                         [](const Metric& other) { return other.formula != nullptr; });
    throw InvalidArgument("'", name, "' needs a model; scores alone give ", list_names(ranked));
  }
  return metric;
}

RankSettings rank_settings(const Params& params) {
  return {.exponential_gain = params.ndcg_exp_gain, .merge_ties = params.metric_ties != "input"};
}

std::vector<double> evaluate_metrics(const ScoredMatrix& rows, Link link,
                                     const std::vector<std::string>& names, RankSettings settings,
                                     std::optional<RankedLabels>& labels) {
  std::vector<MetricCall> calls;
  std::vector<RankedMetric> ranked;
  for (const std::string& name : names) {
    const MetricCall& call = calls.emplace_back(parse_metric(name));
    if (call.metric.formula) ranked.push_back(call.ranked);
  }
  const std::vector<double> ranked_values = rank_matrix(rows, link, ranked, settings, labels);

  Evaluation evaluation = {rows, link};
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
