// The parameter `updater`, and the kinds of round that it may describe.
#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "params/params.h"

namespace isoboost {

std::vector<Updater> parse_updaters(std::string_view text) {
  constexpr auto& kNames = kChoiceNames<Updater>;
  std::vector<Updater> steps;
  for (const std::string_view name : split_at(text, ',')) {
    const auto* entry = std::ranges::find(kNames, name, &ChoiceName<Updater>::name);
    if (entry == kNames.end()) {
      throw InvalidArgument("Parameter 'updater' has the step ", in_quotes(name),
                            ", but each must be one of ", list_names(kNames), ".");
    }
    steps.push_back(entry->value);
  }
  return steps;
}

void check_updaters(const Params& params) {
  const std::vector<Updater>& steps = params.updaters;
  const auto count = [&](Updater step) { return std::ranges::count(steps, step); };
  const auto refuse = [&](std::string_view rule) {
    throw InvalidArgument("updater is ", in_quotes(param_text(params, "updater").value_or("")),
                          ", but ", rule);
  };
  if (params.is_linear()) {
    if (params.revises_trees()) {
      throw InvalidArgument("process_type is 'update', but a linear model has no trees to revise");
    }
    if (count(Updater::kCoordinateDescent) < std::ssize(steps)) {
      refuse("booster='gblinear' takes 'shotgun' or 'coord_descent'");
    }
  } else if (count(Updater::kCoordinateDescent) > 0) {
    refuse("that needs booster='gblinear'");
  } else if (params.revises_trees()) {
    if (steps.empty() || count(Updater::kGrow) > 0) {
      refuse("process_type='update' needs 'refresh', 'prune' or 'refresh,prune'");
    }
  } else if (!steps.empty() && steps.front() != Updater::kGrow) {
    refuse("that grows no tree. To revise the trees of a model, set process_type='update'");
  }
}

}  // namespace isoboost
