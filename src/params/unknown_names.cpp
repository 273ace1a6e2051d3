#include "params/unknown_names.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "params/table.h"

namespace isoboost {
namespace {

// XGBoost has retired these, or they concern its own workings, or what is printed or reported.
constexpr std::string_view kHarmless =
    "cache_opt|colmat_dtype|data_split_mode|default_direction|deterministic_histogram|dsplit|"
    "enable_categorical|enable_experimental_json_serialization|enable_feature_grouping|"
    "external_memory_concat_pages|extmem_concat_pages|extmem_single_page|gpu_batch_nrows|"
    "gpu_page_size|importance_type|lambda_bias|max_conflict_rate|max_row_perbatch|max_search_group|"
    "n_gpus|num_deleted|num_feature|num_nodes|num_output_group|num_pbuffer|num_roots|num_trees|"
    "opt_dense_col|parallel_option|predictor|reg_lambda_bias|rng_state|silent|"
    "single_precision_histogram|size_leaf_vector|sketch_eps|sketch_ratio|split_evaluator|"
    "updater_seq|use_label_encoder|verbose|verbose_eval";

// The estimators keep these to themselves, so only a misspelling of one arrives here.
constexpr std::string_view kOfEstimators =
    "callbacks|class_weight|early_stopping_rounds|enable_categorical|importance_type|n_estimators|"
    "validation_fraction";

struct Equivalent {
  std::string_view names;  // separated by '|'
  std::string_view ours;
};

// Mostly LightGBM's and CatBoost's names, and arguments that were taken for parameters.
constexpr Equivalent kEquivalents[] = {
    {"num_leaves|num_leaf|max_leaf|max_leaf_nodes", "'max_leaves' with grow_policy='lossguide'"},
    {"depth", "'max_depth'"},
    {"min_child_samples|min_data_in_leaf|min_data|min_data_per_leaf|min_samples_leaf",
     "'min_child_weight', which sums hessians rather than counting rows"},
    {"min_sum_hessian_in_leaf|min_sum_hessian|min_hessian", "'min_child_weight'"},
    {"min_gain_to_split|min_split_gain|min_impurity_decrease", "'gamma'"},
    {"lambda_l1|l1_regularization", "'alpha'"},
    {"lambda_l2|l2_leaf_reg|l2_regularization", "'lambda'"},
    {"shrinkage_rate", "'eta'"},
    {"max_tree_output|max_leaf_output", "'max_delta_step'"},
    {"bagging_fraction|sub_row|bagging", "'subsample'"},
    {"bagging_freq|subsample_freq", "'subsample', which draws afresh for each tree"},
    {"bootstrap_type|bagging_temperature|data_sample_strategy|top_rate|other_rate",
     "'subsample' and 'sampling_method'"},
    {"feature_fraction|sub_feature", "'colsample_bytree'"},
    {"rsm", "'colsample_bylevel'"},
    {"feature_fraction_bynode|max_features", "'colsample_bynode'"},
    {"border_count|max_bins", "'max_bin'"},
    {"one_hot_max_size", "'max_cat_to_onehot'"},
    {"boosting|boosting_type", "'rate_drop' for dropout, or 'num_parallel_tree' for a forest"},
    {"drop_rate", "'rate_drop'"},
    {"loss_function|loss|application", "'objective'"},
    {"metric|metrics", "'eval_metric'"},
    {"num_classes|classes_count", "'num_class'"},
    {"is_unbalance|class_weight|class_weights|auto_class_weights",
     "'scale_pos_weight', weights for the rows, or a classifier's class_weight"},
    {"random_seed|bagging_seed|feature_fraction_seed", "'seed'"},
    {"num_threads|num_thread|thread_count", "'nthread'"},
    {"device_type|task_type|devices|gpu_device_id", "'device'"},
    {"monotonic_cst", "'monotone_constraints'"},
    {"interaction_cst", "'interaction_constraints'"},
    {"label_gain", "'ndcg_exp_gain'"},
    {"num_pairsample|lambdarank_truncation_level", "'lambdarank_num_pair_per_sample'"},
    {"n_estimators|num_boost_round|num_round|num_rounds|nrounds|num_iterations|iterations|max_iter",
     "the argument num_boost_round of train, or an estimator's n_estimators"},
    {"early_stopping_rounds|early_stopping_round|early_stopping|od_wait|od_type|use_best_model",
     "the argument early_stopping_rounds of train or of an estimator"},
    {"maximize", "the argument maximize of train or of EarlyStopping"},
    {"categorical_feature|categorical_features|cat_features|feature_types",
     "categorical columns, or the argument feature_types of the matrix or estimator"},
    {"missing|zero_as_missing", "the argument missing of the matrix or estimator"},
    {"feature_weights", "the argument feature_weights of the matrix or estimator"},
};

bool is_listed(std::string_view names, std::string_view name) {
  return std::ranges::count(split_at(names, '|'), name) > 0;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter != b[j - 1])});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

}  // namespace

bool is_harmless(std::string_view name, std::string_view text) {
  return is_listed(kHarmless, name) || (name == "missing" && text == "nan");
}

std::string advice_on_unknown(std::string_view name) {
  for (const auto& [names, ours] : kEquivalents) {
    if (is_listed(names, name)) return concat("Use ", ours, ".");
  }
  std::string advice = "Remove it, or set validate_parameters=0 to ignore unknown names.";
  size_t best = std::max<size_t>(name.size() / 3, 2) + 1;  // a name further off is no typo
  const auto consider = [&](std::string_view known) {
    if (const size_t distance = edit_distance(name, known);
        !known.empty() && known != name && distance < best) {
      best = distance;
      advice = concat("Did you mean '", known, "'?");
    }
  };
  for (const Param& param : param_table()) {
    consider(param.names.main);
    consider(param.names.alias);
  }
  for (const std::string_view name_of_estimators : split_at(kOfEstimators, '|')) {
    consider(name_of_estimators);
  }
  return advice;
}

}  // namespace isoboost
