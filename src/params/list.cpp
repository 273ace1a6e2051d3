// Applies a list of parameters: checks, aliases, old spellings and unknown names.
#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "params/table.h"
#include "params/unknown_names.h"

namespace isoboost {
namespace {

ParamValue checked_value(const Param& param, std::string_view name, std::string_view text) {
  if (auto value = parse_value(param.rule, text)) return std::move(*value);
  throw InvalidArgument("Parameter '", name, "' is ", in_quotes(text), ", but must be ",
                        describe(param.rule), ". It sets ", param.meaning, ".");
}

// The number of threads cannot change a result, so its two names may differ.
bool yields_to_nthread(std::string_view name, const ParamList& list) {
  return name == "n_jobs" && find_value(list, "nthread") != nullptr;
}

void require_aliases_agree(const Param& param, const ParamList& list) {
  const auto& [main, alias] = param.names;
  const std::string* first = find_value(list, main);
  const std::string* second = alias.empty() ? nullptr : find_value(list, alias);
  if (!first || !second) return;
  if (checked_value(param, main, *first) == checked_value(param, alias, *second)) return;
  throw InvalidArgument("Parameter '", main, "' is ", in_quotes(*first), " and '", alias, "' is ",
                        in_quotes(*second), ", but they are two names for ", param.meaning,
                        ". Give only one.");
}

// Throws for the first that is not harmless, before any of them warns.
void check_unknown(const ParamList& unknown) {
  for (const auto& [name, text] : unknown) {
    if (is_harmless(name, text)) continue;
    throw InvalidArgument("Parameter ", in_quotes(name), " is unknown. ", advice_on_unknown(name));
  }
  for (const auto& entry : unknown) {
    warn(concat("Parameter ", in_quotes(entry.first), " has no effect and is not used."));
  }
}

// Replaces the entries of that name in `given`, keeping the place of the first.
void record(ParamList& given, std::string_view name, const std::vector<std::string>& texts) {
  auto place = std::ranges::find(given, name, &ParamList::value_type::first) - given.begin();
  erase_values(given, name);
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
  if (const auto current = current_objective_name(params.objective); current != params.objective) {
    warn(concat("objective='", params.objective, "' is deprecated; use '", current, "'."));
    params.objective = current;
    record(params.given, "objective", {params.objective});
  }
  if (const std::string* steps = find_value(list, "updater")) {
    for (const std::string_view name : {"grow_colmaker", "grow_histmaker", "grow_gpu_approx"}) {
      if (steps->find(name) == std::string::npos) continue;
      warn(concat("updater='", name, "' runs as 'hist'. Raise max_bin for finer splits."));
    }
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

void take_booster_defaults(Params& params) {
  if (!find_value(params.given, "eta")) params.eta = params.is_linear() ? 0.5f : Params().eta;
  if (!find_value(params.given, "lambda")) params.lambda = params.is_linear() ? 0 : Params().lambda;
}

}  // namespace

std::string_view current_objective_name(std::string_view name) {
  return name == "reg:linear" ? "reg:squarederror" : name;
}

Params with_params(Params params, const ParamList& list) {
  const bool was_linear = params.is_linear();
  ParamList unknown;
  for (const auto& [name, text] : list) {
    const Param* param = find_param(name);
    if (!param) {
      unknown.emplace_back(name, text);
      continue;
    }
    const ParamValue value = checked_value(*param, name, text);
    if (name == "gpu_id" || yields_to_nthread(name, list)) continue;
    if (name != "nthread") require_aliases_agree(*param, list);
    if (param->effect.store) param->effect.store(params, value);
    if (name == "eval_metric") {
      std::vector<std::string>& metrics = params.eval_metric;
      if (std::ranges::count(metrics, text) == 0) metrics.push_back(text);
      record(params.given, name, metrics);
    } else {
      record(params.given, param->names.main, {text});
    }
  }

  const std::string* validate = find_value(params.given, "validate_parameters");
  if (!validate || is_true(*validate)) check_unknown(unknown);

  // Nothing fails from here on, so a refused list leaves no warning behind.
  apply_old_spellings(params, list);
  if (params.is_linear() != was_linear) take_booster_defaults(params);
  if (params.num_class > 1 && !find_value(params.given, "objective")) {  // as in XGBoost
    params.objective = "multi:softmax";
    record(params.given, "objective", {params.objective});
  }
  return params;
}

}  // namespace isoboost
