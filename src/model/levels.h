// Splits between values that float32 would merge.
//
// A feature with such splits has levels: a rising list of exact values. Each of its values is read
// as its rank, the number of levels at or below it, and its thresholds are ranks too. So bins,
// trees and every kernel still work in float32. Files and dumps have the thresholds as values.
#pragma once

#include <algorithm>
#include <string_view>

#include "model/model.h"

namespace isoboost {

// The level below all numbers that round to this one. A split there is an ordinary float32 split.
inline ExactValue start_of_float(float rounded) { return {rounded, -math::infinity()}; }
inline bool is_inside_float(ExactValue level) { return level.rest > -math::infinity(); }

// Float32 holds every rank up to this.
inline constexpr size_t kMostLevels = size_t{1} << 24;

inline float rank_among(const Levels& levels, ExactValue value) {
  return static_cast<float>(std::ranges::upper_bound(levels, value) - levels.begin());
}

// Of a numeric split.
ExactValue threshold_of(const Model& model, const TreeNode& node);

// The levels that the feature needs for its thresholds and these further ones; none if float32
// serves.
Levels levels_with(const Model& model, int32_t feature, Levels further);
// Ranks the feature's thresholds anew. `levels` must come from levels_with.
void set_levels(Model& model, int32_t feature, Levels levels);

// A threshold inside a float32 is saved as that float32, which is all that XGBoost reads. The
// record lists "tree:node:float32:rest" for each, with commas between. It is empty if there is
// none.
Tree with_rounded_thresholds(const Model& model, Tree tree);
std::string write_exact_thresholds(const Model& model);
void read_exact_thresholds(std::string_view record, Model& model);

// All the digits of a threshold inside a float32.
std::string format_exact(ExactValue threshold);

}  // namespace isoboost
