// Which device does the work.
#pragma once

#include "backend/backend.h"
#include "params/params.h"

namespace isoboost {

using Backends = std::vector<std::shared_ptr<Backend>>;

// The shards of one process share its threads.
int threads_per_shard(const Params& params, size_t shards);

// Remembers a fall back to the CPU, so that it is tried and reported once.
class Placement {
 public:
  // The back end of each shard that the parameters ask for, given where the data lives.
  Backends open_shards(const Params& params, Device data_device);
  // For work that is not sharded.
  std::shared_ptr<Backend> open(const Params& params, Device data_device);

 private:
  std::optional<DeviceChoice> unusable_;
};

}  // namespace isoboost
