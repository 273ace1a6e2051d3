// The booster's parameters and model. Training is in boosting.cpp and prediction in prediction.cpp.
#include "booster/booster.h"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "base/error.h"
#include "metric/metric.h"
#include "objective/ranking.h"

namespace isoboost {
namespace {

// Those of a file's parameters that its objective keeps. Older releases saved others, and a file
// must not choose a device, say.
ParamList own_params(const ObjectiveRecord& own, const ObjectiveRecord& saved) {
  ParamList list;
  for (const auto& entry : saved.params) {
    if (own.params.contains(entry.first)) list.emplace_back(entry);
  }
  return list;
}

// A file sets the field where its trees call for `value`. That does not count as given, so that it
// ends when another file is loaded.
template <class Field, class Value>
void follow_file(Params& params, Field Params::*field, std::string_view name, bool called_for,
                 const Value& value) {
  if (called_for) {
    erase_values(params.given, name);
    params.*field = value;
  } else if (!find_value(params.given, name)) {
    params.*field = Params().*field;
  }
}

}  // namespace

Booster::Booster() { mirror_params_in_model(); }

// Not checked as parameters are set, since they may come one at a time.
const Objective& Booster::checked_objective() const {
  const Objective& objective = find_objective(params_.objective);
  check_objective_params(objective, params_, model_.outputs());
  return objective;
}

void Booster::mirror_params_in_model(int32_t label_columns) {
  const Objective& objective = find_objective(params_.objective);
  ObjectiveRecord record = objective.record(params_);
  record.name = params_.objective;
  if (record.name == model_.objective.name) {
    for (auto& [key, values] : model_.objective.arrays) record.arrays[key] = std::move(values);
  }
  model_.objective = std::move(record);
  const std::vector<float>& given = params_.base_score;
  if (!is_fitted()) {
    model_.num_class = params_.num_class;
    model_.num_target = count_targets(objective, params_, label_columns);
    model_.boost_from_average = params_.boost_from_average && given.empty();
    model_.base_score.assign(model_.outputs(), kDefaultBaseScore);
  }
  if (given.size() == 1) model_.base_score.assign(model_.outputs(), given[0]);
  if (given.size() == model_.base_score.size()) model_.base_score = given;
}

void Booster::set_params(const ParamList& list) {
  Params params = with_params(params_, list);
  const Objective& objective = find_objective(params.objective);
  for (const std::string& name : params.eval_metric) check_metric(name);
  check_constraints(params);
  if (is_fitted()) {
    if (std::max(params.num_class, 1) != std::max(model_.num_class, 1)) {
      throw InvalidArgument("num_class is ", params.num_class, ", but the model already has ",
                            model_.outputs(), " outputs");
    }
    if (params.objective != params_.objective) check_classes(objective, params);
    check_objective_params(objective, params, model_.outputs());
    if (params.objective != params_.objective && params.base_score.empty()) {
      Params inherited = params;
      inherited.base_score = model_.base_score;
      check_objective_params(objective, inherited, model_.outputs());
    }
  }
  // What is kept between rounds depends on these alone, so a schedule for eta costs nothing.
  const auto basis = [](const Params& p) {
    return std::tie(p.device, p.nthread, p.objective, p.num_class, p.base_score, p.max_bin);
  };
  if (!is_fitted() || basis(params) != basis(params_)) reset();
  params_ = std::move(params);
  mirror_params_in_model();
  tell_crew_params();
}

void Booster::settle() {
  fetch_from_crew();
  if (pending_.size() == 0) return;
  try {
    pending_.move_into(model_);
  } catch (...) {
    if (pending_.size() == 0) workspace_ = nullptr;  // its margins hold the dropped rounds
    throw;
  }
  if (workspace_) record_biases(workspace_->position_biases(), model_.objective);
}

void Booster::reset() {
  settle();
  forest_ = {};
  workspace_ = nullptr;
  crew_ = nullptr;
}

const Model& Booster::model() {
  settle();
  return model_;
}

void Booster::set_model(Model model) {
  ParamList saved = {{"objective", model.objective.name}, {"num_class", concat(model.num_class)}};
  // The file's intercept stands, and a later one that is given replaces it.
  Params params = params_;
  params.base_score.clear();
  params.num_target = 1;
  erase_values(params.given, "base_score");
  erase_values(params.given, "num_target");
  params = with_params(std::move(params), saved);
  follow_file(params, &Params::num_parallel_tree, "num_parallel_tree", model.num_parallel_tree > 1,
              model.num_parallel_tree);
  follow_file(params, &Params::multi_strategy, "multi_strategy",
              !model.trees.empty() && model.trees.back().width() > 1,
              MultiStrategy::kMultiOutputTree);
  model.objective.name = params.objective;  // in place of a deprecated one
  const Objective& objective = find_objective(params.objective);
  params = with_params(params, own_params(objective.record(params), model.objective));
  ObjectiveRecord record = objective.record(params);
  model.objective.group = std::move(record.group);
  model.objective.params = std::move(record.params);
  if (std::max(params.num_class, 1) != std::max(model.num_class, 1)) {
    throw InvalidArgument("the model has ", model.outputs(), " outputs, but its objective has ",
                          params.num_class, " classes");
  }
  check_objective_params(objective, params, model.outputs());
  if (model.base_score.empty()) model.base_score.assign(model.outputs(), kDefaultBaseScore);

  pending_ = {};
  crew_is_ahead_ = false;
  reset();
  params_ = std::move(params);
  model_ = std::move(model);
}

Booster Booster::slice(int32_t begin, int32_t end, int32_t step) {
  settle();
  if (begin < 0 || end < begin || end > rounds() || step < 1) {
    throw InvalidArgument("the slice is ", begin, ":", end, ":", step,
                          ", but it must rise within the ", rounds(), " rounds of the model");
  }
  Booster part;
  part.params_ = params_;
  part.placement_ = placement_;
  part.model_ = model_;
  std::vector<Tree> all = std::exchange(part.model_.trees, {});
  part.model_.round_starts = {0};
  for (int64_t round = begin; round < end; round += step) {
    std::move(all.begin() + model_.round_starts[round],
              all.begin() + model_.round_starts[round + 1], std::back_inserter(part.model_.trees));
    part.model_.round_starts.push_back(static_cast<int32_t>(part.model_.trees.size()));
  }
  return part;
}

void Booster::set_schema(Schema schema) {
  const auto longest = static_cast<int64_t>(
      std::max({schema.names.size(), schema.types.size(), schema.categories.size()}));
  check_schema(schema, is_fitted() ? model_.features : longest);
  reset();
  model_.schema = std::move(schema);
}

}  // namespace isoboost
