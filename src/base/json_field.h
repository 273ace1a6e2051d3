// Typed access to an untrusted document, with errors that name the place.
#pragma once

#include <map>
#include <optional>

#include "base/error.h"
#include "base/json.h"

namespace isoboost {

// A view of one value and its path. Whatever is absent or of another type throws InvalidArgument.
class JsonField {
 public:
  JsonField(const Json& json, std::string path) : json_(&json), path_(std::move(path)) {}

  // The cause continues a sentence that starts with the path.
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... cause) const {
    throw InvalidArgument(path_, " ", cause..., ".");
  }

  template <class T>
  bool is() const {
    return json_->get_if<T>() != nullptr;
  }

  // Of a repeated key, the last counts.
  std::optional<JsonField> find(std::string_view key) const;
  JsonField at(std::string_view key) const;
  std::map<std::string, JsonField> members() const;

  // The items of a list that does not hold only numbers.
  std::vector<JsonField> items() const;

  const std::string& string() const;
  int64_t integer() const;
  bool boolean() const { return as<bool>("true or false"); }
  // Any number, as the nearest float32.
  float real() const;

  std::vector<std::string> strings() const;
  std::vector<float> floats() const;

  // Booleans count as 0 and 1. Only if `as_unsigned` may values reach 2^63, and none be negative.
  std::vector<int64_t> integers(bool as_unsigned = false) const;

 private:
  template <class T>
  const T& as(std::string_view description) const {
    if (const T* held = json_->get_if<T>()) return *held;
    refuse("must be ", description);
  }

  const Json* json_;
  std::string path_;
};

}  // namespace isoboost
