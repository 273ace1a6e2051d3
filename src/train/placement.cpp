#include "train/placement.h"

#include <cstdlib>

#include "base/error.h"

namespace isoboost {
namespace {

bool gpu_is_required(const Params& params) {
  const char* required = std::getenv("ISOBOOST_REQUIRE_GPU");
  return params.fail_on_invalid_gpu_id || (required && std::string_view(required) == "1");
}

}  // namespace

std::shared_ptr<Backend> Placement::open(const Params& params, int data_device) {
  const DeviceChoice& choice = params.device;
  if (choice.kind == DeviceChoice::kWhereDataLives)
    return open_backend(data_device, params.nthread);
  const bool asked = choice.kind == DeviceChoice::kCuda;
  const bool required = asked && gpu_is_required(params);
  if (choice.kind == DeviceChoice::kCpu || (unusable_ == choice && !required)) {
    return open_cpu(params.nthread);
  }
  try {
    return open_gpu(choice.ordinal >= 0 ? choice.ordinal : std::max(data_device, 0));
  } catch (const DeviceError& error) {
    if (required) throw DeviceError("device is 'cuda', but ", error.what());
    if (asked) {
      warn(concat("device is 'cuda', but ", error.what(),
                  ". Using the CPU, which gives the same model"));
    }
    unusable_ = choice;
    return open_cpu(params.nthread);
  }
}

}  // namespace isoboost
