#include "train/params.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>
#include <variant>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace isoboost {
namespace {

// ---- The columns of the table ----

struct Names {
  std::string_view main;
  std::string_view alias = {};
  bool alias_wins = true;  // when one list has both
};

constexpr double kUnbounded = std::numeric_limits<double>::infinity();
constexpr double kMaxInt32 = std::numeric_limits<int32_t>::max();

// A type and a closed range. Reals must be finite.
struct Rule {
  enum Type { kFlag, kInteger, kReal, kReals, kChoice, kText } type;
  double least = -kUnbounded;
  double most = kUnbounded;
  std::string_view choices = {};  // separated by '|'
};

constexpr Rule kFlag = {Rule::kFlag};
constexpr Rule kText = {Rule::kText};
constexpr Rule integer(double least, double most = kMaxInt32) {
  return {Rule::kInteger, least, most};
}
constexpr Rule real(double least, double most = kUnbounded) { return {Rule::kReal, least, most}; }
constexpr Rule reals(double least, double most = kUnbounded) { return {Rule::kReals, least, most}; }
constexpr Rule choice(std::string_view choices) { return {Rule::kChoice, 0, 0, choices}; }

using Value = std::variant<bool, int64_t, float, std::vector<float>, std::string>;

// What a valid value does.
struct Effect {
  void (*store)(Params&, const Value&) = nullptr;
  bool implemented = true;
  std::string_view neutral = {};  // if not implemented, the values that ask for nothing
  std::optional<std::string> (*show)(const Params&) = nullptr;
};

// Assigns a value of the kind that the field's type implies.
template <class Field>
void assign(Field& field, const Value& value) {
  if constexpr (std::is_integral_v<Field> && !std::is_same_v<Field, bool>) {
    field = static_cast<Field>(std::get<int64_t>(value));
  } else {
    field = std::get<Field>(value);
  }
}
template <class Field>
void assign(std::optional<Field>& field, const Value& value) {
  assign(field.emplace(), value);
}
void assign(DeviceChoice& field, const Value& value) {
  field = parse_device(std::get<std::string>(value));
}

template <auto kField>
void store(Params& params, const Value& value) {
  assign(params.*kField, value);
}

// Empty for a field that is unset, or of a type that only the text given describes.
template <class Field>
std::optional<std::string> field_text(const Field& field) {
  if constexpr (std::is_integral_v<Field>) return std::to_string(field);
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
constexpr Effect kSets = {.store = store<kField>, .show = show<kField>};
constexpr Effect kNoEffect = {};      // cannot change any result
constexpr Effect kHandledApart = {};  // by name, below the table
constexpr Effect only(std::string_view neutral) { return {nullptr, false, neutral}; }

struct Param {
  Names names;
  Rule rule;
  Effect effect;
  std::string_view meaning;
};

// An entry without a name starts a part of the reference page.
constexpr Param heading(std::string_view title) { return {{}, kText, kNoEffect, title}; }

// To implement a parameter, give it a field in Params and replace its only(...) with kSets.
// clang-format off
constexpr Param kParams[] = {
    heading("Where and how the work runs"),
    {{"device"}, kText, kSets<&Params::device>,
     "where to train and predict"},
    {{"gpu_id"}, integer(-1), kHandledApart,
     "the old way to choose a GPU, with -1 for none"},
    {{"fail_on_invalid_gpu_id"}, kFlag, kSets<&Params::fail_on_invalid_gpu_id>,
     "whether an unusable GPU is an error rather than a warning"},
    {{"nthread", "n_jobs", false}, integer(-kMaxInt32), kSets<&Params::nthread>,
     "the number of CPU threads, with 0 or less for all cores"},
    {{"max_cached_hist_node"}, integer(1), kSets<&Params::max_cached_hist_node>,
     "the most histograms kept at once"},
    {{"verbosity"}, integer(0, 3), kSets<&Params::verbosity>,
     "0 silences warnings"},
    {{"validate_parameters"}, kFlag, kHandledApart,
     "whether unknown parameters warn"},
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
    {{"metric_ties"}, choice("expected|input"), kSets<&Params::metric_ties>,
     "whether a ranking metric averages over the orders of tied scores or keeps the rows' order"},
    {{"base_score"}, reals(-kUnbounded), kSets<&Params::base_score>,
     "the prediction before any tree, for all outputs or for each"},
    {{"boost_from_average"}, kFlag, kSets<&Params::boost_from_average>,
     "whether an unset base_score is estimated from the labels"},
    {{"num_class"}, integer(0, kMaxModelOutputs), kSets<&Params::num_class>,
     "the number of classes of a multiclass objective"},
    {{"num_target"}, integer(1, kMaxModelOutputs), kSets<&Params::num_target>,
     "the number of label columns"},
    {{"multi_strategy"}, choice("one_output_per_tree|multi_output_tree"),
     kSets<&Params::multi_strategy>,
     "whether a leaf holds one output or all"},
    {{"sketch_outputs"}, integer(0, 65535), kSets<&Params::sketch_outputs>,
     "if not 0, vector leaves whose splits are searched on this many mixtures of the outputs"},

    heading("The method"),
    {{"booster"}, choice("gbtree|dart|gblinear"), only("gbtree|dart"),
     "the kind of model"},
    {{"tree_method"}, choice("auto|hist|approx|exact|gpu_hist"), kHandledApart,
     "how splits are searched; every choice runs as hist"},
    {{"updater"}, kText, only("grow_quantile_histmaker"),
     "the sequence of steps that build a tree"},
    {{"process_type"}, choice("default|update"), only("default"),
     "whether rounds add trees or revise existing ones"},
    {{"refresh_leaf"}, kFlag, only("1"),
     "whether revising a tree changes its leaves"},

    heading("Shrinkage"),
    {{"eta", "learning_rate"}, real(0), kSets<&Params::eta>,
     "the factor on each leaf's value"},
    {{"gamma", "min_split_loss"}, real(0), kSets<&Params::gamma>,
     "the least gain of a split"},
    {{"lambda", "reg_lambda"}, real(0), kSets<&Params::lambda>,
     "the L2 penalty on leaf values"},
    {{"alpha", "reg_alpha"}, real(0), kSets<&Params::alpha>,
     "the L1 penalty on leaf values"},
    {{"min_child_weight"}, real(0), kSets<&Params::min_child_weight>,
     "the least sum of hessians in a child"},
    {{"max_delta_step"}, real(0), kSets<&Params::max_delta_step>,
     "the largest leaf value before shrinkage, with 0 for no limit"},

    heading("The shape of trees"),
    {{"max_depth"}, integer(0), kSets<&Params::max_depth>,
     "the most splits from the root to a leaf, with 0 for no limit"},
    {{"max_leaves"}, integer(0), kSets<&Params::max_leaves>,
     "the most leaves of a tree, with 0 for no limit"},
    {{"grow_policy"}, choice("depthwise|lossguide"), kSets<&Params::grow_policy>,
     "whether the shallowest or the best node splits next"},
    {{"max_bin"}, integer(2, 65535), kSets<&Params::max_bin>,
     "the most bins of a feature; unset, those of a binned matrix or 256"},
    {{"num_parallel_tree"}, integer(1, 1 << 20), kSets<&Params::num_parallel_tree>,
     "the trees that a round adds for each output"},
    {{"max_cat_to_onehot"}, integer(1), kSets<&Params::max_cat_to_onehot>,
     "the category count below which a split sets one category against the rest"},
    {{"max_cat_threshold"}, integer(1), kSets<&Params::max_cat_threshold>,
     "the bound on the categories that a split sets apart"},
    {{"monotone_constraints"}, kText, kSets<&Params::monotone_constraints>,
     "for each feature, 1 if predictions may only rise with it and -1 if only fall"},
    {{"interaction_constraints"}, kText, kSets<&Params::interaction_constraints>,
     "the groups of features that may share a path"},

    heading("Sampling"),
    {{"seed", "random_state", false}, integer(-kUnbounded, kUnbounded), kSets<&Params::seed>,
     "the key of all random choices"},
    {{"seed_per_iteration"}, kFlag, kNoEffect,
     "whether XGBoost seeds each round afresh, as isoboost always does"},
    {{"subsample"}, real(0, 1), kSets<&Params::subsample>,
     "the share of rows that a tree sees"},
    {{"sampling_method"}, choice("uniform|gradient_based"), kSets<&Params::sampling_method>,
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
    {{"sample_type"}, choice("uniform|weighted"), kSets<&Params::sample_type>,
     "how dropped trees are drawn"},
    {{"normalize_type"}, choice("tree|forest"), kSets<&Params::normalize_type>,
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
    {{"aft_loss_distribution"}, choice("normal|logistic|extreme"),
     kSets<&Params::aft_loss_distribution>,
     "the distribution of the noise in log survival times"},
    {{"aft_loss_distribution_scale"}, real(0), kSets<&Params::aft_loss_distribution_scale>,
     "the scale of the noise in log survival times"},

    heading("Ranking"),
    {{"lambdarank_pair_method"}, choice("topk|mean"), kSets<&Params::lambdarank_pair_method>,
     "whether pairs come from the top of a query or are drawn at random"},
    {{"lambdarank_num_pair_per_sample"}, integer(1, kPairsByMethod),
     kSets<&Params::lambdarank_num_pair_per_sample>,
     "the depth of the top, or the pairs drawn for each row"},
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
    {{"feature_selector"}, choice("cyclic|shuffle|random|greedy|thrifty"), only("cyclic"),
     "the order in which a linear model updates its weights"},
    {{"tolerance"}, real(0), only("0"),
     "the change in weights at which a linear model stops"},
    {{"top_k"}, integer(0), only("0"),
     "the weights that a greedy linear update considers"},
};
// clang-format on

// ---- Values ----

std::vector<std::string_view> alternatives(std::string_view text) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find('|', start), text.size());
    parts.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

std::optional<Value> parse_value(const Rule& rule, std::string_view text) {
  const auto in_range = [&](double x) {
    return std::isfinite(x) && x >= rule.least && x <= rule.most;
  };
  switch (rule.type) {
    case Rule::kFlag:
      if (text == "1" || text == "true" || text == "True") return true;
      if (text == "0" || text == "false" || text == "False") return false;
      break;
    case Rule::kInteger:
      if (const auto n = parse_integer(text); n && in_range(static_cast<double>(*n))) return *n;
      break;
    case Rule::kReal:
      if (const auto x = parse_float(text); x && in_range(*x)) return *x;
      break;
    case Rule::kReals:
      if (const auto xs = parse_floats(text); xs && std::ranges::all_of(*xs, in_range)) {
        if (!xs->empty()) return *xs;
      }
      break;
    case Rule::kChoice:
      if (std::ranges::count(alternatives(rule.choices), text) > 0) return std::string(text);
      break;
    case Rule::kText:
      if (is_utf8(text)) return std::string(text);
      break;
  }
  return std::nullopt;
}

std::string describe(const Rule& rule) {
  std::string range;
  if (rule.least > -kUnbounded) {
    const auto bound = [&](double x) {
      return rule.type == Rule::kInteger ? concat(static_cast<int64_t>(x)) : concat(x);
    };
    range = rule.most < kUnbounded ? " from " + bound(rule.least) + " to " + bound(rule.most)
                                   : " of at least " + bound(rule.least);
  }
  switch (rule.type) {
    case Rule::kFlag:
      return "0, 1, true or false";
    case Rule::kInteger:
      return range.empty() ? "a 64-bit integer" : "an integer" + range;
    case Rule::kReal:
      return "a finite number" + range;
    case Rule::kReals:
      return "a finite number" + range + ", or a list of such";
    case Rule::kText:
      return "UTF-8 text";
    case Rule::kChoice:
      break;
  }
  std::string list;
  for (const std::string_view name : alternatives(rule.choices)) {
    list += (list.empty() ? "one of " : ", ") + in_quotes(name);
  }
  return list;
}

bool is_neutral(const Param& param, const Value& value) {
  return std::ranges::any_of(alternatives(param.effect.neutral), [&](std::string_view text) {
    return parse_value(param.rule, text) == value;
  });
}

Value checked_value(const Param& param, std::string_view name, std::string_view text) {
  if (auto value = parse_value(param.rule, text)) return std::move(*value);
  throw InvalidArgument("Parameter '", name, "' is ", in_quotes(text), ", but must be ",
                        describe(param.rule), ". It sets ", param.meaning, ".");
}

void check_implemented(const Param& param, std::string_view text, const Value& value) {
  if (param.effect.implemented || is_neutral(param, value)) return;
  const auto neutral = alternatives(param.effect.neutral);
  throw NotImplemented("Parameter '", param.names.main, "' is ", in_quotes(text),
                       ", which is not implemented",
                       neutral.empty() ? "" : "; only " + in_quotes(neutral.front()) + " is", ".");
}

// ---- Names ----

const Param* find_param(std::string_view name) {
  if (name.empty()) return nullptr;
  for (const Param& param : kParams) {
    if (name == param.names.main || name == param.names.alias) return &param;
  }
  return nullptr;
}

// The last value that the list has under exactly this name.
const std::string* find_value(const ParamList& list, std::string_view name) {
  for (auto entry = list.rbegin(); entry != list.rend(); ++entry) {
    if (entry->first == name) return &entry->second;
  }
  return nullptr;
}

bool loses_to_other_name(const Names& names, std::string_view name, const ParamList& list) {
  const std::string_view winner = names.alias_wins ? names.alias : names.main;
  return !winner.empty() && name != winner && find_value(list, winner) != nullptr;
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

void warn_unknown(std::string_view name) {
  std::string advice;
  size_t best = std::max<size_t>(name.size() / 3, 2) + 1;  // a name further off is no typo
  for (const Param& param : kParams) {
    for (const std::string_view known : {param.names.main, param.names.alias}) {
      if (const size_t distance = edit_distance(name, known); !known.empty() && distance < best) {
        best = distance;
        advice = concat(" Did you mean '", known, "'?");
      }
    }
  }
  warn(concat("Parameter ", in_quotes(name), " is unknown and is not used.", advice));
}

// ---- Applying a list ----

// Replaces the entries of that name in `given`, keeping the place of the first.
void record(ParamList& given, std::string_view name, const std::vector<std::string>& texts) {
  const auto named = [&](const auto& entry) { return entry.first == name; };
  auto place = std::ranges::find_if(given, named) - given.begin();
  std::erase_if(given, named);
  for (const std::string& text : texts) given.emplace(given.begin() + place++, name, text);
}

void set_device(Params& params, const std::string& text) {
  params.device = parse_device(text);
  record(params.given, "device", {text});
}

// Turns gpu_id, reg:linear and the other tree methods into what they mean, and records them so:
// `given` then replays in any order. A `device` in the same list wins.
void apply_old_spellings(Params& params, const ParamList& list) {
  const bool names_device = find_value(list, "device") != nullptr;
  if (const std::string* text = find_value(list, "gpu_id")) {
    const int64_t ordinal = parse_integer(*text).value_or(-1);
    const std::string device = ordinal < 0 ? "cpu" : concat("cuda:", ordinal);
    warn(concat("gpu_id is obsolete; use device='", device, "'."));
    if (!names_device) set_device(params, device);
  }
  if (const std::string* booster = find_value(list, "booster"); booster && *booster == "dart") {
    warn("booster='dart' is deprecated; rate_drop, skip_drop and one_drop work without it.");
  }
  if (params.objective == "reg:linear") {
    warn("objective='reg:linear' is deprecated; use 'reg:squarederror'.");
    params.objective = "reg:squarederror";
    record(params.given, "objective", {params.objective});
  }
  const std::string* method = find_value(list, "tree_method");
  if (!method || *method == "auto" || *method == "hist") return;
  if (*method == "gpu_hist") {
    warn("tree_method='gpu_hist' is obsolete; use tree_method='hist' with device='cuda'.");
    if (!names_device && params.device.kind != DeviceChoice::kCuda) set_device(params, "cuda");
  } else {
    warn(concat("tree_method='", *method, "' runs as 'hist'. Raise max_bin for finer splits."));
  }
  record(params.given, "tree_method", {"hist"});
}

constexpr size_t kMostShards = 256;

// Empty unless the text is whole numbers with commas between them.
std::vector<int> parse_ordinals(const std::string& text) {
  if (text.find_first_not_of("0123456789,") != std::string::npos) return {};
  std::vector<int> ordinals;
  for (size_t begin = 0; begin <= text.size();) {
    const size_t end = std::min(text.find(',', begin), text.size());
    const auto ordinal = parse_integer(text.substr(begin, end - begin));
    if (!ordinal || !std::in_range<int>(*ordinal) || ordinals.size() == kMostShards) return {};
    ordinals.push_back(static_cast<int>(*ordinal));
    begin = end + 1;
  }
  return ordinals;
}

}  // namespace

std::vector<std::string_view> param_names() {
  std::vector<std::string_view> names;
  for (const Param& param : kParams) {
    if (!param.names.main.empty()) names.push_back(param.names.main);
  }
  return names;
}

std::string param_reference() {
  const auto code = [](std::string_view text) {
    return text.empty() ? "" : concat("`", text, "`");
  };
  std::string page;
  for (const Param& param : kParams) {
    const auto& [name, alias, alias_wins] = param.names;
    if (name.empty()) {
      page += concat("\n## ", param.meaning,
                     "\n\n| Name | Default | Values | Sets |\n|---|---|---|---|\n");
      continue;
    }
    std::string usual = param_text({}, name).value_or("");
    if (const auto x = parse_float(usual); x && param.rule.type == Rule::kReal) {
      usual = concat(std::round(*x * 1e6) / 1e6);
    }
    std::string values = describe(param.rule);
    if (!param.effect.implemented) {
      values = "only";
      for (const auto text : alternatives(param.effect.neutral)) {
        values += concat(values == "only" ? " " : " or ", in_quotes(text));
      }
    }
    page += concat("| ", code(name), alias.empty() ? "" : ", ", code(alias), " | ", code(usual),
                   " | ", values, " | ", param.meaning, " |\n");
  }
  return page;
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
    return param->rule.type == Rule::kFlag ? field_text(parse_value(kFlag, *text) == Value(true))
                                           : *text;
  }
  if (param->rule.type == Rule::kText || param->rule.type == Rule::kReals) return std::nullopt;
  const auto neutral = alternatives(param->effect.neutral);
  return neutral.empty() ? std::nullopt : std::optional(std::string(neutral.front()));
}

DeviceChoice parse_device(const std::string& text) {
  if (text == "cpu") return {DeviceChoice::kCpu};
  if (text == "auto") return {DeviceChoice::kAuto};
  if (text == "cuda" || text == "gpu") return {DeviceChoice::kCuda};
  const std::string list = text.substr(text.find(':') + 1);
  const std::vector<int> ordinals = parse_ordinals(list);
  if (text.starts_with("cuda:") || text.starts_with("gpu:")) {
    if (list == "all") return {.kind = DeviceChoice::kCuda, .all_cards = true};
    if (ordinals.size() == 1) return {DeviceChoice::kCuda, ordinals[0]};
    if (ordinals.size() > 1) return {DeviceChoice::kCuda, ordinals[0], ordinals};
  }
  if (text.starts_with("cpu:") && ordinals.size() > 1 && std::ranges::max(ordinals) == 0) {
    return {.kind = DeviceChoice::kCpu, .shards = ordinals};
  }
  throw InvalidArgument("Parameter 'device' is ", in_quotes(text),
                        ", but must be 'cpu', 'auto', 'cuda', 'cuda:N' for GPU number N, "
                        "'cuda:all', or a list of up to ",
                        kMostShards, " shards such as 'cuda:0,1' or 'cpu:0,0'.");
}

Params with_params(Params params, const ParamList& list) {
  std::vector<std::string> metrics = params.eval_metric;
  std::vector<std::string_view> unknown;
  for (const auto& [name, text] : list) {
    const Param* param = find_param(name);
    if (!param) {
      unknown.emplace_back(name);
      continue;
    }
    const Value value = checked_value(*param, name, text);
    if (name == "gpu_id" || loses_to_other_name(param->names, name, list)) continue;
    check_implemented(*param, text, value);
    if (param->effect.store) param->effect.store(params, value);
    if (name == "eval_metric") {
      if (std::ranges::count(metrics, text) == 0) metrics.push_back(text);
      params.eval_metric = metrics;
      record(params.given, name, metrics);
    } else {
      record(params.given, param->names.main, {text});
    }
  }

  // Nothing fails from here on, so a refused list leaves no warning behind.
  apply_old_spellings(params, list);
  if (params.num_class > 1 && !find_value(params.given, "objective")) {  // as in XGBoost
    params.objective = "multi:softmax";
    record(params.given, "objective", {params.objective});
  }
  const std::string* validate = find_value(params.given, "validate_parameters");
  if (!validate || parse_value(kFlag, *validate) == Value(true)) {
    std::ranges::for_each(unknown, warn_unknown);
  }
  return params;
}

}  // namespace isoboost
