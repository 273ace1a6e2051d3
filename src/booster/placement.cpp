#include "booster/placement.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/system.h"
#include "base/thread_pool.h"

namespace isoboost {
namespace {

bool gpu_is_required(const Params& params) {
  return params.fail_on_invalid_gpu_id || os::environment_variable("ISOBOOST_REQUIRE_GPU") == "1";
}

Backends open_usable_gpus() {
  Backends gpus;
  for (int ordinal = 0, count = count_gpus().count; ordinal < count; ++ordinal) {
    try {
      gpus.push_back(open_gpu(ordinal));
    } catch (const DeviceError& error) {
      warn(concat("device is 'cuda:all', but GPU ", ordinal, " is left out: ", error.what()));
    }
  }
  return gpus.empty() ? Backends{open_gpu(0)} : gpus;  // which throws the reason
}

Backends open_gpus(const DeviceChoice& choice, Device data_device) {
  if (choice.all_gpus) return open_usable_gpus();
  Backends gpus(choice.shards.size());
  std::ranges::transform(choice.shards, gpus.begin(), open_gpu);
  if (!gpus.empty()) return gpus;
  return {open_gpu(choice.ordinal >= 0 ? choice.ordinal : data_device.ordinal)};
}

}  // namespace

int threads_per_shard(const Params& params, size_t shards) {
  if (shards == 1) return params.nthread;
  return std::max(1, resolve_threads(params.nthread) / static_cast<int>(shards));
}

std::shared_ptr<Backend> Placement::open(const Params& params, Device data_device) {
  if (params.device.kind == DeviceChoice::kCpu) return open_cpu(params.nthread);
  return open_shards(params, data_device)[0];
}

Backends Placement::open_shards(const Params& params, Device data_device) {
  const DeviceChoice& choice = params.device;
  if (choice.kind == DeviceChoice::kWhereDataLives)
    return {open_backend(data_device, params.nthread)};
  const bool asked = choice.kind == DeviceChoice::kCuda;
  const bool required = asked && gpu_is_required(params);
  if (choice.kind == DeviceChoice::kCpu) {
    const size_t shards = std::max<size_t>(choice.shards.size(), 1);
    return Backends(shards, open_cpu(threads_per_shard(params, shards)));
  }
  if (unusable_ == choice && !required) return {open_cpu(params.nthread)};
  try {
    return open_gpus(choice, data_device);
  } catch (const DeviceError& error) {
    if (required) throw DeviceError("device is 'cuda', but ", error.what());
    if (asked) {
      warn(concat("device is 'cuda', but ", error.what(),
                  ". Using the CPU, which gives the same model"));
    }
    unusable_ = choice;
    return {open_cpu(params.nthread)};
  }
}

}  // namespace isoboost
