// What this machine offers, and what has been asked of its GPUs.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

namespace isoboost {

// The widest vector instructions that the CPU back end uses here.
const char* cpu_vector_level();

// CUDA versions are 1000 * major + 10 * minor, and compute capabilities 10 * major + minor.
struct GpuInfo {
  std::string name;
  int64_t memory_bytes;
  int capability;
};

struct GpuInventory {
  int driver = 0;             // the latest CUDA that the driver runs; 0 without a driver
  std::vector<GpuInfo> gpus;  // every visible one, by ordinal
};

// list_gpus and cuda_version are defined in backend/cuda.
GpuInventory list_gpus();
// The CUDA that this copy was built with, or 0. Does not touch CUDA.
int cuda_version();

// Kernels and CUB algorithms that this process has queued on any GPU.
inline std::atomic<int64_t> kernel_launches = 0;

}  // namespace isoboost
