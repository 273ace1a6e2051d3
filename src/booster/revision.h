// A pass of process_type="update" over a model.
//
// The pass takes the model's rounds away, and each round of training gives the next one back,
// revised. As in XGBoost, the rounds that it does not reach are not part of the result.
#pragma once

#include "base/error.h"
#include "model/model.h"
#include "params/params.h"

namespace isoboost {

class Revision {
 public:
  explicit Revision(Model& model) : original_(model) {
    require_round(0);
    model.trees.clear();
    model.round_starts = {0};
  }

  const Model& original() const { return original_; }

  void require_round(int32_t round) const {
    if (round < original_.rounds()) return;
    throw InvalidArgument("process_type is 'update', but the model has ", original_.rounds(),
                          " rounds to revise, and this would be round ", round + 1,
                          ". Pass the model as xgb_model, and ask for at most its rounds");
  }

  // The parameters after a pass, under which later rounds grow trees again.
  static Params ended(Params params) {
    params.process_type = ProcessType::kDefault;
    params.updaters.clear();
    erase_values(params.given, "process_type");
    erase_values(params.given, "updater");
    return params;
  }

 private:
  Model original_;
};

}  // namespace isoboost
