#include "metric/table.h"

#include <array>

namespace isoboost {
namespace {

using namespace row_metrics;

constexpr Metric ranked_metric(std::string_view name, Task task, MakeFormula formula) {
  return {.name = name, .task = task, .better = Better::kHigher, .formula = formula};
}

// A metric of predicted classes. With a formula, it can also be of a ranking's first rows.
constexpr Metric decision_metric(std::string_view name,
                                 decltype(Metric::of_predictions) of_predictions,
                                 MakeFormula formula = nullptr) {
  return {.name = name,
          .task = Task::kBinary,
          .better = Better::kHigher,
          .labels = LabelKind::kProbability,
          .argument = "a threshold above 0 and below 1",
          .argument_rule = {0x1p-149f, 0x1.fffffep-1f},
          .of_predictions = of_predictions,
          .formula = formula};
}

// clang-format off
constexpr auto kMetrics = std::to_array<Metric>({
    {"rmse", Task::kRegression, Better::kLower, LabelKind::kReal, root_mean<Term::kSquaredError>},
    {"rmsle", Task::kRegression, Better::kLower, LabelKind::kAboveMinusOne,
     root_mean<Term::kSquaredLogError>},
    {"mae", Task::kRegression, Better::kLower, LabelKind::kReal, plain_mean<Term::kAbsoluteError>},
    {"mape", Task::kRegression, Better::kLower, LabelKind::kReal, plain_mean<Term::kRelativeError>},
    {"mphe", Task::kRegression, Better::kLower, LabelKind::kReal, pseudo_huber},
    {"quantile", Task::kRegression, Better::kLower, LabelKind::kShared, quantile},
    {"expectile", Task::kRegression, Better::kLower, LabelKind::kShared, expectile},
    {"logloss", Task::kBinary, Better::kLower, LabelKind::kProbability, plain_mean<Term::kLogLoss>},
    {"error", Task::kBinary, Better::kLower, LabelKind::kProbability, error_rate, "a number"},
    {"mlogloss", Task::kMulticlass, Better::kLower, LabelKind::kClass,
     class_mean<Term::kClassLogLoss>},
    {"merror", Task::kMulticlass, Better::kLower, LabelKind::kClass, class_mean<Term::kClassError>},
    {"poisson-nloglik", Task::kRegression, Better::kLower, LabelKind::kNotNegative,
     plain_mean<Term::kPoisson>},
    {"gamma-deviance", Task::kRegression, Better::kLower, LabelKind::kNotNegative,
     plain_mean<Term::kGammaDeviance>},
    {"gamma-nloglik", Task::kRegression, Better::kLower, LabelKind::kNotNegative,
     plain_mean<Term::kGamma>},
    {"tweedie-nloglik", Task::kRegression, Better::kLower, LabelKind::kNotNegative,
     tweedie, "a number from 1 to below 2", {1, 0x1.fffffep0f}},
    {"normal-nloglik", Task::kRegression, Better::kLower, LabelKind::kShared, normal},
    {"cox-nloglik", Task::kSurvival, Better::kLower, LabelKind::kReal, cox},
    {"aft-nloglik", Task::kSurvival, Better::kLower, LabelKind::kBounds,
     mean_over_bounds<Term::kAft>},
    {"interval-regression-accuracy", Task::kSurvival, Better::kHigher, LabelKind::kBounds,
     mean_over_bounds<Term::kInInterval>},
    {"ams", Task::kBinary, Better::kHigher, LabelKind::kProbability,
     ams, "a number from 0 to 1", {0, 1}},
    decision_metric("precision", prediction_metrics::precision, precision),
    decision_metric("recall", prediction_metrics::recall, recall),
    decision_metric("f1", prediction_metrics::f1),
    decision_metric("accuracy", prediction_metrics::accuracy),
    {.name = "brier", .task = Task::kBinary, .better = Better::kLower,
     .labels = LabelKind::kProbability, .of_predictions = prediction_metrics::brier},
    {.name = "r2", .task = Task::kRegression, .better = Better::kHigher,
     .of_predictions = prediction_metrics::r2},
    ranked_metric("auc", Task::kBinary, roc_area),
    ranked_metric("aucpr", Task::kBinary, pr_area),
    ranked_metric("ndcg", Task::kRanking, ndcg),
    ranked_metric("map", Task::kRanking, average_precision),
    ranked_metric("pre", Task::kRanking, precision),
    ranked_metric("mrr", Task::kRanking, reciprocal_rank),
});
// clang-format on

}  // namespace

std::span<const Metric> metric_table() { return kMetrics; }

}  // namespace isoboost
