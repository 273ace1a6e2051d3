// Objectives by name: their links, intercepts and gradients.
#pragma once

#include "model/model.h"
#include "objective/lambdamart_plan.h"
#include "objective/sorted_scan.h"
#include "objective/task.h"
#include "params/params.h"

namespace isoboost {

// XGBoost keeps probabilities this far from 0 and 1 when it makes intercepts of them.
constexpr float kLeastShare = 1e-6f;

inline float clamp_share(float share) {
  return math::min(math::max(share, kLeastShare), 1 - kLeastShare);
}

inline float log_odds(double share) { return static_cast<float>(math::log(share / (1 - share))); }

// What a round's gradients may depend on besides the rows and the parameters.
struct RoundState {
  int32_t round;
  const ObjectiveRecord& record;
  std::optional<LambdaMartPlan>& plan;  // lasts while the matrix is unchanged
  Buffer<float>& biases;                // newer than those of `record`, unless empty
  RowOrder& by_time;                    // lasts as the plan does
};

// An objective's two functions each see one column of labels, with the outputs that belong to it.
//
// Returns a base_score for each output, in the model file's convention. The margins are not set
// yet.
using InterceptFunction = std::vector<float>(const ScoredMatrix& rows, const Params& params);
// Writes the weighted gradients to `out`, output-major.
using GradientFunction = void(const ScoredMatrix& rows, const Params& params,
                              const RoundState& state, Gradient* out);

// How a forest finds the leaf that minimises the loss, if one Newton step does not.
struct LeafMethod {
  bool refits;
  // Writes each row's observed and expected counts, from which the leaf follows in closed form.
  // If it is null, Newton steps are repeated.
  GradientFunction* counts = nullptr;
};

// What a model has an output for.
enum class Outputs : uint8_t { kOne, kTargets, kClasses, kQuantiles, kExpectiles, kMoments };

struct Objective {
  std::string_view name;
  Task task;
  std::string_view default_metric;
  Link link;
  LabelKind labels;
  Outputs outputs;
  InterceptFunction* estimate_base_score;
  GradientFunction* gradients;
  LeafMethod leaves;
  // The parameters that the model file keeps, without the name.
  ObjectiveRecord (*record)(const Params& params);
  // What follows '@' in the default metric; null if nothing does.
  std::string (*metric_argument)(const Params& params) = nullptr;
  bool uses_scale_pos_weight = false;
};

const Objective& find_objective(std::string_view name);

// Those that were asked for or, unless it is disabled, the default.
std::vector<std::string> metrics_in_effect(const Params& params);

// Whether a model's outputs, if it has several, share their trees.
bool has_vector_leaves(const Params& params);

// Whether the round's leaves are to minimise the loss, as a random forest's must.
bool refits_leaves(const Params& params, int32_t round);

// A model's num_target: its alphas, the parameter, or else the columns of its labels.
int32_t count_targets(const Objective& objective, const Params& params, int32_t label_columns);

// Throws if the parameters do not suit the objective, or a model with so many outputs.
void check_objective_params(const Objective& objective, const Params& params, int32_t outputs);

// Throws if num_class is set for an objective without classes, as only a custom objective allows.
void check_classes(const Objective& objective, const Params& params);

// Throws if the objective cannot train on the rows. A caller's own gradients need none of this.
void check_training(const Objective& objective, const Params& params, const ScoredMatrix& rows);

// For all of the outputs.
std::vector<float> estimate_base_score(const Objective& objective, const ScoredMatrix& rows,
                                       const Params& params);
void compute_gradients(const Objective& objective, const ScoredMatrix& rows, const Params& params,
                       const RoundState& state, Gradient* out);

// Calls one of the objective's functions on each column of labels, without any check.
void for_each_target(const Objective& objective, GradientFunction* derive, const ScoredMatrix& rows,
                     const Params& params, const RoundState& state, Gradient* out);

// The margins that a saved base_score stands for.
std::vector<float> base_margins(const Objective& objective, const std::vector<float>& base_score);

}  // namespace isoboost
