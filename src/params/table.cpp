// The table of parameters.
#include "params/params.h"

#include <limits>
#include <type_traits>

#include "base/limits.h"
#include "base/text.h"
#include "params/table.h"

namespace isoboost {
namespace {

constexpr double kMaxInt32 = std::numeric_limits<int32_t>::max();

constexpr ParamRule kFlag = {ParamRule::kFlag};
constexpr ParamRule kLimit = {ParamRule::kLimit, 1};
constexpr ParamRule kText = {ParamRule::kText};
constexpr ParamRule integer(double least, double most = kMaxInt32) {
  return {ParamRule::kInteger, least, most};
}
constexpr ParamRule real(double least, double most = kUnbounded) {
  return {ParamRule::kReal, least, most};
}
constexpr ParamRule reals(double least, double most = kUnbounded) {
  return {ParamRule::kReals, least, most};
}
constexpr ParamRule choice(std::string_view choices) { return {ParamRule::kChoice, 0, 0, choices}; }

// An enum's names with '|' between them, as a rule holds its choices.
template <class Choice>
constexpr auto kJoinedNames = [] {
  std::array<char, 128> text = {};
  size_t size = 0;
  for (const auto& entry : kChoiceNames<Choice>) {
    if (size > 0) text[size++] = '|';
    for (const char letter : entry.name) text[size++] = letter;
  }
  return text;
}();
template <class Choice>
constexpr ParamRule choice() {
  return choice(kJoinedNames<Choice>.data());
}

// Assigns a value of the kind that the field's type implies.
template <class Field>
void assign(Field& field, const ParamValue& value) {
  if constexpr (std::is_integral_v<Field> && !std::is_same_v<Field, bool>) {
    field = static_cast<Field>(std::get<int64_t>(value));
  } else if constexpr (std::is_enum_v<Field>) {
    // The rule has accepted the name, so it is there.
    const std::string_view name = std::get<std::string>(value);
    field = std::ranges::find(kChoiceNames<Field>, name, &ChoiceName<Field>::name)->value;
  } else {
    field = std::get<Field>(value);
  }
}
template <class Field>
void assign(std::optional<Field>& field, const ParamValue& value) {
  assign(field.emplace(), value);
}
void assign(DeviceChoice& field, const ParamValue& value) {
  field = parse_device(std::get<std::string>(value));
}
void assign(std::vector<Updater>& field, const ParamValue& value) {
  field = parse_updaters(std::get<std::string>(value));
}

template <auto kField>
void store(Params& params, const ParamValue& value) {
  assign(params.*kField, value);
}

// Empty for a field that is unset, or of a type that only the text given describes.
template <class Field>
std::optional<std::string> field_text(const Field& field) {
  if constexpr (std::is_integral_v<Field>) return std::to_string(field);
  if constexpr (std::is_enum_v<Field>) return choice_name(field);
  if constexpr (std::is_same_v<Field, float>) return nine_digits(field);
  if constexpr (std::is_same_v<Field, std::string>) return field;
  return std::nullopt;
}
template <class Field>
std::optional<std::string> field_text(const std::optional<Field>& field) {
  return field ? field_text(*field) : std::nullopt;
}

template <auto kField>
std::optional<std::string> show(const Params& params) {
  return field_text(params.*kField);
}

template <auto kField>
constexpr ParamEffect kSets = {.store = store<kField>, .show = show<kField>};
constexpr ParamEffect kNoEffect = {};      // cannot change any result
constexpr ParamEffect kHandledApart = {};  // by name, in list.cpp

constexpr Param heading(std::string_view title) { return {{}, kText, kNoEffect, title}; }

// clang-format off
constexpr Param kParams[] = {
    heading("Where and how the work runs"),
    {{"device"}, kText, kSets<&Params::device>,
     "where to work: cpu, auto, cuda, cuda:N, cuda:0,1 or cuda:all; unset, where the data is"},
    {{"gpu_id"}, integer(-1), kHandledApart,
     "the old way to choose a GPU, with -1 for none"},
    {{"fail_on_invalid_gpu_id"}, kFlag, kSets<&Params::fail_on_invalid_gpu_id>,
     "whether an unusable GPU is an error rather than a warning"},
    {{"nthread", "n_jobs"}, integer(-kMaxInt32), kSets<&Params::nthread>,
     "the number of CPU threads, with 0 or less for all cores"},
    {{"max_cached_hist_node"}, kLimit, kSets<&Params::max_cached_hist_node>,
     "the most histograms kept at once"},
    {{"verbosity"}, integer(0, 3), kSets<&Params::verbosity>,
     "whether warnings are given; 0 silences them"},
    {{"validate_parameters"}, kFlag, kHandledApart,
     "whether unknown names are refused, rather than ignored"},
    {{"use_rmm"}, kFlag, kNoEffect,
     "whether XGBoost takes GPU memory from RMM"},
    {{"use_cuda_async_pool"}, kFlag, kNoEffect,
     "whether XGBoost takes GPU memory from a stream-ordered pool"},
    {{"sparse_threshold"}, real(0, 1), kNoEffect,
     "the density below which XGBoost stores a column sparsely"},
    {{"debug_synchronize"}, kFlag, kNoEffect,
     "whether XGBoost compares the trees of all workers"},

    heading("The task"),
    {{"objective"}, kText, kSets<&Params::objective>,
     "the loss to minimise"},
    {{"eval_metric"}, kText, kHandledApart,
     "a metric to report; it may repeat"},
    {{"disable_default_eval_metric"}, kFlag, kSets<&Params::disable_default_eval_metric>,
     "whether to leave out the objective's own metric"},
    {{"metric_ties"}, choice<MetricTies>(), kSets<&Params::metric_ties>,
     "whether a ranking metric averages over the orders of tied scores or keeps the rows' order"},
    {{"relevance_threshold"}, real(-kUnbounded), kSets<&Params::relevance_threshold>,
     "the least label that ranking metrics and areas count as positive; ndcg keeps its grades"},
    {{"skip_without_positives"}, kFlag, kSets<&Params::skip_without_positives>,
     "whether ranking metrics leave out the queries that have no positive row"},
    {{"base_score"}, reals(-kUnbounded), kSets<&Params::base_score>,
     "the prediction before any tree, for all outputs or for each"},
    {{"boost_from_average"}, kFlag, kSets<&Params::boost_from_average>,
     "whether an unset base_score is estimated from the labels"},
    {{"num_class"}, integer(0, kMaxModelOutputs), kSets<&Params::num_class>,
     "the number of classes of a multiclass objective"},
    {{"num_target"}, integer(1, kMaxModelOutputs), kSets<&Params::num_target>,
     "the number of label columns"},
    {{"multi_strategy"}, choice<MultiStrategy>(),
     kSets<&Params::multi_strategy>,
     "whether a leaf holds one output or all"},
    {{"sketch_outputs"}, integer(0, kMostSearchedOutputs), kSets<&Params::sketch_outputs>,
     "the mixtures of the outputs to search splits on; any but 0 gives vector leaves"},
    {{"multi_projection_ratio"}, real(0, 1), kSets<&Params::multi_projection_ratio>,
     "sketch_outputs as a share of the outputs; any but 1 gives vector leaves"},

    heading("The method"),
    {{"booster"}, choice<BoosterKind>(), kSets<&Params::booster>,
     "the kind of model"},
    {{"tree_method"}, choice("auto|hist|approx|exact|gpu_hist"), kHandledApart,
     "how splits are searched; every choice runs as hist"},
    {{"updater"}, kText, kSets<&Params::updaters>,
     "the steps that revise a tree: refresh, prune or both, with a comma between"},
    {{"process_type"}, choice<ProcessType>(), kSets<&Params::process_type>,
     "whether rounds add trees or revise existing ones"},
    {{"refresh_leaf"}, kFlag, kSets<&Params::refresh_leaf>,
     "whether refreshing a tree changes its leaves as well as its statistics"},

    heading("Shrinkage"),
    {{"eta", "learning_rate"}, real(0), kSets<&Params::eta>,
     "the factor on each leaf's value, or on a linear model's steps, where the default is 0.5"},
    {{"gamma", "min_split_loss"}, real(0), kSets<&Params::gamma>,
     "the least gain of a split"},
    {{"lambda", "reg_lambda"}, real(0), kSets<&Params::lambda>,
     "the L2 penalty on leaf values, or on a linear model's weights, where the default is 0"},
    {{"alpha", "reg_alpha"}, real(0), kSets<&Params::alpha>,
     "the L1 penalty on leaf values, or on a linear model's weights"},
    {{"min_child_weight"}, real(0), kSets<&Params::min_child_weight>,
     "the least sum of hessians in a child"},
    {{"max_delta_step"}, real(0), kSets<&Params::max_delta_step>,
     "the largest leaf value before shrinkage, with 0 for no limit"},

    heading("The shape of trees"),
    {{"max_depth"}, integer(0), kSets<&Params::max_depth>,
     "the most splits from the root to a leaf, with 0 for no limit"},
    {{"max_leaves"}, integer(0), kSets<&Params::max_leaves>,
     "the most leaves of a tree, with 0 for no limit"},
    {{"grow_policy"}, choice<GrowPolicy>(), kSets<&Params::grow_policy>,
     "whether the shallowest or the best node splits next"},
    {{"max_bin"}, integer(2, kLargestMaxBin), kSets<&Params::max_bin>,
     "the most bins of a feature; unset, those of a binned matrix or 256"},
    {{"num_parallel_tree"}, integer(1, 1 << 20), kSets<&Params::num_parallel_tree>,
     "the trees that a round adds for each output"},
    {{"refit_leaves"}, kFlag, kSets<&Params::refit_leaves>,
     "whether leaves minimise the loss rather than take one Newton step; unset, they do in a first "
     "round of several parallel trees with an eta of 1, which is a random forest"},
    {{"max_cat_to_onehot"}, integer(1, UINT32_MAX), kSets<&Params::max_cat_to_onehot>,
     "the category count below which splits take one category, and from which they take any group; "
     "unset, they take one category or a group of well-supported ones"},
    {{"max_cat_threshold"}, integer(1), kSets<&Params::max_cat_threshold>,
     "the bound on the categories that a split sets apart"},
    {{"monotone_constraints"}, kText, kSets<&Params::monotone_constraints>,
     "each feature's direction: 1 if predictions may only rise with it, -1 if only fall"},
    {{"interaction_constraints"}, kText, kSets<&Params::interaction_constraints>,
     "the groups of features that may share a path"},

    heading("Sampling"),
    {{"seed", "random_state"}, integer(-kUnbounded, kUnbounded), kSets<&Params::seed>,
     "the key of all random choices"},
    {{"seed_per_iteration"}, kFlag, kNoEffect,
     "whether XGBoost seeds each round afresh, as isoboost always does"},
    {{"subsample"}, real(0, 1), kSets<&Params::subsample>,
     "the share of rows that a tree sees"},
    {{"sampling_method"}, choice<SamplingMethod>(), kSets<&Params::sampling_method>,
     "how rows are drawn"},
    {{"colsample_bytree"}, real(0, 1), kSets<&Params::colsample_bytree>,
     "the share of features that a tree sees"},
    {{"colsample_bylevel"}, real(0, 1), kSets<&Params::colsample_bylevel>,
     "the share of its tree's features that a level sees"},
    {{"colsample_bynode"}, real(0, 1), kSets<&Params::colsample_bynode>,
     "the share of its level's features that a node sees"},

    heading("Dropout"),
    {{"rate_drop"}, real(0, 1), kSets<&Params::rate_drop>,
     "the share of trees dropped in a round"},
    {{"skip_drop"}, real(0, 1), kSets<&Params::skip_drop>,
     "the chance that a round drops nothing"},
    {{"one_drop"}, kFlag, kSets<&Params::one_drop>,
     "whether at least one tree is dropped"},
    {{"sample_type"}, choice<DropoutSampling>(), kSets<&Params::sample_type>,
     "how dropped trees are drawn"},
    {{"normalize_type"}, choice<DropoutNormalisation>(), kSets<&Params::normalize_type>,
     "whether a new tree weighs as much as one dropped tree or as all"},

    heading("Losses"),
    {{"scale_pos_weight"}, real(0), kSets<&Params::scale_pos_weight>,
     "the factor on the weights of positive rows"},
    {{"huber_slope"}, real(0), kSets<&Params::huber_slope>,
     "the residual at which the pseudo-Huber loss turns linear"},
    {{"tweedie_variance_power"}, real(1, 2), kSets<&Params::tweedie_variance_power>,
     "the power of the mean that the variance follows"},
    {{"quantile_alpha"}, reals(0, 1), kSets<&Params::quantile_alpha>,
     "the quantiles to predict"},
    {{"expectile_alpha"}, reals(0, 1), kSets<&Params::expectile_alpha>,
     "the expectiles to predict"},
    {{"aft_loss_distribution"}, choice<AftDistribution>(),
     kSets<&Params::aft_loss_distribution>,
     "the distribution of the noise in log survival times"},
    {{"aft_loss_distribution_scale"}, real(0), kSets<&Params::aft_loss_distribution_scale>,
     "the scale of the noise in log survival times"},

    heading("Ranking"),
    {{"lambdarank_pair_method"}, choice<PairMethod>(), kSets<&Params::lambdarank_pair_method>,
     "whether pairs come from the top of a query or are drawn at random"},
    {{"lambdarank_num_pair_per_sample"}, integer(1, kPairsByMethod),
     kSets<&Params::lambdarank_num_pair_per_sample>,
     "the depth of the top, or the pairs drawn for each row; the default stands for 32 or 1"},
    {{"lambdarank_normalization"}, kFlag, kSets<&Params::lambdarank_normalization>,
     "whether a query's gradients are damped by their total"},
    {{"lambdarank_score_normalization"}, kFlag, kSets<&Params::lambdarank_score_normalization>,
     "whether a pair's weight is divided by its difference in score"},
    {{"lambdarank_unbiased"}, kFlag, kSets<&Params::lambdarank_unbiased>,
     "whether position bias is estimated and removed"},
    {{"lambdarank_bias_norm"}, real(0), kSets<&Params::lambdarank_bias_norm>,
     "the regularisation of position biases"},
    {{"ndcg_exp_gain"}, kFlag, kSets<&Params::ndcg_exp_gain>,
     "whether NDCG's gain is 2^label - 1 rather than the label"},

    heading("Linear models"),
    {{"feature_selector"}, choice<FeatureSelector>(), kSets<&Params::feature_selector>,
     "the order in which a linear model updates its weights"},
    {{"tolerance"}, real(0), kSets<&Params::tolerance>,
     "the change in weights at which a linear model stops"},
    {{"top_k"}, integer(0), kSets<&Params::top_k>,
     "the weights that a greedy or thrifty round updates for each output, with 0 for all"},
};
// clang-format on

}  // namespace

std::span<const Param> param_table() { return kParams; }

const Param* find_param(std::string_view name) {
  if (name.empty()) return nullptr;
  for (const Param& param : kParams) {
    if (name == param.names.main || name == param.names.alias) return &param;
  }
  return nullptr;
}

const std::string* find_value(const ParamList& list, std::string_view name) {
  for (auto entry = list.rbegin(); entry != list.rend(); ++entry) {
    if (entry->first == name) return &entry->second;
  }
  return nullptr;
}

void erase_values(ParamList& list, std::string_view name) {
  std::erase_if(list, [&](const auto& entry) { return entry.first == name; });
}

std::vector<std::string_view> param_names() {
  std::vector<std::string_view> names;
  for (const Param& param : kParams) {
    if (!param.names.main.empty()) names.push_back(param.names.main);
  }
  return names;
}

std::optional<std::string_view> main_param_name(std::string_view name) {
  const Param* param = find_param(name);
  return param ? std::optional(param->names.main) : std::nullopt;
}

std::optional<std::string> param_text(const Params& params, std::string_view name) {
  const Param* param = find_param(name);
  if (!param) return std::nullopt;
  if (auto text = param->effect.show ? param->effect.show(params) : std::nullopt) return text;
  if (const std::string* text = find_value(params.given, param->names.main)) {
    return param->rule.type == ParamRule::kFlag ? field_text(is_true(*text)) : *text;
  }
  return std::nullopt;
}

}  // namespace isoboost
