// The values of the training parameters. The table in params/table.cpp declares each one's names,
// range and meaning.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "params/choices.h"

namespace isoboost {

using ParamList = std::vector<std::pair<std::string, std::string>>;

struct DeviceChoice {
  enum Kind { kWhereDataLives, kCpu, kCuda, kAuto } kind = kWhereDataLives;
  int ordinal = -1;         // -1: the GPU that holds the data, else the first
  std::vector<int> shards;  // the ordinal of each, if several are listed
  bool all_gpus = false;

  bool may_be_several() const { return all_gpus || !shards.empty(); }
  bool operator==(const DeviceChoice&) const = default;
};

// How XGBoost's files say that the number of pairs is the pair method's default.
constexpr int64_t kPairsByMethod = UINT32_MAX;

struct Params {
  DeviceChoice device;
  int32_t nthread = 0;
  bool fail_on_invalid_gpu_id = false;
  int32_t verbosity = 1;
  int64_t seed = 0;

  std::string objective = "reg:squarederror";
  std::vector<std::string> eval_metric;
  bool disable_default_eval_metric = false;
  MetricTies metric_ties = MetricTies::kExpected;
  std::optional<float> relevance_threshold;  // unset: labels are taken as they are
  bool skip_without_positives = false;
  std::vector<float> base_score;  // empty: estimated
  bool boost_from_average = true;
  int32_t num_class = 0;
  int32_t num_target = 1;  // 1: the columns of the labels

  float scale_pos_weight = 1;
  float huber_slope = 1;
  float tweedie_variance_power = 1.5f;
  std::vector<float> quantile_alpha;
  std::vector<float> expectile_alpha;
  AftDistribution aft_loss_distribution = AftDistribution::kNormal;
  float aft_loss_distribution_scale = 1;

  BoosterKind booster = BoosterKind::kTrees;
  ProcessType process_type = ProcessType::kDefault;
  std::vector<Updater> updaters;
  bool refresh_leaf = true;

  float eta = 0.3f;
  float gamma = 0;
  float lambda = 1;
  float alpha = 0;
  float min_child_weight = 1;
  std::optional<float> max_delta_step;  // unset or 0: no limit
  int32_t max_depth = 6;                // 0: unlimited
  int32_t max_leaves = 0;               // 0: unlimited
  GrowPolicy grow_policy = GrowPolicy::kDepthwise;
  int32_t num_parallel_tree = 1;
  std::optional<bool> refit_leaves;  // unset: only in a random forest
  MultiStrategy multi_strategy = MultiStrategy::kOneOutputPerTree;
  int32_t sketch_outputs = 0;
  float multi_projection_ratio = 1;
  std::string monotone_constraints = "()";
  std::string interaction_constraints;
  std::optional<int32_t> max_bin;
  std::optional<int64_t> max_cat_to_onehot;  // unset: single categories and supported groups
  int32_t max_cat_threshold = 64;
  int32_t max_cached_hist_node = 65536;

  float rate_drop = 0;
  float skip_drop = 0;
  bool one_drop = false;
  DropoutSampling sample_type = DropoutSampling::kUniform;
  DropoutNormalisation normalize_type = DropoutNormalisation::kTree;

  float subsample = 1;
  SamplingMethod sampling_method = SamplingMethod::kUniform;
  float colsample_bytree = 1;
  float colsample_bylevel = 1;
  float colsample_bynode = 1;

  PairMethod lambdarank_pair_method = PairMethod::kTopK;
  int64_t lambdarank_num_pair_per_sample = kPairsByMethod;
  bool lambdarank_normalization = true;
  bool lambdarank_score_normalization = true;
  bool lambdarank_unbiased = false;
  float lambdarank_bias_norm = 1;
  bool ndcg_exp_gain = true;

  FeatureSelector feature_selector = FeatureSelector::kCyclic;
  float tolerance = 0;
  int32_t top_k = 0;  // 0: every feature

  // What the user set, by main name and as spelt, in the order first set. Obsolete spellings are
  // kept as what they mean, so applying this to a fresh Params gives the same one without warnings.
  ParamList given;

  bool is_linear() const { return booster == BoosterKind::kLinear; }
  bool revises_trees() const { return process_type == ProcessType::kUpdate; }
  bool operator==(const Params&) const = default;
};

}  // namespace isoboost
