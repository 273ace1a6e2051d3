// What opening a GPU needs to know of it.
#pragma once

#include <cuda_runtime.h>

namespace isoboost::gpu {

int attribute(cudaDeviceAttr which, int ordinal);

// Throws DeviceError if this build has no code that runs on the GPU, which must be current.
void require_code_for(int ordinal);

}  // namespace isoboost::gpu
