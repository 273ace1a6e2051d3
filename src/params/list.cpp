// Applies a list of parameters: checks, aliases, old spellings and unknown names.
#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "params/table.h"

namespace isoboost {
namespace {

bool is_neutral(const Param& param, const ParamValue& value) {
  return std::ranges::any_of(split_at(param.effect.neutral, '|'), [&](std::string_view text) {
    return parse_value(param.rule, text) == value;
  });
}

ParamValue checked_value(const Param& param, std::string_view name, std::string_view text) {
  if (auto value = parse_value(param.rule, text)) return std::move(*value);
  throw InvalidArgument("Parameter '", name, "' is ", in_quotes(text), ", but must be ",
                        describe(param.rule), ". It sets ", param.meaning, ".");
}

void check_implemented(const Param& param, std::string_view text, const ParamValue& value) {
  if (param.effect.implemented || is_neutral(param, value)) return;
  const auto neutral = split_at(param.effect.neutral, '|');
  throw NotImplemented("Parameter '", param.names.main, "' is ", in_quotes(text),
                       ", which is not implemented",
                       neutral.empty() ? "" : "; only " + in_quotes(neutral.front()) + " is", ".");
}

bool loses_to_other_name(const ParamNames& names, std::string_view name, const ParamList& list) {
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
  for (const Param& param : param_table()) {
    for (const std::string_view known : {param.names.main, param.names.alias}) {
      if (const size_t distance = edit_distance(name, known); !known.empty() && distance < best) {
        best = distance;
        advice = concat(" Did you mean '", known, "'?");
      }
    }
  }
  warn(concat("Parameter ", in_quotes(name), " is unknown and is not used.", advice));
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

}  // namespace

std::string_view current_objective_name(std::string_view name) {
  return name == "reg:linear" ? "reg:squarederror" : name;
}

Params with_params(Params params, const ParamList& list) {
  std::vector<std::string_view> unknown;
  for (const auto& [name, text] : list) {
    const Param* param = find_param(name);
    if (!param) {
      unknown.emplace_back(name);
      continue;
    }
    const ParamValue value = checked_value(*param, name, text);
    if (name == "gpu_id" || loses_to_other_name(param->names, name, list)) continue;
    check_implemented(*param, text, value);
    if (param->effect.store) param->effect.store(params, value);
    if (name == "eval_metric") {
      std::vector<std::string>& metrics = params.eval_metric;
      if (std::ranges::count(metrics, text) == 0) metrics.push_back(text);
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
  if (!validate || is_true(*validate)) {
    std::ranges::for_each(unknown, warn_unknown);
  }
  return params;
}

}  // namespace isoboost
