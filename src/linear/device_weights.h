// A linear model's weights on one device, ready to apply to rows.
#pragma once

#include "backend/backend.h"
#include "model/model.h"

namespace isoboost {

class DeviceWeights {
 public:
  // The model must be linear and fitted.
  DeviceWeights(Memory& memory, const Model& model)
      : weights_(upload(memory, model.linear->weights)),
        features_(model.features),
        outputs_(model.outputs()) {}

  LinearRows on(const RowSource& rows) const {
    return {weights_.data(), features_, outputs_, rows};
  }

 private:
  Buffer<float> weights_;
  int32_t features_;
  int32_t outputs_;
};

}  // namespace isoboost
