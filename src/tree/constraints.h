// Monotone and interaction constraints and feature weights, in the form that growing trees needs.
#pragma once

#include "matrix/matrix.h"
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

// `schema` is the model's, whose columns the constraints count.
Constraints make_constraints(Memory& memory, const Params& params, const Schema& schema,
                             const Matrix& matrix);

}  // namespace isoboost
