// Objectives by name: their links, intercepts and gradients.
#pragma once

#include "metric/row_sums.h"
#include "model/model.h"
#include "train/params.h"

namespace isoboost {

struct Objective {
  std::string_view name;
  Link link;
  LabelKind labels;
  std::string_view default_metric;
  // One base_score for each output, in the model file's convention. The margins are not set yet.
  std::vector<float> (*estimate_base_score)(const ScoredMatrix& rows, const Params& params);
  // Output-major.
  void (*gradients)(const ScoredMatrix& rows, const Params& params, Gradient* out);
  // The parameters that the model file keeps, without the name.
  ObjectiveRecord (*record)(const Params& params);
};

const Objective& find_objective(std::string_view name);

// Throws if num_class or base_score does not suit the objective.
void check_objective_params(const Objective& objective, const Params& params);

// The margin that a saved base_score stands for.
float base_margin(const Objective& objective, float base_score);

}  // namespace isoboost
