#include "backend/cpu/cpu_backend.h"
#include "base/error.h"
#include "base/system.h"

namespace isoboost {
namespace cpu {

Device CpuBackend::device() const { return Device::cpu(); }

void* CpuBackend::allocate(size_t bytes) {
  void* data = os::allocate_aligned(bytes);
  if (!data) throw OutOfMemory("out of host memory: ", bytes, " more bytes are needed");
  return data;
}

void CpuBackend::release(void* data) noexcept { os::free_aligned(data); }

void CpuBackend::zero(void* data, size_t bytes) {
  if (bytes) memset(data, 0, bytes);
}

void CpuBackend::copy(void* to, const void* from, size_t bytes) {
  if (bytes) memcpy(to, from, bytes);
}

void CpuBackend::transfer(void* to, const void* from, size_t bytes) { copy(to, from, bytes); }
void CpuBackend::wait() {}
void CpuBackend::trim() noexcept {}
void CpuBackend::follow_stream(uintptr_t /*stream*/) {}

void CpuBackend::send(Backend& /*target*/, void* to, const void* from, size_t bytes) {
  copy(to, from, bytes);
}

void CpuBackend::add_integers(int64_t* totals, const int64_t* terms, int64_t count) {
  for (int64_t i = 0; i < count; ++i) totals[i] += terms[i];
}

}  // namespace cpu

std::shared_ptr<Backend> open_cpu(int threads) {
  return std::make_shared<cpu::CpuBackend>(threads);
}

}  // namespace isoboost
