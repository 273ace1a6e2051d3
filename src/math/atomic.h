// Updating an integer that other threads may update, on the host or on a GPU.
#pragma once

#include "math/fixed_point.h"

namespace isoboost {

// `alone` promises that no other thread uses the address, which saves a CPU its bus lock.
HOST_DEVICE void add_shared(int64_t* to, int64_t value, bool alone = false) {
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

HOST_DEVICE void add_shared(Sums* to, Sums value, bool alone = false) {
  add_shared(&to->g, value.g, alone);
  add_shared(&to->h, value.h, alone);
}

HOST_DEVICE void add_shared(LongSum* to, LongSum value) {
  add_shared(&to->high, value.high);
  add_shared(&to->low, value.low);
}

// Leaves the greater of the two.
HOST_DEVICE void raise_shared(uint32_t* to, uint32_t value) {
#ifdef __CUDA_ARCH__
  atomicMax(to, value);
#else
  uint32_t seen = __atomic_load_n(to, __ATOMIC_RELAXED);
  while (seen < value &&
         !__atomic_compare_exchange_n(to, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
#endif
}

}  // namespace isoboost
