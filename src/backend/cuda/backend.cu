#include <cuda.h>
#include <dlfcn.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include "backend/cuda/cuda_backend.cuh"
#include "backend/gpu_faults.h"

namespace isoboost {
namespace gpu {
namespace {

__global__ void probe_kernel() {}

// Null without a driver. Unlike the runtime's functions, the driver's never create a context.
template <class Function>
Function* driver_function(const char* name) {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  return driver ? reinterpret_cast<Function*>(dlsym(driver, name)) : nullptr;
}

// The GPU whose own memory holds this address, if the driver knows of one.
std::optional<int> gpu_known_to_driver(const void* address) {
  static const auto kGet =
      driver_function<decltype(cuPointerGetAttribute)>("cuPointerGetAttribute");
  const auto pointer = reinterpret_cast<CUdeviceptr>(address);
  unsigned type = 0;
  int ordinal = 0;
  const bool known = kGet &&
                     kGet(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, pointer) == CUDA_SUCCESS &&
                     type == CU_MEMORYTYPE_DEVICE &&
                     kGet(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, pointer) == CUDA_SUCCESS;
  return known ? std::optional(ordinal) : std::nullopt;
}

int attribute(cudaDeviceAttr which, int ordinal) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, ordinal), "reading the card's properties");
  return value;
}

int capability_of(int ordinal) {
  return 10 * attribute(cudaDevAttrComputeCapabilityMajor, ordinal) +
         attribute(cudaDevAttrComputeCapabilityMinor, ordinal);
}

// Unlike require_code_for, this takes no memory on the GPU.
bool predates_our_code(int ordinal) {
  return 10 * capability_of(ordinal) < std::min({__CUDA_ARCH_LIST__});
}

int driver_version() {
  int version = 0;
  cudaDriverGetVersion(&version);
  return version;
}

// A variable may lower one of the GPU's limits, so that tests on a large GPU can take the paths
// of a small GPU, or with little data those of much.
int lowered(cudaDeviceAttr which, int ordinal, const char* variable, int least) {
  const int most = attribute(which, ordinal);
  const char* forced = std::getenv(variable);
  return forced ? std::clamp(std::atoi(forced), least, most) : most;
}

void require_code_for(int ordinal) {
  cudaFuncAttributes unused;
  const cudaError_t status = cudaFuncGetAttributes(&unused, probe_kernel);
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction) {
    cudaGetLastError();
    throw DeviceError(explain_gpu(ordinal, capability_of(ordinal)));
  }
  check(status, "starting on the GPU");
}

// A pool of our own, so that its policy affects no other library. It keeps what is freed until
// trim() or its own end.
cudaMemPool_t make_pool(int ordinal) {
  if (!attribute(cudaDevAttrMemoryPoolsSupported, ordinal)) return nullptr;
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, ordinal};
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &properties), "creating a memory pool");
  uint64_t keep = UINT64_MAX;
  cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep);
  return pool;
}

// With unified addressing, the host and every GPU reach such memory at the same address.
class PinnedMemory final : public Memory {
 public:
  explicit PinnedMemory(std::shared_ptr<CudaBackend> gpu) : gpu_(std::move(gpu)) {}

  Device device() const override { return gpu_->device(); }

  void* allocate(size_t bytes) override {
    const ScopedGpu current(gpu_->gpu());
    void* data = nullptr;
    const cudaError_t status =
        cudaHostAlloc(&data, bytes, cudaHostAllocMapped | cudaHostAllocPortable);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      throw OutOfMemory("out of page-locked host memory: ", bytes,
                        " more bytes are needed. Use device=\"cpu\", which pages the bins from "
                        "disk and gives the same model");
    }
    check(status, "allocating page-locked host memory");
    return data;
  }

  void release(void* data) noexcept override {
    const ScopedGpu current(gpu_->gpu());
    cudaStreamSynchronize(gpu_->gpu().stream.unchecked());  // queued kernels may still read it
    cudaFreeHost(data);
  }

  void zero(void* data, size_t bytes) override {
    wait();
    if (bytes) memset(data, 0, bytes);
  }
  void copy(void* to, const void* from, size_t bytes) override { gpu_->copy(to, from, bytes); }
  void transfer(void* to, const void* from, size_t bytes) override {
    gpu_->transfer(to, from, bytes);
  }
  void wait() override { gpu_->wait(); }
  void trim() noexcept override {}

 private:
  std::shared_ptr<CudaBackend> gpu_;
};

}  // namespace

CudaBackend::CudaBackend(int ordinal) {
  gpu_.ordinal = ordinal;
  const ScopedGpu current(gpu_);
  require_code_for(ordinal);
  gpu_.multiprocessors =
      lowered(cudaDevAttrMultiProcessorCount, ordinal, "ISOBOOST_GPU_PROCESSORS", 1);
  gpu_.shared_bytes = lowered(cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal,
                              "ISOBOOST_GPU_SHARED_BYTES", kDefaultSharedBytes);
  pool_ = make_pool(ordinal);
  cudaStream_t stream = nullptr;
  const cudaError_t status = cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  gpu_.stream = Stream(stream);
  if (status != cudaSuccess && pool_) cudaMemPoolDestroy(pool_);
  check(status, "creating a stream");
}

// Statuses are ignored in clean-up: at exit, CUDA may already have shut down.
CudaBackend::~CudaBackend() {
  const ScopedGpu current(gpu_);
  cudaStreamSynchronize(gpu_.stream.unchecked());
  graphs_.clear();
  if (pool_) cudaMemPoolDestroy(pool_);
  cudaStreamDestroy(gpu_.stream.unchecked());
}

Device CudaBackend::device() const { return Device::cuda(gpu_.ordinal); }

void* CudaBackend::allocate(size_t bytes) {
  const ScopedGpu current(gpu_);
  void* data = nullptr;
  const cudaError_t status =
      pool_ ? cudaMallocFromPoolAsync(&data, bytes, pool_, gpu_.stream) : cudaMalloc(&data, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    throw OutOfMemory(
        "out of memory on GPU ", gpu_.ordinal, ": ", bytes,
        " more bytes are needed. Use QuantileDMatrix, with a DataIter if need be; "
        "ExtMemQuantileDMatrix, which keeps the bins in host memory; a lower max_bin or "
        "max_cached_hist_node; or device=\"cpu\", which gives the same model");
  }
  check(status, "allocating memory");
  return data;
}

void CudaBackend::release(void* data) noexcept {
  const ScopedGpu current(gpu_);
  const cudaStream_t stream = gpu_.stream.unchecked();
  pool_ ? cudaFreeAsync(data, stream) : cudaFree(data);
}

void CudaBackend::zero(void* data, size_t bytes) {
  const ScopedGpu current(gpu_);
  if (bytes) check(cudaMemsetAsync(data, 0, bytes, gpu_.stream), "clearing memory");
}

void CudaBackend::copy(void* to, const void* from, size_t bytes) {
  const ScopedGpu current(gpu_);
  if (bytes) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, gpu_.stream), "copying");
}

void CudaBackend::wait() {
  const ScopedGpu current(gpu_);
  check(cudaStreamSynchronize(gpu_.stream), "running queued work");
}

void CudaBackend::trim() noexcept {
  // A pool grows in steps of some tens of megabytes, and mapping one again is slow.
  constexpr uint64_t kLeastSurplus = uint64_t{64} << 20;
  if (!pool_) return;
  const ScopedGpu current(gpu_);
  uint64_t reserved = 0, used = 0;
  cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemCurrent, &reserved);
  cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrUsedMemCurrent, &used);
  if (reserved < used + kLeastSurplus) return;
  cudaStreamSynchronize(gpu_.stream.unchecked());
  cudaMemPoolTrimTo(pool_, 0);
}

void CudaBackend::follow_stream(uintptr_t stream) {
  if (stream == 0) return;
  const ScopedGpu current(gpu_);
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  // CUDA's own handles for the legacy and per-thread streams are 1 and 2, as IsoArray's are.
  cudaError_t status = cudaEventRecord(event, reinterpret_cast<cudaStream_t>(stream));
  if (status == cudaSuccess) status = cudaStreamWaitEvent(gpu_.stream, event);
  cudaEventDestroy(event);
  check(status, "waiting for the stream that made an array");
}

// An event belongs to the GPU of the stream that records it.
void CudaBackend::follow(const CudaBackend& other) {
  const ScopedGpu theirs(other.gpu_);
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  cudaError_t status = cudaEventRecord(event, other.gpu_.stream);
  if (status == cudaSuccess) {
    const ScopedGpu ours(gpu_);
    status = cudaStreamWaitEvent(gpu_.stream, event);
  }
  cudaEventDestroy(event);
  check(status, "ordering the work of two cards");
}

// Without this, or where it fails, peer copies pass through the host.
void CudaBackend::open_pool_to(int ordinal) {
  const uint64_t bit = uint64_t{1} << ordinal % 64;
  if (!pool_ || ordinal == gpu_.ordinal || (pool_peers_.fetch_or(bit) & bit)) return;
  int reachable = 0;
  cudaDeviceCanAccessPeer(&reachable, ordinal, gpu_.ordinal);
  cudaMemAccessDesc access = {};
  access.location.type = cudaMemLocationTypeDevice;
  access.location.id = ordinal;
  access.flags = cudaMemAccessFlagsProtReadWrite;
  if (reachable) cudaMemPoolSetAccess(pool_, &access, 1);
  cudaGetLastError();
}

void CudaBackend::send(Backend& target, void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  auto& peer = dynamic_cast<CudaBackend&>(target);
  const ScopedGpu current(gpu_);
  peer.open_pool_to(gpu_.ordinal);
  follow(peer);
  check(cudaMemcpyPeerAsync(to, peer.gpu_.ordinal, from, gpu_.ordinal, bytes, gpu_.stream),
        "copying to another card");
  peer.follow(*this);
}

void CudaBackend::add_integers(int64_t* totals, const int64_t* terms, int64_t count) {
  for_each(gpu_, count, [=] __device__(int64_t i) { totals[i] += terms[i]; });
}

void CudaBackend::while_current(const std::function<void()>& work) {
  const ScopedGpu current(gpu_);
  work();
}

uintptr_t CudaBackend::stream() const {
  return reinterpret_cast<uintptr_t>(static_cast<cudaStream_t>(gpu_.stream));
}

void* current_context() {
  CUcontext context = nullptr;
  static const auto kGet = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  return kGet && kGet(&context) == CUDA_SUCCESS ? context : nullptr;
}

void set_current_context(void* context) {
  static const auto kSet = driver_function<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
  if (kSet) kSet(static_cast<CUcontext>(context));
}

}  // namespace gpu

bool built_with_cuda() { return true; }

int cuda_version() { return CUDART_VERSION; }

GpuCensus count_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) {
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      if (!gpu::predates_our_code(ordinal)) return {count, ""};
    }
    return {0, explain_gpu(0, gpu::capability_of(0))};
  }
  cudaGetLastError();
  const int driver = gpu::driver_version();
  if (driver == 0 || status == cudaErrorInsufficientDriver) {
    return {0, explain_driver(driver, CUDART_VERSION)};
  }
  return {0, concat("no GPU is usable (", cudaGetErrorString(status), ")")};
}

GpuInventory list_gpus() {
  GpuInventory inventory = {gpu::driver_version(), {}};
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess) {
    cudaGetLastError();
    return inventory;
  }
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    cudaDeviceProp gpu;
    gpu::check(cudaGetDeviceProperties(&gpu, ordinal), "reading the card's properties");
    inventory.gpus.push_back(
        {gpu.name, static_cast<int64_t>(gpu.totalGlobalMem), gpu::capability_of(ordinal)});
  }
  return inventory;
}

std::shared_ptr<Backend> open_gpu(int ordinal) {
  static std::mutex mutex;
  static std::map<int, std::weak_ptr<Backend>> open;
  const std::lock_guard lock(mutex);
  if (auto backend = open[ordinal].lock()) return backend;
  const GpuCensus census = count_gpus();
  if (census.count == 0) throw DeviceError(census.reason);
  if (ordinal >= census.count) {
    throw DeviceError("there is no GPU ", ordinal, "; this machine shows ", census.count);
  }
  auto backend = std::make_shared<gpu::CudaBackend>(ordinal);
  open[ordinal] = backend;
  return backend;
}

std::shared_ptr<Memory> open_pinned(int ordinal) {
  return std::make_shared<gpu::PinnedMemory>(
      std::static_pointer_cast<gpu::CudaBackend>(open_gpu(ordinal)));
}

Device device_holding(const void* address) {
  // In a thread without a context, the runtime would create one on GPU 0 to answer.
  if (!gpu::current_context()) {
    if (const auto ordinal = gpu::gpu_known_to_driver(address)) return Device::cuda(*ordinal);
  }
  cudaPointerAttributes where;
  if (cudaPointerGetAttributes(&where, address) != cudaSuccess) {
    cudaGetLastError();
    throw DeviceError("an array is said to be on a GPU, but ", count_gpus().reason);
  }
  const bool on_gpu = where.type == cudaMemoryTypeDevice || where.type == cudaMemoryTypeManaged;
  return on_gpu ? Device::cuda(where.device) : Device::cpu();
}

}  // namespace isoboost
