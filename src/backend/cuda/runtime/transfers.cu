// The driver copies ordinary host memory through a buffer of its own with one thread, at a tenth of
// the bus's speed. Large arrays go through two pinned staging buffers of ours, which several
// threads fill or empty.
#include <bit>
#include <mutex>

#include "backend/cuda/cuda_backend.cuh"
#include "base/interrupt.h"
#include "base/parallel.h"

namespace isoboost::gpu {
namespace {

constexpr size_t kStagingBytes = size_t{8} << 20;  // one is filled while the other is sent
constexpr size_t kLeastStagedBytes = size_t{2} << 20;
constexpr int kMostStagingThreads = 8;

cudaMemoryType memory_type(const void* address) {
  cudaPointerAttributes where;
  check(cudaPointerGetAttributes(&where, address), "looking up an address");
  return where.type;
}

int staging_threads() { return std::min(resolve_threads(0), kMostStagingThreads); }

std::mutex staging_mutex;

// It lasts as long as the process, since unlocking its pages would wait for the whole GPU. If they
// cannot be locked, the copies are slower and still right.
std::byte* staging_memory() {
  static std::byte* const kMemory = [] {
    void* memory = open_cpu(1)->allocate(2 * kStagingBytes);
    // Locking would otherwise have one thread fault in all the pages.
    const InterruptScope uninterrupted(nullptr);
    open_cpu(staging_threads())
        ->fill(static_cast<float*>(memory), 2 * kStagingBytes / sizeof(float), 0);
    cudaHostRegister(memory, 2 * kStagingBytes, cudaHostRegisterPortable);
    cudaGetLastError();
    return static_cast<std::byte*>(memory);
  }();
  return kMemory;
}

// Has the host make so many bytes of the array, which follow those that are `done`.
void make_next(std::byte* buffer, size_t done, size_t size, int threads, const MakeBytes& make) {
  open_cpu(1)->make_on_host(buffer, size, threads, [&](void* out, size_t first, size_t count) {
    make(out, done + first, count);
  });
}

// Owns nothing if the array is small or another thread has the buffers.
std::unique_lock<std::mutex> lock_staging(size_t bytes) {
  if (bytes < kLeastStagedBytes) return {};
  return {staging_mutex, std::try_to_lock};
}

size_t staging_step(size_t bytes) { return std::min(kStagingBytes, std::bit_ceil(bytes / 4)); }

MakeBytes copy_of(const void* from) {
  return [=](void* out, size_t first, size_t count) {
    memcpy(out, static_cast<const std::byte*>(from) + first, count);
  };
}

// These two return false, having done nothing, if they cannot have the buffers.
bool receive_staged(CudaBackend& gpu, void* to, const void* from, size_t bytes) {
  const auto lock = lock_staging(bytes);
  if (!lock) return false;
  // Trees are fetched even after an interrupt.
  const InterruptScope uninterrupted(nullptr);
  const size_t step = staging_step(bytes);
  const auto buffer = [&](size_t done) { return staging_memory() + done % (2 * step); };
  const auto fetch = [&](size_t done) {
    if (done >= bytes) return;
    gpu.copy(buffer(done), static_cast<const std::byte*>(from) + done,
             std::min(step, bytes - done));
  };
  fetch(0);
  for (size_t done = 0; done < bytes; done += step) {
    gpu.wait();
    fetch(done + step);
    make_next(static_cast<std::byte*>(to) + done, 0, std::min(step, bytes - done),
              staging_threads(), copy_of(buffer(done)));
  }
  return true;
}

bool send_staged(CudaBackend& gpu, void* to, size_t bytes, int threads, const MakeBytes& make) {
  const auto lock = lock_staging(bytes);
  if (!lock) return false;
  const size_t step = staging_step(bytes);
  for (size_t done = 0; done < bytes; done += step) {
    const size_t size = std::min(step, bytes - done);
    std::byte* buffer = staging_memory() + done % (2 * step);
    try {
      make_next(buffer, done, size, threads, make);
    } catch (...) {
      gpu.wait();  // or an interrupt would hand over a buffer that is still being sent
      throw;
    }
    gpu.wait();  // for the other buffer, which is filled next
    gpu.copy(static_cast<std::byte*>(to) + done, buffer, size);
  }
  gpu.wait();
  return true;
}

}  // namespace

void CudaBackend::transfer(void* to, const void* from, size_t bytes) {
  const ScopedGpu current(gpu_);
  if (transfer_between_gpus(to, from, bytes)) return;
  const auto goes = [&](cudaMemoryType source, cudaMemoryType target) {
    return bytes >= kLeastStagedBytes && memory_type(from) == source && memory_type(to) == target;
  };
  if (goes(cudaMemoryTypeUnregistered, cudaMemoryTypeDevice) &&
      send_staged(*this, to, bytes, staging_threads(), copy_of(from))) {
    return;
  }
  if (goes(cudaMemoryTypeDevice, cudaMemoryTypeUnregistered) &&
      receive_staged(*this, to, from, bytes)) {
    return;
  }
  copy(to, from, bytes);
  wait();
}

void CudaBackend::make_on_host(void* to, size_t bytes, int threads, const MakeBytes& make) {
  const ScopedGpu current(gpu_);
  if (send_staged(*this, to, bytes, threads, make)) return;
  const Buffer<std::byte> buffer(*open_cpu(1), std::min(bytes, kStagingBytes));
  for (size_t done = 0; done < bytes; done += kStagingBytes) {
    const size_t size = std::min(kStagingBytes, bytes - done);
    make_next(buffer.data(), done, size, threads, make);
    transfer(static_cast<std::byte*>(to) + done, buffer.data(), size);
  }
}

}  // namespace isoboost::gpu
