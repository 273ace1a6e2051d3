// Updating an integer that other threads may update, on the host or on a GPU.
#pragma once

#include "math/fixed_point.h"

namespace isoboost {

// `alone` promises that no other thread uses the address, which saves a CPU its bus lock.
HOST_DEVICE void atomic_add(int64_t* to, int64_t value, bool alone = false) {
  if (alone) {
    *to += value;
  } else if (value != 0) {
#ifdef __CUDA_ARCH__
    atomicAdd(reinterpret_cast<unsigned long long*>(to), static_cast<unsigned long long>(value));
#else
    __atomic_fetch_add(to, value, __ATOMIC_RELAXED);
#endif
  }
}

HOST_DEVICE void atomic_add(GradSum* to, GradSum value, bool alone = false) {
  atomic_add(&to->g, value.g, alone);
  atomic_add(&to->h, value.h, alone);
}

HOST_DEVICE void atomic_add(LongSum* to, LongSum value) {
  atomic_add(&to->high, value.high);
  atomic_add(&to->low, value.low);
}

// Leaves the greater of the two.
HOST_DEVICE void atomic_max(uint32_t* to, uint32_t value) {
#ifdef __CUDA_ARCH__
  atomicMax(to, value);
#else
  uint32_t seen = __atomic_load_n(to, __ATOMIC_RELAXED);
  while (seen < value &&
         !__atomic_compare_exchange_n(to, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
#endif
}

#ifdef __CUDACC__
__device__ inline void atomic_max(uint64_t* to, uint64_t value) {
  atomicMax(reinterpret_cast<unsigned long long*>(to), value);
}
#endif

}  // namespace isoboost
