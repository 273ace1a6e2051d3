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

struct Metric {
  std::string_view name;
  LabelKind labels;
  double (*evaluate)(Evaluation&, float argument);
  std::optional<float> default_argument;  // empty if it takes none
};

constexpr auto kMetrics = std::to_array<Metric>({
    {"rmse", LabelKind::kReal, root_mean_square},
    {"mae", LabelKind::kReal, weighted_mean<Term::kAbsoluteError>},
    {"logloss", LabelKind::kProbability, weighted_mean<Term::kLogLoss>},
    {"error", LabelKind::kProbability, weighted_mean<Term::kError>, 0.5f},
    {"mlogloss", LabelKind::kClass, weighted_mean<Term::kClassLogLoss>},
    {"merror", LabelKind::kClass, weighted_mean<Term::kClassError>},
});

struct MetricCall {
  const Metric& metric;
  float argument;
};

MetricCall parse_metric(std::string_view text) {
  const size_t at = text.find('@');
  const auto* metric = std::ranges::find(kMetrics, text.substr(0, at), &Metric::name);
  if (metric == kMetrics.end()) {
    throw InvalidArgument("eval_metric is '", text,
                          "', which is unknown or not implemented; it must be one of ",
                          list_names(kMetrics));
  }
  if (at == std::string_view::npos) return {*metric, metric->default_argument.value_or(0)};
  const std::optional<float> argument = parse_float(text.substr(at + 1));
  if (!metric->default_argument || !argument || !std::isfinite(*argument)) {
    throw InvalidArgument("eval_metric is '", text, "', but '", metric->name, "' takes ",
                          metric->default_argument ? "a number" : "nothing", " after '@'");
  }
  return {*metric, *argument};
}

}  // namespace

void check_metric(std::string_view name) { parse_metric(name); }

std::vector<double> evaluate_metrics(const ScoredMatrix& rows, Link link,
                                     const std::vector<std::string>& names) {
  Evaluation evaluation = {rows, link};
  std::vector<double> values;
  for (const std::string& name : names) {
    const MetricCall call = parse_metric(name);
    require_labels(rows, call.metric.labels, name);
    values.push_back(call.metric.evaluate(evaluation, call.argument));
  }
  return values;
}

}  // namespace isoboost
