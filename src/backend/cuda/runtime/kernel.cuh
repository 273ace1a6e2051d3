// Kernels that can serve several models in one launch.
//
// Such a kernel is written as a KERNEL_BODY function, which takes structures by const reference and
// does not use the grid's third axis. `batchable` wraps it twice: once with the arguments of a
// plain launch, and once with those of the model that blockIdx.z chooses. nvcc cannot do that
// for a template whose argument is a lambda.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "backend/lanes.h"
#include "math/basics.h"

#define KERNEL_BODY __device__ __forceinline__

namespace isoboost::gpu {

constexpr int kMostArguments = 8;

// The compiler cannot tell where a lane's pointers lead, and would allow for shared memory in each
// atomic operation.
template <class T>
__device__ T* in_global(T* pointer) {
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

template <class... Parameters>
struct Kernel {
  void* alone;
  void* batched;
  bool waits;  // for the kernel before it, so that a graph may start it early
};

// From Hopper on, a graph may start a kernel while the one before still runs, which hides the time
// of a launch. The kernel waits here, which lets the next start in turn. All kernels further back
// have ended by the time that it starts.
//
// Blocks have one axis, so this is always true. Testing it keeps reads of constant data after it.
[[nodiscard]] __device__ inline bool await_earlier_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
  return blockDim.y == 1;
#else
  return true;
#endif
}

// A body that takes one of these calls await_earlier_kernel itself, in every thread. Until then it
// writes no global memory, and reads none that the kernel before it writes.
struct HeadStart {
  bool taken;  // if not, the wait is over before the body begins
};

// Reads the arguments into the cache, and then waits unless the body will.
template <class... Arguments>
__device__ bool start_body(const Arguments&... arguments) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  uint32_t seen = 0;
  bool early = false;
  const auto read = [&]<class T>(const T& argument) {
    if constexpr (std::is_same_v<T, HeadStart>) {
      early = argument.taken;
    } else if constexpr (sizeof(T) >= 4 && alignof(T) >= 4) {
#pragma unroll
      for (size_t i = 0; i < math::min<size_t>(sizeof(T), 1024) / 4; i += 16) {
        seen ^= reinterpret_cast<const uint32_t*>(&argument)[i];
      }
    }
  };
  (read(arguments), ...);
  // This never holds, but keeps those reads before the wait.
  if (seen == 1 && blockDim.z > 1) return false;
  if (!early) return await_earlier_kernel();
  // The processor's cache may hold what earlier kernels have since overwritten.
  asm volatile("fence.acq_rel.gpu;" ::: "memory");
#endif
  return true;
}

// Where each lane's arguments start among the bytes of all.
template <size_t kArguments>
struct ArgumentStarts {
  uint32_t of[kMostLanes][kArguments];
};

// Turing's processors hold only 1,024 threads.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == 750
#define RESIDENT_BLOCKS(threads, wanted) ((threads) * (wanted) > 1024 ? 1024 / (threads) : (wanted))
#else
#define RESIDENT_BLOCKS(threads, wanted) (wanted)
#endif

template <auto kBody, int kThreads, int kResident, class... Parameters>
__global__ void __launch_bounds__(kThreads, RESIDENT_BLOCKS(kThreads, kResident))
    alone_kernel(const __grid_constant__ Parameters... arguments) {
  if (start_body(arguments...)) kBody(arguments...);
}

template <auto kBody, class... Parameters, size_t... kIndices>
KERNEL_BODY void call_with(const std::byte* bytes, const uint32_t* starts,
                           std::index_sequence<kIndices...> /*indices*/) {
  if (!start_body()) return;
  kBody(*reinterpret_cast<const Parameters*>(bytes + starts[kIndices])...);
}

template <auto kBody, int kThreads, int kResident, class... Parameters>
__global__ void __launch_bounds__(kThreads, RESIDENT_BLOCKS(kThreads, kResident))
    batched_kernel(const std::byte* __restrict__ bytes,
                   const __grid_constant__ ArgumentStarts<sizeof...(Parameters)> starts) {
  call_with<kBody, Parameters...>(bytes, starts.of[blockIdx.z],
                                  std::index_sequence_for<Parameters...>());
}

template <class Body>
struct Wrappers;

template <class... Parameters>
struct Wrappers<void (*)(Parameters...)> {
  static_assert(sizeof...(Parameters) <= kMostArguments);

  template <auto kBody, int kThreads, int kResident, bool kBatched>
  static Kernel<std::decay_t<Parameters>...> of() {
    void* batched = nullptr;
    if constexpr (kBatched) {
      batched = reinterpret_cast<void*>(
          batched_kernel<kBody, kThreads, kResident, std::decay_t<Parameters>...>);
    }
    return {reinterpret_cast<void*>(
                alone_kernel<kBody, kThreads, kResident, std::decay_t<Parameters>...>),
            batched, true};
  }
};

// The kernel to give to `launch`. The two numbers are those of __launch_bounds__; 0 blocks leaves
// the registers to the compiler.
template <auto kBody, int kThreads, int kResident = 0>
auto batchable() {
  return Wrappers<decltype(kBody)>::template of<kBody, kThreads, kResident, true>();
}

// The same for a kernel that several models seldom share, which halves its code.
template <auto kBody, int kThreads, int kResident = 0>
auto unbatched() {
  return Wrappers<decltype(kBody)>::template of<kBody, kThreads, kResident, false>();
}

}  // namespace isoboost::gpu
