// Which device does the work.
#pragma once

#include "backend.h"
#include "train/params.h"

namespace isoboost {

// Remembers a fall back to the CPU, so that it is tried and reported once.
class Placement {
 public:
  // The back end that the parameters ask for, given where the data lives.
  std::shared_ptr<Backend> open(const Params& params, int data_device);

 private:
  std::optional<DeviceChoice> unusable_;
};

}  // namespace isoboost
