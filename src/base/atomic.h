// Adding to an integer that other threads may add to, on the host or on a GPU.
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

}  // namespace isoboost
