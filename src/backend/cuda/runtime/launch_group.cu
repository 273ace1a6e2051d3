#include "backend/cuda/runtime/launch_group.cuh"

namespace isoboost::gpu {
namespace {

constexpr size_t kLeastGraphLaunches = 8;
constexpr size_t kMostGraphs = 32;

thread_local LaunchGroup* open_group = nullptr;

cudaError_t launch_each(std::span<const cudaKernelNodeParams> launches, cudaStream_t stream) {
  for (const cudaKernelNodeParams& one : launches) {
    const cudaError_t status = cudaLaunchKernel(one.func, one.gridDim, one.blockDim,
                                                one.kernelParams, one.sharedMemBytes, stream);
    if (status != cudaSuccess) return status;
  }
  return cudaSuccess;
}

}  // namespace

cudaError_t GraphCache::Graph::build(std::span<const cudaKernelNodeParams> launches) {
  cudaError_t status = cudaGraphCreate(&graph, 0);
  nodes.resize(launches.size());
  for (size_t i = 0; i < nodes.size() && status == cudaSuccess; ++i) {
    status = cudaGraphAddKernelNode(&nodes[i], graph, i > 0 ? &nodes[i - 1] : nullptr, i > 0,
                                    &launches[i]);
  }
  if (status == cudaSuccess) status = cudaGraphInstantiateWithFlags(&runnable, graph, 0);
  if (status != cudaSuccess) destroy();
  return status;
}

// Launches that are still queued run all the same.
void GraphCache::Graph::destroy() noexcept {
  if (runnable) cudaGraphExecDestroy(runnable);
  if (graph) cudaGraphDestroy(graph);
  *this = {};
}

void GraphCache::clear() noexcept {
  for (auto& [kernels, graph] : graphs_) graph.destroy();
  graphs_.clear();
}

// Arguments and shapes are set anew each time, which leaves a graph's queued launches as they were.
cudaError_t GraphCache::queue(std::span<const cudaKernelNodeParams> launches, cudaStream_t stream) {
  if (launches.size() < kLeastGraphLaunches) return launch_each(launches, stream);
  std::vector<void*> kernels;
  for (const cudaKernelNodeParams& one : launches) kernels.push_back(one.func);
  const std::lock_guard lock(mutex_);
  if (graphs_.size() == kMostGraphs && !graphs_.contains(kernels)) clear();
  const auto [entry, is_new] = graphs_.try_emplace(std::move(kernels));
  if (is_new) return launch_each(launches, stream);
  Graph& graph = entry->second;
  cudaError_t status = graph.runnable ? cudaSuccess : graph.build(launches);
  for (size_t i = 0; i < launches.size() && status == cudaSuccess; ++i) {
    status = cudaGraphExecKernelNodeSetParams(graph.runnable, graph.nodes[i], &launches[i]);
  }
  return status == cudaSuccess ? cudaGraphLaunch(graph.runnable, stream) : status;
}

LaunchGroup::LaunchGroup(const Gpu& gpu, GraphCache& graphs)
    : gpu_(gpu), stream_(gpu.stream), graphs_(graphs) {
  open_group = this;
}

LaunchGroup::~LaunchGroup() {
  release();
  open_group = nullptr;
}

LaunchGroup* LaunchGroup::current() { return open_group; }

void LaunchGroup::keep(const void* argument, size_t bytes) {
  const auto* first = static_cast<const std::byte*>(argument);
  starts_.push_back(bytes_.size());
  bytes_.insert(bytes_.end(), first, first + bytes);
}

cudaError_t LaunchGroup::release() noexcept {
  if (held_.empty() || status_ != cudaSuccess) return status_;
  try {
    std::vector<void*> arguments;
    for (const size_t start : starts_) arguments.push_back(&bytes_[start]);
    std::vector<cudaKernelNodeParams> launches;
    void** next = arguments.data();
    for (const auto& [kernel, shape, count] : held_) {
      launches.push_back({kernel, shape.blocks, dim3(shape.threads),
                          static_cast<unsigned>(shape.shared_bytes), next, nullptr});
      next += count;
    }
    const ScopedGpu current(gpu_);
    status_ = graphs_.queue(launches, stream_);
  } catch (const std::bad_alloc&) {
    status_ = cudaErrorMemoryAllocation;
  }
  held_.clear();
  bytes_.clear();
  starts_.clear();
  return status_;
}

Stream::operator cudaStream_t() const {
  if (open_group) check(open_group->release(), "launching a kernel");
  return handle_;
}

cudaStream_t Stream::unchecked() const noexcept {
  if (open_group) open_group->release();
  return handle_;
}

}  // namespace isoboost::gpu
