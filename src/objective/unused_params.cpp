#include "objective/unused_params.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "objective/objective.h"

namespace isoboost {
namespace {

struct LossParam {
  std::string_view name;
  std::string_view metric = {};  // the start of the names of the metrics that also read it
};

constexpr LossParam kLossParams[] = {{"scale_pos_weight"},
                                     {"huber_slope", "mphe"},
                                     {"tweedie_variance_power", "tweedie-nloglik"},
                                     {"quantile_alpha", "quantile"},
                                     {"expectile_alpha", "expectile"},
                                     {"aft_loss_distribution", "aft-nloglik"},
                                     {"aft_loss_distribution_scale", "aft-nloglik"},
                                     {"lambdarank_pair_method"},
                                     {"lambdarank_num_pair_per_sample"},
                                     {"lambdarank_normalization"},
                                     {"lambdarank_score_normalization"},
                                     {"lambdarank_unbiased"},
                                     {"lambdarank_bias_norm"},
                                     {"ndcg_exp_gain", "ndcg"}};

bool loss_reads(const Objective& objective, const Params& params, std::string_view name) {
  // Some records hold this one only so that XGBoost can read the file.
  if (name == "scale_pos_weight") return objective.uses_scale_pos_weight;
  return objective.record(params).params.contains(std::string(name));
}

constexpr std::string_view kLinearParams = "feature_selector|tolerance|top_k";
constexpr std::string_view kTreeParams =
    "colsample_bylevel|colsample_bynode|colsample_bytree|gamma|grow_policy|max_bin|"
    "max_cat_threshold|max_cat_to_onehot|max_delta_step|max_depth|max_leaves|min_child_weight|"
    "multi_projection_ratio|multi_strategy|num_parallel_tree|one_drop|rate_drop|refit_leaves|"
    "sampling_method|sketch_outputs|skip_drop|subsample";

void warn_of_other_boosters_params(const Params& params) {
  for (const auto name : split_at(params.is_linear() ? kTreeParams : kLinearParams, '|')) {
    if (param_text(params, name) == param_text({}, name)) continue;
    warn(concat("Parameter '", name, "' is not used by booster='", choice_name(params.booster),
                "'."));
  }
}

}  // namespace

void warn_of_unused_params(const Params& params, bool custom_gradients) {
  warn_of_other_boosters_params(params);
  const Objective& objective = find_objective(params.objective);
  const std::vector<std::string> metrics = metrics_in_effect(params);
  for (const LossParam& param : kLossParams) {
    if (param_text(params, param.name) == param_text({}, param.name)) continue;
    if (!custom_gradients && loss_reads(objective, params, param.name)) continue;
    // The alphas also set the number of outputs.
    if (param.name.ends_with("_alpha") && loss_reads(objective, params, param.name)) continue;
    const auto reads = [&](const std::string& metric) { return metric.starts_with(param.metric); };
    if (!param.metric.empty() && std::ranges::any_of(metrics, reads)) continue;
    warn(concat("Parameter '", param.name, "' is not used by ",
                custom_gradients ? "a custom objective" : concat("'", objective.name, "'"), ".",
                param.name == "scale_pos_weight" ? " Give the rows weights instead." : ""));
  }
}

}  // namespace isoboost
