#include "objective/objective.h"

#include <algorithm>
#include <cfloat>

#include "base/error.h"
#include "base/text.h"
#include "math/special.h"
#include "objective/gradients.h"
#include "objective/intercepts.h"
#include "objective/ranking.h"

namespace isoboost {
namespace {

template <PairWeight kWeight>
void pair_gradients(const ScoredMatrix& rows, const Params& params, const RoundState& state,
                    Gradient* out) {
  ranking_gradients(kWeight, rows, params, state, out);
}

ObjectiveRecord empty_record(const Params& /*params*/) { return {}; }

ObjectiveRecord reweighted_record(const Params& params) {
  return {.group = "reg_loss_param",
          .params = {{"scale_pos_weight", format_float(params.scale_pos_weight)}}};
}

// The loss has no such parameter, but XGBoost before 3.5 needs the group to read the file.
ObjectiveRecord unweighted_record(const Params& /*params*/) { return reweighted_record({}); }

ObjectiveRecord multiclass_record(const Params& params) {
  return {.group = "softmax_multiclass_param", .params = {{"num_class", concat(params.num_class)}}};
}

ObjectiveRecord pseudo_huber_record(const Params& params) {
  return {.group = "pseudo_huber_param",
          .params = {{"huber_slope", format_float(params.huber_slope)}}};
}

ObjectiveRecord quantile_record(const Params& params) {
  return {.group = "quantile_loss_param",
          .params = {{"quantile_alpha", format_floats(params.quantile_alpha)}}};
}

ObjectiveRecord expectile_record(const Params& params) {
  return {.group = "expectile_loss_param",
          .params = {{"expectile_alpha", format_floats(params.expectile_alpha)}}};
}

// Only XGBoost before 3.5 needs this group.
ObjectiveRecord poisson_record(const Params& params) {
  return {.group = "poisson_regression_param",
          .params = {{"max_delta_step", format_float(params.max_delta_step.value_or(0))}}};
}

ObjectiveRecord tweedie_record(const Params& params) {
  return {.group = "tweedie_regression_param",
          .params = {{"tweedie_variance_power", format_float(params.tweedie_variance_power)}}};
}

ObjectiveRecord aft_record(const Params& params) {
  return {.group = "aft_loss_param",
          .params = {
              {"aft_loss_distribution", choice_name(params.aft_loss_distribution)},
              {"aft_loss_distribution_scale", format_float(params.aft_loss_distribution_scale)}}};
}

// To six digits, as XGBoost names it.
std::string power_argument(const Params& params) {
  return concat(std::min(std::round(params.tweedie_variance_power * 1e5), 2e5 - 1) / 1e5);
}

constexpr bool kScalesPositives = true;
constexpr LeafMethod kOneStep = {false}, kManySteps = {true};

// clang-format off
constexpr auto kObjectives = std::to_array<Objective>({
    {"reg:squarederror", Task::kRegression, "rmse",
     Link::kIdentity, LabelKind::kReal, Outputs::kTargets,
     mean_intercept, squared_gradients, kOneStep, unweighted_record},
    {"reg:squaredlogerror", Task::kRegression, "rmsle",
     Link::kIdentity, LabelKind::kAboveMinusOne, Outputs::kTargets,
     squared_log_intercept, squared_log_gradients, kManySteps, empty_record},
    {"reg:squaredlog1perror", Task::kRegression, "rmsle",
     Link::kExpm1, LabelKind::kAboveMinusOne, Outputs::kTargets,
     squared_log_intercept, squared_log1p_gradients, kOneStep, empty_record},
    {"reg:pseudohubererror", Task::kRegression, "mphe",
     Link::kIdentity, LabelKind::kReal, Outputs::kTargets,
     pseudo_huber_intercept, pseudo_huber_gradients, kManySteps, pseudo_huber_record},
    {"reg:absoluteerror", Task::kRegression, "mae",
     Link::kIdentity, LabelKind::kReal, Outputs::kTargets,
     absolute_intercept, absolute_gradients, kManySteps, empty_record},
    {"reg:quantileerror", Task::kRegression, "quantile",
     Link::kSorted, LabelKind::kShared, Outputs::kQuantiles,
     quantile_intercepts, quantile_gradients, kManySteps, quantile_record},
    {"reg:expectileerror", Task::kRegression, "expectile",
     Link::kCumulativeSoftplus, LabelKind::kShared, Outputs::kExpectiles,
     expectile_intercepts, expectile_gradients, kManySteps, expectile_record},
    {"reg:normal", Task::kRegression, "normal-nloglik",
     Link::kIdentity, LabelKind::kShared, Outputs::kMoments,
     normal_intercepts, normal_gradients, kManySteps, empty_record},
    {"reg:logistic", Task::kRegression, "rmse",
     Link::kSigmoid, LabelKind::kProbability, Outputs::kTargets,
     probability_intercept, logistic_gradients, {true, odds_counts},
     reweighted_record, nullptr, kScalesPositives},
    {"binary:logistic", Task::kBinary, "logloss",
     Link::kSigmoid, LabelKind::kProbability, Outputs::kTargets,
     probability_intercept, logistic_gradients, {true, odds_counts},
     reweighted_record, nullptr, kScalesPositives},
    {"binary:logitraw", Task::kBinary, "logloss",
     Link::kLogit, LabelKind::kProbability, Outputs::kTargets,
     raw_logit_intercept, logistic_gradients, {true, odds_counts},
     reweighted_record, nullptr, kScalesPositives},
    {"binary:hinge", Task::kBinary, "error",
     Link::kStep, LabelKind::kBinary, Outputs::kTargets,
     hinge_intercept, hinge_gradients, kOneStep, empty_record},
    {"count:poisson", Task::kRegression, "poisson-nloglik",
     Link::kExp, LabelKind::kNotNegative, Outputs::kTargets,
     mean_intercept, poisson_gradients, {true, poisson_counts}, poisson_record},
    {"reg:gamma", Task::kRegression, "gamma-deviance",
     Link::kExp, LabelKind::kPositive, Outputs::kTargets,
     mean_intercept, gamma_gradients, {true, gamma_counts}, unweighted_record},
    {"reg:tweedie", Task::kRegression, "tweedie-nloglik",
     Link::kExp, LabelKind::kNotNegative, Outputs::kTargets,
     mean_intercept, tweedie_gradients, {true, tweedie_counts}, tweedie_record, power_argument},
    {"survival:cox", Task::kSurvival, "cox-nloglik",
     Link::kExp, LabelKind::kReal, Outputs::kOne,
     cox_intercept, cox_gradients, kManySteps, empty_record},
    {"survival:aft", Task::kSurvival, "aft-nloglik",
     Link::kExp, LabelKind::kBounds, Outputs::kOne,
     aft_intercept, aft_gradients, kManySteps, aft_record},
    {"multi:softprob", Task::kMulticlass, "mlogloss",
     Link::kSoftmax, LabelKind::kClass, Outputs::kClasses,
     class_intercepts, softmax_gradients, {true, softmax_counts}, multiclass_record},
    {"multi:softmax", Task::kMulticlass, "mlogloss",
     Link::kArgmax, LabelKind::kClass, Outputs::kClasses,
     class_intercepts, softmax_gradients, {true, softmax_counts}, multiclass_record},
    {"rank:ndcg", Task::kRanking, "ndcg",
     Link::kIdentity, LabelKind::kReal, Outputs::kOne,
     zero_intercept, pair_gradients<PairWeight::kNdcg>, kOneStep, ranking_record, ranking_cutoff},
    {"rank:map", Task::kRanking, "map",
     Link::kIdentity, LabelKind::kReal, Outputs::kOne,
     zero_intercept, pair_gradients<PairWeight::kMap>, kOneStep, ranking_record, ranking_cutoff},
    {"rank:pairwise", Task::kRanking, "ndcg",
     Link::kIdentity, LabelKind::kReal, Outputs::kOne,
     zero_intercept, pair_gradients<PairWeight::kEqual>, kOneStep, ranking_record, ranking_cutoff},
});
// clang-format on

// Null unless the objective has an output for each alpha.
const std::vector<float>* alphas_of(const Objective& objective, const Params& params) {
  if (objective.outputs == Outputs::kQuantiles) return &params.quantile_alpha;
  return objective.outputs == Outputs::kExpectiles ? &params.expectile_alpha : nullptr;
}

void check_alphas(const Objective& objective, const std::vector<float>& alphas, int32_t outputs) {
  const std::string name = concat(objective.default_metric, "_alpha");
  if (alphas.empty()) {
    throw InvalidArgument(name, " is not set, but '", objective.name, "' needs it");
  }
  if (const auto odd = std::ranges::is_sorted_until(alphas); odd != alphas.end()) {
    throw InvalidArgument(name, " has ", *odd, " after ", odd[-1],
                          ", but it must be in rising order");
  }
  if (std::ssize(alphas) != outputs) {
    throw InvalidArgument(name, " has ", alphas.size(), " values, but the model has ", outputs,
                          " outputs");
  }
}

void check_base_score(const Objective& objective, float score) {
  if (objective.link == Link::kSigmoid && !(score > 0 && score < 1)) {
    throw InvalidArgument("base_score is ", score, ", but '", objective.name,
                          "' needs a probability above 0 and below 1");
  }
  if (objective.link == Link::kExp && !(score > 0)) {
    throw InvalidArgument("base_score is ", score, ", but '", objective.name,
                          "' needs a prediction above 0");
  }
  if (objective.link == Link::kExpm1 && !(score > -1)) {
    throw InvalidArgument("base_score is ", score, ", but '", objective.name,
                          "' needs a prediction above -1");
  }
}

std::string default_metric(const Objective& objective, const Params& params) {
  const std::string argument = objective.metric_argument ? objective.metric_argument(params) : "";
  return concat(objective.default_metric, argument.empty() ? "" : "@", argument);
}

// The inverse of next_expectile's step.
float margin_of_gap(float gap) {
  const double softplus = std::max(gap - kLeastExpectileGap, kLeastExpectileGap);
  return static_cast<float>(softplus + math::log(-math::expm1(-softplus)));
}

}  // namespace

const Objective& find_objective(std::string_view name) {
  const auto* found = std::ranges::find(kObjectives, name, &Objective::name);
  if (found == kObjectives.end()) {
    throw InvalidArgument("objective is ", in_quotes(name),
                          ", which is unknown; it must be one of ", list_names(kObjectives));
  }
  return *found;
}

std::vector<std::string> metrics_in_effect(const Params& params) {
  if (!params.eval_metric.empty() || params.disable_default_eval_metric) return params.eval_metric;
  return {default_metric(find_objective(params.objective), params)};
}

bool has_vector_leaves(const Params& params) {
  return params.multi_strategy == MultiStrategy::kMultiOutputTree || params.sketch_outputs > 0 ||
         params.multi_projection_ratio < 1;
}

bool refits_leaves(const Params& params, int32_t round) {
  return params.refit_leaves.value_or(round == 0 && params.num_parallel_tree > 1 &&
                                      params.eta == 1);
}

int32_t count_targets(const Objective& objective, const Params& params, int32_t label_columns) {
  if (params.num_class > 1) return 1;
  if (objective.outputs == Outputs::kMoments) return 2;
  if (const auto* alphas = alphas_of(objective, params)) {
    return std::max(static_cast<int32_t>(alphas->size()), 1);
  }
  return params.num_target > 1 ? params.num_target : label_columns;
}

void check_objective_params(const Objective& objective, const Params& params, int32_t outputs) {
  if (objective.outputs == Outputs::kClasses && params.num_class < 2) {
    throw InvalidArgument("num_class is ", params.num_class, ", but '", objective.name,
                          "' needs at least 2");
  }
  if (params.num_class > 1 && params.num_target > 1) {
    throw InvalidArgument("num_class is ", params.num_class, " and num_target is ",
                          params.num_target, ", but a model has several of only one of them");
  }
  if (const auto* alphas = alphas_of(objective, params)) check_alphas(objective, *alphas, outputs);
  if (objective.outputs == Outputs::kMoments && outputs != 2) {
    throw InvalidArgument("'", objective.name,
                          "' has 2 outputs, a mean and a log variance, but "
                          "the model has ",
                          outputs);
  }
  if (params.num_target > 1 && params.num_target != outputs) {
    throw InvalidArgument("num_target is ", params.num_target, ", but the model has ", outputs,
                          " outputs");
  }
  if (params.base_score.size() > 1 && std::ssize(params.base_score) != outputs) {
    throw InvalidArgument("base_score has ", params.base_score.size(),
                          " values, but it must have 1 or one for each of the ", outputs,
                          " outputs");
  }
  for (const float score : params.base_score) check_base_score(objective, score);
}

void check_classes(const Objective& objective, const Params& params) {
  if (params.num_class > 1 && objective.outputs != Outputs::kClasses) {
    throw InvalidArgument("num_class is ", params.num_class, ", but '", objective.name,
                          "' needs it unset; use 'multi:softprob' for classes");
  }
}

void check_training(const Objective& objective, const Params& params, const ScoredMatrix& rows) {
  check_classes(objective, params);
  if (objective.outputs == Outputs::kOne) require_one_output(rows, objective.name);
  require_labels(rows, objective.labels, objective.name);
}

std::vector<float> estimate_base_score(const Objective& objective, const ScoredMatrix& rows,
                                       const Params& params) {
  if (objective.outputs != Outputs::kTargets) return objective.estimate_base_score(rows, params);
  std::vector<float> scores(rows.scored.outputs);
  for (int32_t k = 0; k < rows.scored.outputs; ++k) {
    scores[k] = objective.estimate_base_score(rows.column(k), params)[0];
  }
  return scores;
}

void compute_gradients(const Objective& objective, const ScoredMatrix& rows, const Params& params,
                       const RoundState& state, Gradient* out) {
  check_training(objective, params, rows);
  for_each_target(objective, objective.gradients, rows, params, state, out);
}

void for_each_target(const Objective& objective, GradientFunction* derive, const ScoredMatrix& rows,
                     const Params& params, const RoundState& state, Gradient* out) {
  if (objective.outputs != Outputs::kTargets) return derive(rows, params, state, out);
  for (int32_t k = 0; k < rows.scored.outputs; ++k) {
    derive(rows.column(k), params, state, out + k * rows.scored.rows);
  }
}

std::vector<float> base_margins(const Objective& objective, const std::vector<float>& base_score) {
  std::vector<float> margins = base_score;
  for (size_t k = 0; k < margins.size(); ++k) {
    const float score = base_score[k];
    if (objective.link == Link::kSigmoid) {
      margins[k] = log_odds(clamp_share(score));
    } else if (objective.link == Link::kExpm1) {
      margins[k] = static_cast<float>(math::log1p(double{score}));
    } else if (objective.link == Link::kExp) {
      // The mean of labels that are all 0 must still give a finite margin.
      margins[k] = static_cast<float>(math::log(double{std::max(score, FLT_MIN)}));
    } else if (objective.link == Link::kCumulativeSoftplus && k > 0) {
      margins[k] = margin_of_gap(score - base_score[k - 1]);
    }
  }
  return margins;
}

}  // namespace isoboost
