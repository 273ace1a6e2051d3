// Which device does the work.
#pragma once

#include "backend/backend.h"
#include "params/params.h"

namespace isoboost {

using Backends = std::vector<std::shared_ptr<Backend>>;

// Remembers a fall back to the CPU, so that it is tried and reported once.
class Placement {
 public:
  // The back end of each shard that the parameters ask for, given where the data lives.
  Backends open_shards(const Params& params, Device data_device);
  // For work that is not sharded.
  std::shared_ptr<Backend> open(const Params& params, Device data_device) {
    return open_shards(params, data_device)[0];
  }

 private:
  std::optional<DeviceChoice> unusable_;
};

}  // namespace isoboost
