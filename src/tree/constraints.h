// Monotone and interaction constraints and feature weights, in the form that growing trees needs.
#pragma once

#include "matrix/matrix.h"
#include "model/model.h"
#include "params/params.h"

namespace isoboost {

// Each array is empty where it would ask for nothing.
struct Constraints {
  std::pair<std::string, std::string> texts;  // of the two parameters
  Buffer<int8_t> directions;
  Buffer<uint32_t> groups;  // see FeatureChoice
  Buffer<float> weights;

  bool follow(const Params& params) const {
    return texts.first == params.monotone_constraints &&
           texts.second == params.interaction_constraints;
  }
};

// Throws unless both parameters are well formed. Which features they name is checked in training.
void check_constraints(const Params& params);

// Throws if monotone constraints are set for a multiclass objective.
void refuse_monotone_classes(const Params& params);

// Throws if the model breaks the monotone constraints, which new rounds could not mend.
void require_monotone_model(const Params& params, const Model& model);

// Each feature's monotone constraint: -1, 0 or 1. It is empty if no feature has one.
std::vector<int8_t> monotone_directions(const Params& params, const Schema& schema,
                                        int32_t features);
// A split whose two sides' leaves are not ordered as its feature's direction asks, or null.
const TreeNode* split_against(const Tree& tree, std::span<const int8_t> directions);

// `schema` is the model's, whose columns the constraints count.
Constraints make_constraints(Memory& memory, const Params& params, const Schema& schema,
                             const Matrix& matrix);

}  // namespace isoboost
