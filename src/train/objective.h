// Objectives by name: their links, intercepts and gradients.
#pragma once

#include "lambda/plan.h"
#include "metric/row_sums.h"
#include "model/model.h"
#include "train/params.h"

namespace isoboost {

// What a round's gradients may depend on besides the rows and the parameters.
struct RoundState {
  int32_t round;
  const ObjectiveRecord& record;
  std::optional<LambdaPlan>& plan;  // lasts while the matrix is unchanged
  Buffer<float>& biases;            // newer than those of `record`, unless empty
};

struct Objective {
  std::string_view name;
  Link link;
  LabelKind labels;
  std::string_view default_metric;
  // One base_score for each output, in the model file's convention. The margins are not set yet.
  std::vector<float> (*estimate_base_score)(const ScoredMatrix& rows, const Params& params);
  // Output-major.
  void (*gradients)(const ScoredMatrix& rows, const Params& params, const RoundState& state,
                    Gradient* out);
  // The parameters that the model file keeps, without the name.
  ObjectiveRecord (*record)(const Params& params);
  // The k after '@' in the default metric; null if it has none.
  uint32_t (*metric_depth)(const Params& params) = nullptr;
};

const Objective& find_objective(std::string_view name);

std::string default_metric(const Objective& objective, const Params& params);

// Throws if num_class or base_score does not suit the objective.
void check_objective_params(const Objective& objective, const Params& params);

// The margin that a saved base_score stands for.
float base_margin(const Objective& objective, float base_score);

}  // namespace isoboost
