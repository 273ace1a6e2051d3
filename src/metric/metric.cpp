#include "metric/metric.h"

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "base/text.h"
#include "metric/ams.h"
#include "objective/cox.h"
#include "objective/loss_params.h"

namespace isoboost {
namespace {

// What the metrics of one evaluation share.
struct Evaluation {
  const ScoredMatrix& rows;
  Link link;
  const Params& params;
  LabelCache& labels;
  std::optional<double> weight;
  const float* predictions = nullptr;  // output-major
};

using Argument = std::optional<float>;

// The rows with predictions in place of margins.
ScoredMatrix predicted(Evaluation& evaluation) {
  ScoredMatrix rows = evaluation.rows;
  const Link link = evaluation.link == Link::kArgmax ? Link::kSoftmax : evaluation.link;
  const int64_t size = rows.scored.rows, outputs = rows.scored.outputs;
  if (link == Link::kIdentity || link == Link::kLogit || size == 0) return rows;
  if (!evaluation.predictions) {
    auto* out = rows.scratch.take<float>(size * outputs);
    const Scratch::Frame frame(rows.scratch);
    auto* by_row = outputs > 1 ? rows.scratch.take<float>(size * outputs) : out;
    rows.backend.write_predictions(link, rows.scored, by_row);
    if (outputs > 1) {
      rows.backend.to_float(dense_array(by_row, ISO_FLOAT32, size, outputs, rows.backend.device()),
                            math::nan(), {out, 1, size});
    }
    evaluation.predictions = out;
  }
  rows.scored.margins = evaluation.predictions;
  return rows;
}

// The weighted mean of a sum over `columns` outputs.
double mean_of(Evaluation& evaluation, double sum, int32_t columns = 1) {
  if (!evaluation.weight) evaluation.weight = total_weight(evaluation.rows);
  if (*evaluation.weight == 0) {
    warn("a metric is NaN, because the matrix has no rows or all of its weights are 0");
    return math::nan();
  }
  return sum / *evaluation.weight / columns;
}

// Over all outputs. There is one parameter for all of them, or one for each.
double mean_term(Evaluation& evaluation, Term term, const std::vector<float>& parameters) {
  // The log loss of log odds is that of their probabilities.
  const bool sigmoid = evaluation.link == Link::kSigmoid
                           ? applies_link(term)
                           : evaluation.link == Link::kLogit && term == Term::kLogLoss;
  const ScoredMatrix rows = sigmoid ? evaluation.rows : predicted(evaluation);
  double sum = 0;
  for (int32_t k = 0; k < rows.scored.outputs; ++k) {
    sum += weighted_sum(rows.column(k), term, sigmoid ? Link::kSigmoid : Link::kIdentity,
                        parameters[parameters.size() > 1 ? k : 0]);
  }
  return mean_of(evaluation, sum, rows.scored.outputs);
}

template <Term kTerm>
double plain_mean(Evaluation& evaluation, Argument /*argument*/) {
  return mean_term(evaluation, kTerm, {0});
}

template <Term kTerm>
double root_mean(Evaluation& evaluation, Argument /*argument*/) {
  return std::sqrt(mean_term(evaluation, kTerm, {0}));
}

template <Term kTerm>
double class_mean(Evaluation& evaluation, Argument /*argument*/) {
  return mean_of(evaluation, weighted_sum(evaluation.rows, kTerm));
}

double error_rate(Evaluation& evaluation, Argument threshold) {
  return mean_term(evaluation, Term::kError, {threshold.value_or(0.5f)});
}

double pseudo_huber(Evaluation& evaluation, Argument /*argument*/) {
  return mean_term(evaluation, Term::kPseudoHuber, {huber_slope(evaluation.params)});
}

double tweedie(Evaluation& evaluation, Argument power) {
  return mean_term(evaluation, Term::kTweedie, {power ? *power : tweedie_power(evaluation.params)});
}

double mean_over_alphas(Evaluation& evaluation, Term term, const std::vector<float>& alphas,
                        std::string_view name) {
  const int32_t outputs = evaluation.rows.scored.outputs;
  if (std::ssize(alphas) != outputs) {
    throw InvalidArgument(name, "_alpha has ", alphas.size(), " values, but '", name,
                          "' needs one for each of the model's ", outputs, " outputs");
  }
  return mean_term(evaluation, term, alphas);
}

double quantile(Evaluation& evaluation, Argument /*argument*/) {
  return mean_over_alphas(evaluation, Term::kPinball, evaluation.params.quantile_alpha, "quantile");
}

double expectile(Evaluation& evaluation, Argument /*argument*/) {
  return mean_over_alphas(evaluation, Term::kExpectile, evaluation.params.expectile_alpha,
                          "expectile");
}

template <Term kTerm>
double mean_over_bounds(Evaluation& evaluation, Argument /*argument*/) {
  const RowTerms terms = {.term = kTerm,
                          .scored = with_bounds(evaluation.rows).scored,
                          .parameter = aft_scale(evaluation.params),
                          .distribution = evaluation.params.aft_loss_distribution};
  return mean_of(evaluation, weighted_sum(evaluation.rows, terms));
}

double normal(Evaluation& evaluation, Argument /*argument*/) {
  if (const int32_t outputs = evaluation.rows.scored.outputs; outputs != 2) {
    throw InvalidArgument(
        "'normal-nloglik' needs a mean and a log variance, as from 'reg:normal', "
        "but the model has ",
        outputs, outputs > 1 ? " outputs" : " output");
  }
  return mean_of(evaluation, weighted_sum(predicted(evaluation), Term::kNormal));
}

double cox(Evaluation& evaluation, Argument /*argument*/) {
  require_one_output(evaluation.rows, "cox-nloglik");
  return cox_loss(evaluation.rows, evaluation.labels.by_time);
}

double ams(Evaluation& evaluation, Argument share) {
  require_one_output(evaluation.rows, "ams");
  return median_significance(evaluation.rows, share.value_or(0));
}

// A metric is either a function of the rows or a formula over their ranking.
struct Metric {
  std::string_view name;

  LabelKind labels = LabelKind::kReal;
  double (*evaluate)(Evaluation&, Argument) = nullptr;
  std::string_view argument;  // the rule below in words; empty if it takes none
  ValueRule argument_rule;

  MakeFormula formula = nullptr;
  bool of_lists = false;  // it takes "@k" and a trailing minus
};

constexpr auto kMetrics = std::to_array<Metric>({
    {"rmse", LabelKind::kReal, root_mean<Term::kSquaredError>},
    {"rmsle", LabelKind::kAboveMinusOne, root_mean<Term::kSquaredLogError>},
    {"mae", LabelKind::kReal, plain_mean<Term::kAbsoluteError>},
    {"mape", LabelKind::kReal, plain_mean<Term::kRelativeError>},
    {"mphe", LabelKind::kReal, pseudo_huber},
    {"quantile", LabelKind::kShared, quantile},
    {"expectile", LabelKind::kShared, expectile},
    {"logloss", LabelKind::kProbability, plain_mean<Term::kLogLoss>},
    {"error", LabelKind::kProbability, error_rate, "a number"},
    {"mlogloss", LabelKind::kClass, class_mean<Term::kClassLogLoss>},
    {"merror", LabelKind::kClass, class_mean<Term::kClassError>},
    {"poisson-nloglik", LabelKind::kNotNegative, plain_mean<Term::kPoisson>},
    {"gamma-deviance", LabelKind::kNotNegative, plain_mean<Term::kGammaDeviance>},
    {"gamma-nloglik", LabelKind::kNotNegative, plain_mean<Term::kGamma>},
    {"tweedie-nloglik",
     LabelKind::kNotNegative,
     tweedie,
     "a number from 1 to below 2",
     {1, 0x1.fffffep0f}},
    {"normal-nloglik", LabelKind::kShared, normal},
    {"cox-nloglik", LabelKind::kReal, cox},
    {"aft-nloglik", LabelKind::kBounds, mean_over_bounds<Term::kAft>},
    {"interval-regression-accuracy", LabelKind::kBounds, mean_over_bounds<Term::kInInterval>},
    {"ams", LabelKind::kProbability, ams, "a number from 0 to 1", {0, 1}},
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
  Argument argument;
  RankedMetric ranked;
};

MetricCall parse_metric(std::string_view text) {
  const bool minus = text.ends_with('-');
  const std::string_view stem = text.substr(0, text.size() - (minus ? 1 : 0));
  const size_t at = stem.find('@');
  const auto* metric = std::ranges::find(kMetrics, stem.substr(0, at), &Metric::name);
  if (metric == kMetrics.end() || (minus && !metric->of_lists)) {
    throw InvalidArgument("eval_metric is ", in_quotes(text),
                          ", which is unknown; it must be one of ", list_names(kMetrics));
  }
  MetricCall call = {*metric, {}, {{.name = text, .minus = minus}, metric->formula}};
  if (at == std::string_view::npos) return call;
  const auto refusal = [&](const auto&... takes) {
    return InvalidArgument("eval_metric is ", in_quotes(text), ", but '", metric->name, "' takes ",
                           takes..., " after '@'");
  };
  if (metric->of_lists) {
    const std::optional<int64_t> k = parse_integer(stem.substr(at + 1));
    if (!k || *k < 1 || *k > INT32_MAX) throw refusal("a whole number from 1 to ", INT32_MAX);
    call.ranked.cutoff = static_cast<uint32_t>(*k);
  } else {
    if (metric->argument.empty()) throw refusal("nothing");
    call.argument = parse_float(stem.substr(at + 1));
    if (!call.argument || !metric->argument_rule.allows(*call.argument)) {
      throw refusal(metric->argument);
    }
  }
  return call;
}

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
  Evaluation evaluation = {rows, link, params, labels};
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
