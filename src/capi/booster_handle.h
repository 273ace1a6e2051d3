// A booster behind the C ABI, and its lock.
#pragma once

#include "booster/booster.h"
#include "capi/boundary.h"

struct IsoBooster {
  isoboost::Booster booster;
  std::mutex mutex;
};

namespace isoboost::capi {

// Calls work(booster) under the locks of the booster and of a matrix that it reads.
template <class Work>
IsoStatus with_booster(IsoBooster* handle, const IsoMatrix* matrix, Work work) noexcept {
  return guarded([&] {
    const ReadLock matrix_lock = lock_for_reading(matrix);
    const std::lock_guard lock(required(handle, "booster")->mutex);
    work(handle->booster);
    if (handle->booster.params().verbosity == 0) discard_warnings();
  });
}

template <class Work>
IsoStatus with_booster(IsoBooster* handle, Work work) noexcept {
  return with_booster(handle, nullptr, work);
}

}  // namespace isoboost::capi
