// Copies and sums between GPUs, for all-reduces without NCCL.
#include "backend/cuda/cuda_backend.cuh"

namespace isoboost::gpu {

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

}  // namespace isoboost::gpu
