// Parameters from text, and as text.
#pragma once

#include <string_view>

#include "params/values.h"

namespace isoboost {

// "cpu", "auto", "cuda", "cuda:N", "cuda:N,M", "cuda:all", the same with "gpu", or "cpu:0,0".
DeviceChoice parse_device(const std::string& text);

// XGBoost's names of updaters, with commas between.
std::vector<Updater> parse_updaters(std::string_view text);
// Throws unless booster, process_type and updater suit each other. They may be set one at a time,
// so this waits for a round.
void check_updaters(const Params& params);

// `params` with the list applied. Bad values, unknown names and aliases that disagree all throw.
// Objectives and metrics are checked by their own tables.
Params with_params(Params params, const ParamList& list);

// What a deprecated name of an objective stands for. Any other name is returned as it is.
std::string_view current_objective_name(std::string_view name);

// The last value that the list has under exactly this name.
const std::string* find_value(const ParamList& list, std::string_view name);
void erase_values(ParamList& list, std::string_view name);

std::vector<std::string_view> param_names();

// The table as Markdown.
std::string param_reference();

// Empty if the name is unknown.
std::optional<std::string_view> main_param_name(std::string_view name);

// A parameter's value as XGBoost spells it. Empty if it is unset and has no fixed default.
std::optional<std::string> param_text(const Params& params, std::string_view name);

}  // namespace isoboost
