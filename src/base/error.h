// Errors, which become status codes at the C boundary, and warnings, which queue per thread.
#pragma once

#include <locale>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>

#include "isoboost/isoboost.h"

namespace isoboost {

// Joins the parts of a message, with numbers spelt the same in any locale.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text.precision(8);
  (text << ... << parts);
  return text.str();
}

// The names of a table's entries, for a message.
template <class Table>
std::string list_names(const Table& table) {
  std::string names;
  for (const auto& entry : table) names += concat(names.empty() ? "" : ", ", entry.name);
  return names;
}

class Error : public std::runtime_error {
 public:
  Error(IsoStatus status, const std::string& message) : runtime_error(message), status_(status) {}
  IsoStatus status() const { return status_; }

 private:
  IsoStatus status_;
};

template <IsoStatus kStatus>
struct ErrorOf : Error {
  template <class... Parts>
  explicit ErrorOf(const Parts&... parts) : Error(kStatus, concat(parts...)) {}
};

using InvalidArgument = ErrorOf<ISO_INVALID_ARGUMENT>;
using NotImplemented = ErrorOf<ISO_NOT_IMPLEMENTED>;
using OutOfMemory = ErrorOf<ISO_OUT_OF_MEMORY>;
using DeviceError = ErrorOf<ISO_DEVICE_ERROR>;

// Queues a warning for the calling thread, unless the same one is already waiting.
void warn(std::string message);
std::optional<std::string> take_warning();
void discard_warnings();

}  // namespace isoboost
