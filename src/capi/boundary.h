// What all functions of the C ABI share: handles, argument checks and the catch-all.
#pragma once

#include <mutex>
#include <shared_mutex>
#include <utility>

#include "base/error.h"
#include "base/float_mode.h"
#include "base/interrupt.h"
#include "base/system.h"
#include "collective/collective.h"
#include "matrix/matrix.h"
#include "params/values.h"

struct IsoMatrix {
  std::shared_ptr<isoboost::Matrix> matrix;
  // Calls that only read the matrix share this, and take it before a booster's lock. A builder can
  // outlive its reference's handle, so it keeps a copy of the handle.
  std::shared_ptr<std::shared_mutex> mutex = std::make_shared<std::shared_mutex>();
};

struct IsoCollective {
  std::shared_ptr<isoboost::Collective> shards;
};

namespace isoboost::capi {

// Keeps the message of the exception being handled, and returns its status.
IsoStatus record_failure() noexcept;

template <class Work>
IsoStatus guarded(Work work) noexcept {
  try {
    const StandardFloatMode mode;
    const InterruptScope interrupts(start_interruptible_call());
    work();
    return ISO_OK;
  } catch (...) {
    return record_failure();
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  if (!pointer) throw InvalidArgument(name, " is null, but it is required");
  return pointer;
}

using ReadLock = std::shared_lock<std::shared_mutex>;

// Keeps other threads from changing a matrix. A null handle needs no lock.
inline ReadLock lock_for_reading(const IsoMatrix* handle) {
  return handle ? ReadLock(*handle->mutex) : ReadLock();
}

// The same for two matrices, which may be one.
inline std::pair<ReadLock, ReadLock> lock_for_reading(const IsoMatrix* one,
                                                      const IsoMatrix* other) {
  if (!one || !other) return {lock_for_reading(one), lock_for_reading(other)};
  if (one->mutex == other->mutex) return {lock_for_reading(one), ReadLock()};
  std::pair locks(ReadLock(*one->mutex, std::defer_lock), ReadLock(*other->mutex, std::defer_lock));
  std::lock(locks.first, locks.second);
  return locks;
}

// Calls work(matrix) while no other thread changes the matrix.
template <class Work>
IsoStatus reading(const IsoMatrix* handle, Work work) noexcept {
  return guarded([&] {
    const ReadLock lock = lock_for_reading(required(handle, "matrix"));
    work(std::as_const(*handle->matrix));
  });
}

// Calls work(matrix) while no other thread uses the matrix. No interrupt leaves it half changed.
template <class Work>
IsoStatus changing(IsoMatrix* handle, Work work) noexcept {
  return guarded([&] {
    const std::lock_guard lock(*required(handle, "matrix")->mutex);
    const InterruptScope uninterrupted(nullptr);
    work(*handle->matrix);
  });
}

struct Lending;

// Keeps a result until this thread returns another of the same type.
template <class T>
const T& lend(T value) {
  T& kept = os::per_thread<T, Lending>();
  kept = std::move(value);
  return kept;
}

Table read_table(const IsoTable* table);

ParamList read_params(const char* const* names, const char* const* values, int64_t count);

// Empty for a null pointer.
std::optional<ArrayView> read_array(const IsoArray* array, std::string_view name);

template <class T>
const T* pointer_to(const std::optional<T>& value) {
  return value ? &*value : nullptr;
}

}  // namespace isoboost::capi
