// What all of XGBoost's C functions share: return codes, the log, and JSON arguments.
#pragma once

#include <span>

#include "base/json_field.h"
#include "capi/boundary.h"
#include "isoboost/xgboost/c_api.h"

namespace isoboost::xgb {

using capi::required;

// Hands a line to the calling thread's log callback.
void log_line(const std::string& line);
// Logs the waiting warnings, and returns 0.
int succeed() noexcept;
// Also keeps the message of the exception being handled, and returns -1.
int fail() noexcept;

template <class Work>
int answer(Work work) noexcept {
  try {
    work();
  } catch (...) {
    return fail();
  }
  return succeed();
}

// Throws if a call of our own C ABI has failed.
void check(IsoStatus status);

// `first` may be null if there are no items.
template <class T>
std::span<const T> items_at(const T* first, uint64_t count, const char* name) {
  if (count > PTRDIFF_MAX / sizeof(T)) {
    throw InvalidArgument(name, " has ", count, " items, which is more than memory can hold");
  }
  return {count ? required(first, name) : nullptr, count};
}

std::vector<std::string> read_texts(const char* const* texts, uint64_t count, const char* name);

// A list of [name, value], all strings.
ParamList read_pairs(const JsonField& list);

// Null counts as absent.
std::optional<JsonField> find_given(const JsonField& object, std::string_view key);

// An argument of JSON text. The getters are for an object, and give the fallback if a key is
// absent.
class JsonArgument {
 public:
  JsonArgument(const char* text, const char* name);

  JsonField root() const { return {json_, name_}; }
  int32_t integer(std::string_view key, int32_t fallback = 0) const;
  bool flag(std::string_view key, bool fallback = false) const;
  float real(std::string_view key, float fallback) const;
  // Empty if the key is absent.
  std::string text(std::string_view key) const;
  float missing() const { return real("missing", math::nan()); }

 private:
  Json json_;
  const char* name_;
};

}  // namespace isoboost::xgb
