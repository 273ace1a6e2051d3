#include "backend/gpu_faults.h"

#include "base/error.h"

namespace isoboost {
namespace {

// Volta, the first whose threads are scheduled independently.
constexpr int kOldestSupported = 70;

}  // namespace

std::string cuda_version_text(int version) {
  return concat(version / 1000, ".", version % 1000 / 10);
}

std::string capability_text(int capability) {
  return concat(capability / 10, ".", capability % 10);
}

std::string explain_driver(int driver, int built_with) {
  const std::string wanted = concat("one for CUDA ", built_with / 1000, ".0 or later");
  if (driver == 0) {
    return concat("no NVIDIA driver was found; install ", wanted,
                  ", or start the container with access to its GPUs");
  }
  return concat("the NVIDIA driver is too old: it runs CUDA ", cuda_version_text(driver),
                " at most; update it to ", wanted);
}

std::string explain_gpu(int ordinal, int capability) {
  if (capability < kOldestSupported) {
    return concat("GPU ", ordinal, " is too old: its compute capability is ",
                  capability_text(capability), "; use a card of ",
                  capability_text(kOldestSupported), " or later");
  }
  return concat("this copy of isoboost has no code for GPU ", ordinal, ", of compute capability ",
                capability_text(capability),
                "; install the wheel, or rebuild with CUDAARCHS=", capability);
}

}  // namespace isoboost
