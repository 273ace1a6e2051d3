// What all functions of the C ABI share: handles, argument checks and the catch-all.
#pragma once

#include "base/error.h"
#include "base/float_mode.h"
#include "collective/collective.h"
#include "matrix/matrix.h"
#include "params/values.h"

struct IsoMatrix {
  std::shared_ptr<isoboost::Matrix> matrix;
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

// Keeps a result until this thread returns another of the same type.
template <class T>
const T& lend(T value) {
  thread_local T kept;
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
