#include "train/objective.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "train/ranking.h"

namespace isoboost {
namespace {

// XGBoost keeps probabilities this far from 0 and 1 when it makes intercepts of them.
constexpr float kLeastShare = 1e-6f;

float clamp_share(float share) { return std::clamp(share, kLeastShare, 1 - kLeastShare); }

double positive_total_weight(const ScoredMatrix& rows) {
  const double weight = total_weight(rows);
  if (weight == 0) throw InvalidArgument("weight is 0 in every row, but training needs some");
  return weight;
}

double mean_label(const ScoredMatrix& rows, const Params& params) {
  const double extra = params.scale_pos_weight == 1
                           ? 0
                           : (params.scale_pos_weight - 1.0) *
                                 weighted_sum(rows, Term::kIsClass, Link::kIdentity, 1);
  const double weight = positive_total_weight(rows) + extra;
  return weight > 0 ? (weighted_sum(rows, Term::kLabel) + extra) / weight : 0;
}

std::vector<float> mean_intercept(const ScoredMatrix& rows, const Params& params) {
  return {static_cast<float>(mean_label(rows, params))};
}

std::vector<float> probability_intercept(const ScoredMatrix& rows, const Params& params) {
  const double mean = mean_label(rows, params);
  if (params.scale_pos_weight == 1) return {clamp_share(static_cast<float>(mean))};
  // With reweighted classes XGBoost takes one Newton step from a margin of 0.
  return {math::sigmoid(static_cast<float>(4 * mean - 2))};
}

std::vector<float> class_intercepts(const ScoredMatrix& rows, const Params& /*params*/) {
  const double weight = positive_total_weight(rows);
  std::vector<double> logs;
  double mean = 0;
  for (int32_t k = 0; k < rows.scored.outputs; ++k) {
    const double share =
        weighted_sum(rows, Term::kIsClass, Link::kIdentity, static_cast<float>(k)) / weight;
    mean += logs.emplace_back(math::log(share + kLeastShare)) / rows.scored.outputs;
  }
  std::vector<float> margins(logs.size());
  std::ranges::transform(logs, margins.begin(),
                         [&](double log) { return static_cast<float>(log - mean); });
  return margins;
}

// Only differences between scores matter.
std::vector<float> zero_intercept(const ScoredMatrix& /*rows*/, const Params& /*params*/) {
  return {0};
}

template <PairWeight kWeight>
void pair_gradients(const ScoredMatrix& rows, const Params& params, const RoundState& state,
                    Gradient* out) {
  ranking_gradients(kWeight, rows, params, state, out);
}

template <Loss kLoss>
void row_gradients(const ScoredMatrix& rows, const Params& params, const RoundState& /*state*/,
                   Gradient* out) {
  rows.backend.compute_gradients(kLoss, rows.scored,
                                 kLoss == Loss::kSoftmax ? 1 : params.scale_pos_weight, out);
}

ObjectiveRecord regression_record(const Params& params) {
  std::string text;
  append_float(text, params.scale_pos_weight);
  return {.group = "reg_loss_param", .params = {{"scale_pos_weight", text}}};
}

ObjectiveRecord multiclass_record(const Params& params) {
  return {.group = "softmax_multiclass_param", .params = {{"num_class", concat(params.num_class)}}};
}

constexpr auto kObjectives = std::to_array<Objective>({
    {"reg:squarederror", Link::kIdentity, LabelKind::kReal, "rmse", mean_intercept,
     row_gradients<Loss::kSquared>, regression_record},
    {"binary:logistic", Link::kSigmoid, LabelKind::kProbability, "logloss", probability_intercept,
     row_gradients<Loss::kLogistic>, regression_record},
    {"multi:softprob", Link::kSoftmax, LabelKind::kClass, "mlogloss", class_intercepts,
     row_gradients<Loss::kSoftmax>, multiclass_record},
    {"multi:softmax", Link::kArgmax, LabelKind::kClass, "mlogloss", class_intercepts,
     row_gradients<Loss::kSoftmax>, multiclass_record},
    {"rank:ndcg", Link::kIdentity, LabelKind::kReal, "ndcg", zero_intercept,
     pair_gradients<PairWeight::kNdcg>, ranking_record, ranking_depth},
    {"rank:map", Link::kIdentity, LabelKind::kReal, "map", zero_intercept,
     pair_gradients<PairWeight::kMap>, ranking_record, ranking_depth},
    {"rank:pairwise", Link::kIdentity, LabelKind::kReal, "ndcg", zero_intercept,
     pair_gradients<PairWeight::kEqual>, ranking_record, ranking_depth},
});

}  // namespace

const Objective& find_objective(std::string_view name) {
  const auto* found = std::ranges::find(kObjectives, name, &Objective::name);
  if (found == kObjectives.end()) {
    throw InvalidArgument("objective is '", name,
                          "', which is unknown or not implemented; it must be one of ",
                          list_names(kObjectives));
  }
  return *found;
}

std::string default_metric(const Objective& objective, const Params& params) {
  if (!objective.metric_depth) return std::string(objective.default_metric);
  return concat(objective.default_metric, "@", objective.metric_depth(params));
}

void check_objective_params(const Objective& objective, const Params& params) {
  const bool multiclass = objective.labels == LabelKind::kClass;
  if (multiclass != (params.num_class > 1)) {
    throw InvalidArgument("num_class is ", params.num_class, ", but '", objective.name, "' needs ",
                          multiclass ? "at least 2" : "it unset; use 'multi:softprob' for classes");
  }
  const size_t outputs = std::max(params.num_class, 1);
  if (params.base_score.size() > 1 && params.base_score.size() != outputs) {
    throw InvalidArgument("base_score has ", params.base_score.size(),
                          " values, but it must have 1 or one for each of the ", outputs,
                          " outputs");
  }
  for (const float score : params.base_score) {
    if (objective.link == Link::kSigmoid && !(score > 0 && score < 1)) {
      throw InvalidArgument("base_score is ", score, ", but '", objective.name,
                            "' needs a probability above 0 and below 1");
    }
  }
}

float base_margin(const Objective& objective, float base_score) {
  if (objective.link != Link::kSigmoid) return base_score;
  const double share = clamp_share(base_score);
  return static_cast<float>(math::log(share / (1 - share)));
}

}  // namespace isoboost
