// Trees as text for people and for other programs, laid out as XGBoost lays them out.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/model.h"

namespace isoboost {

// One text for each tree. `format` is "text", "json", "dot", or "dot:" and a JSON object of styles.
// A linear model gives one text, of its biases and weights.
// `labels` names and types the first features; the others are f0, f1 and so on.
std::vector<std::string> dump_trees(const Model& model, std::string_view format, bool with_stats,
                                    const Schema& labels);

}  // namespace isoboost
