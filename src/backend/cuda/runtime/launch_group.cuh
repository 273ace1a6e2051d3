// Queues a run of launches as one CUDA graph. On small data a tree's kernels are so brief that
// launching them one by one takes longer than running them.
#pragma once

#include <cstring>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "backend/cuda/runtime/gpu.cuh"

namespace isoboost::gpu {

// A GPU's graphs, one for each sequence of kernels that has been seen more than once.
class GraphCache {
 public:
  // Queues the launches in order, whether or not it has a graph for them.
  cudaError_t queue(std::span<const cudaKernelNodeParams> launches, cudaStream_t stream);
  void clear() noexcept;

 private:
  struct Graph {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t runnable = nullptr;
    std::vector<cudaGraphNode_t> nodes;

    cudaError_t build(std::span<const cudaKernelNodeParams> launches);
    void destroy() noexcept;
  };

  std::mutex mutex_;
  std::map<std::vector<void*>, Graph> graphs_;
};

// While one lives, its thread's launches are held back until anything else uses a Stream. They must
// all be on its GPU.
class LaunchGroup {
 public:
  LaunchGroup(const Gpu& gpu, GraphCache& graphs);
  ~LaunchGroup();
  LaunchGroup(const LaunchGroup&) = delete;
  LaunchGroup& operator=(const LaunchGroup&) = delete;

  // The thread's group, or null.
  static LaunchGroup* current();

  template <class... Parameters>
  void hold(void (*kernel)(Parameters...), Shape shape,
            const std::type_identity_t<Parameters>&... arguments) {
    // The arguments go first, so that running out of memory leaves no launch without them.
    (keep(&arguments, sizeof(arguments)), ...);
    held_.push_back({reinterpret_cast<void*>(kernel), shape, sizeof...(arguments)});
  }

  // Queues what is held. Returns the first failure of this call or an earlier one.
  cudaError_t release() noexcept;

 private:
  struct Held {
    void* kernel;
    Shape shape;
    size_t arguments;
  };

  void keep(const void* argument, size_t bytes);

  const Gpu& gpu_;
  cudaStream_t stream_;
  GraphCache& graphs_;
  std::vector<Held> held_;
  std::vector<std::byte> bytes_;  // of all the arguments
  std::vector<size_t> starts_;    // of each, in those bytes
  cudaError_t status_ = cudaSuccess;
};

}  // namespace isoboost::gpu
