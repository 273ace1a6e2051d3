// A booster's parameters as XGBoost's nested configuration.
#pragma once

#include "model/model.h"
#include "params/values.h"

namespace isoboost {

std::string write_config(const Params& params, const Model& model);

struct ConfigChanges {
  ParamList params;  // only those that differ, so that what was left to a default stays so
  std::vector<std::string> metrics;
};

// Takes JSON or UBJSON, from any release of XGBoost or from write_config.
ConfigChanges read_config(std::string_view bytes, const Params& params, const Model& model);

}  // namespace isoboost
