#include "booster/configuration.h"

#include <algorithm>
#include <initializer_list>
#include <set>

#include "base/text.h"
#include "metric/metric.h"
#include "model/file_parts.h"
#include "objective/objective.h"

namespace isoboost {
namespace {

constexpr std::string_view kUpdater = "grow_quantile_histmaker";
constexpr std::string_view kUnsetOneHotLimit = "4294967295";  // XGBoost's default

// The value that counts for each parameter, as text.
class Settings {
 public:
  Settings(const Params& params, const Model& model) : params_(params), model_(model) {}

  std::string operator[](std::string_view name) const {
    const std::string main(main_param_name(name).value_or(name));
    const auto& chosen = model_.objective.params;  // an objective may have defaults of its own
    if (const auto text = param_text(params_, main)) {
      // A limit that was given must not read as unset, and any above 65,535 means the same.
      if (main == "max_cat_to_onehot" && *text == kUnsetOneHotLimit) return concat(INT32_MAX);
      const bool list = main == "monotone_constraints" && text->starts_with('[');
      return list ? '(' + text->substr(1, text->size() - 2) + ')' : *text;
    }
    if (const auto entry = chosen.find(main); entry != chosen.end()) return entry->second;
    // XGBoost's shotgun, its default, takes only two of the selectors.
    if (main == "updater" && params_.is_linear()) return "coord_descent";
    const auto* entry = std::ranges::find(kUnset, main, &Entry::first);
    return entry == std::end(kUnset) ? "" : std::string(entry->second);
  }

  Json group(std::initializer_list<std::string_view> names) {
    Json::Object members;
    for (const std::string_view name : names) {
      members.emplace_back(name, (*this)[name]);
      shown_.emplace(name);
    }
    return members;
  }

  // Whatever has a value and is in no group so far.
  Json rest() const {
    Json::Object members;
    for (const std::string_view name : param_names()) {
      if (shown_.contains(name) || model_.objective.params.contains(std::string(name))) continue;
      if (const auto text = param_text(params_, name)) members.emplace_back(name, *text);
    }
    return members;
  }

 private:
  // For parameters that have no field, or whose field is empty until they are set.
  using Entry = std::pair<std::string_view, std::string_view>;
  static constexpr Entry kUnset[] = {{"debug_synchronize", "0"},
                                     {"device", "cpu"},
                                     {"max_bin", "256"},
                                     {"max_delta_step", "0"},
                                     {"max_cat_to_onehot", kUnsetOneHotLimit},
                                     {"seed_per_iteration", "0"},
                                     {"sparse_threshold", "0.2"},
                                     {"tree_method", "auto"},
                                     {"updater", kUpdater},
                                     {"validate_parameters", "1"}};

  const Params& params_;
  const Model& model_;
  // The model's shape and the metrics have places of their own.
  std::set<std::string_view> shown_ = {"base_score", "boost_from_average", "num_class",
                                       "num_target", "num_parallel_tree",  "eval_metric",
                                       "updater"};
};

Json write_linear_booster(Settings& settings) {
  // clang-format off
  return json_object(
      "gblinear_train_param", settings.group({"tolerance", "updater"}),
      "name", "gblinear",
      "updater", json_object(
          "coordinate_param", settings.group({"top_k"}),
          "linear_train_param", settings.group(
              {"alpha", "eta", "feature_selector", "lambda", "learning_rate", "reg_alpha",
               "reg_lambda"})));
  // clang-format on
}

Json write_booster(Settings& settings, const Model& model) {
  if (model.linear) return write_linear_booster(settings);
  Json training = settings.group({"process_type", "tree_method", "updater"});
  std::get<Json::Object>(training.value).emplace_back("updater_seq", std::string(kUpdater));
  // clang-format off
  return json_object(
      "dart_train_param", settings.group(
          {"normalize_type", "one_drop", "rate_drop", "sample_type", "skip_drop"}),
      "gbtree_model_param", json_object(
          "num_parallel_tree", settings["num_parallel_tree"],
          "num_trees", std::to_string(model.trees.size())),
      "gbtree_train_param", std::move(training),
      "name", "gbtree",
      "specified_updater", false,
      "tree_train_param", settings.group(
          {"alpha", "colsample_bylevel", "colsample_bynode", "colsample_bytree", "eta", "gamma",
           "grow_policy", "interaction_constraints", "lambda", "learning_rate", "max_bin",
           "max_cat_threshold", "max_cat_to_onehot", "max_delta_step", "max_depth", "max_leaves",
           "min_child_weight", "min_split_loss", "monotone_constraints", "multi_projection_ratio",
           "refresh_leaf", "reg_alpha", "reg_lambda", "sampling_method", "sparse_threshold",
           "subsample"}),
      "updater", Json::Array{json_object(
          "hist_train_param", settings.group({"debug_synchronize", "max_cached_hist_node"}),
          "name", std::string(kUpdater))});
  // clang-format on
}

// The model's shape appears here too, with an empty base_score where that is estimated.
Json write_training(Settings& settings, const Model& model) {
  Json training =
      settings.group({"booster", "disable_default_eval_metric", "multi_strategy", "objective"});
  const Json shape = write_shape(model);
  for (const auto& [name, value] : std::get<Json::Object>(shape.value)) {
    if (name == "num_feature") continue;
    const bool estimated = name == "base_score" && model.boost_from_average;
    std::get<Json::Object>(training.value)
        .emplace_back(name, estimated ? Json(std::string("[]")) : value);
  }
  return training;
}

// Releases nest the groups differently, but a parameter's name means the same in any of them.
void collect_params(const JsonField& field, std::map<std::string, std::string>& found) {
  if (field.is<Json::Array>()) {
    for (const JsonField& item : field.items()) collect_params(item, found);
  }
  if (!field.is<Json::Object>()) return;
  for (const auto& [key, member] : field.members()) {
    if (key == "metrics") continue;
    if (member.is<Json::Object>() || member.is<Json::Array>()) {
      collect_params(member, found);
    } else if (main_param_name(key)) {
      found[key] = member.string();
    }
  }
}

// Leaves out what describes XGBoost's own workings, or the model rather than its training.
void drop_derived(std::map<std::string, std::string>& found, bool fitted) {
  const auto is = [&](const char* name, std::string_view text) {
    return found.contains(name) && found[name] == text;
  };
  if (fitted || !is("boost_from_average", "0") || is("base_score", "[]")) found.erase("base_score");
  if (fitted) found.erase("boost_from_average");
  if (is("gpu_id", "-1")) found.erase("gpu_id");
  if (is("max_cached_hist_node", "18446744073709551615")) found.erase("max_cached_hist_node");
  found.erase("num_target");
  // As in XGBoost, a configuration never makes the next round take a model's trees away.
  found.erase("process_type");
  found.erase("updater");
}

std::vector<std::string> read_metrics(const JsonField& learner) {
  std::vector<std::string> names;
  if (const auto field = learner.find("metrics")) {
    for (const JsonField& item : field->items()) {
      names.push_back(item.is<std::string>() ? item.string() : item.at("name").string());
      check_metric(names.back());
    }
  }
  return names;
}

}  // namespace

std::string write_config(const Params& params, const Model& model) {
  Settings settings(params, model);
  Json::Array metrics;
  for (const std::string& name : metrics_in_effect(params)) {
    metrics.emplace_back(json_object("name", name));
  }
  ObjectiveRecord objective = model.objective;
  for (auto& [name, text] : objective.params) text = settings[name];
  // clang-format off
  Json::Object learner = json_object(
      "generic_param", settings.group(
          {"device", "fail_on_invalid_gpu_id", "n_jobs", "nthread", "random_state", "rng_state",
           "seed", "seed_per_iteration", "validate_parameters"}),  // we have no rng_state
      "gradient_booster", write_booster(settings, model),
      "learner_model_param", write_shape(model),
      "learner_train_param", write_training(settings, model),
      "metrics", std::move(metrics),
      "objective", write_objective(objective));
  // clang-format on
  learner.emplace_back("other_param", settings.rest());
  return write_json(json_object("learner", std::move(learner), "version", write_version()));
}

ConfigChanges read_config(std::string_view bytes, const Params& params, const Model& model) {
  const Json document = read_document(bytes, "configuration");
  const JsonField root(document, "config");
  const JsonField learner = root.find("Config").value_or(root).at("learner");
  std::map<std::string, std::string> found;
  collect_params(learner, found);
  drop_derived(found, model.is_fitted());

  // The defaults to compare with are those of the configuration's kind of booster.
  const bool linear = found.contains("booster") && found["booster"] == "gblinear";
  const ParamList kind = linear == params.is_linear()
                             ? ParamList()
                             : ParamList{{"booster", linear ? "gblinear" : "gbtree"}};
  const Params compared = with_params(params, kind);
  const Settings settings(compared, model);
  std::map<std::string, std::string> forced;  // a new objective may bring other defaults
  if (const auto objective = learner.find("objective");
      objective && objective->at("name").string() != params.objective) {
    collect_params(*objective, forced);
  }
  ConfigChanges changes = {kind, read_metrics(learner)};
  for (const auto& [name, text] : found) {
    if (text != settings[name] || forced.contains(name)) changes.params.emplace_back(name, text);
  }
  return changes;
}

}  // namespace isoboost
