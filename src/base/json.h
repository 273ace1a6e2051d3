// A JSON document in memory, and its two encodings: JSON text and UBJSON.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "isoboost/isoboost.h"

namespace isoboost {

// Reals are float32, as everything in a model is. Lists of numbers are packed, so that a large
// model does not cost a Json for each number.
struct Json {
  using Array = std::vector<Json>;
  using Object = std::vector<std::pair<std::string, Json>>;  // written in this order
  using Floats = std::vector<float>;
  struct Integers {
    std::vector<int64_t> values;  // of ISO_UINT64, the same bits
    int32_t type = ISO_INT64;     // the width that UBJSON gives them

    bool operator==(const Integers&) const = default;
  };

  // The readers use uint64_t only for what int64_t cannot hold.
  using Value = std::variant<std::nullptr_t, bool, int64_t, uint64_t, float, std::string, Array,
                             Object, Integers, Floats>;

  Json() = default;
  template <class T>
  requires(!std::is_same_v<T, Json> && std::is_constructible_v<Value, T>) Json(T held)
      : value(std::move(held)) {}

  template <class T>
  const T* get_if() const {
    return std::get_if<T>(&value);
  }

  bool operator==(const Json&) const = default;

  Value value;
};

// An object from alternating keys and values. Unlike a braced list, this moves the values.
template <class... Rest>
Json::Object json_object(std::string key, Json value, Rest... rest) {
  Json::Object members;
  if constexpr (sizeof...(rest) > 0) members = json_object(std::move(rest)...);
  members.emplace(members.begin(), std::move(key), std::move(value));
  return members;
}

// Adds to a list, which starts as an empty Array and stays packed while it holds only integers or
// only reals.
void append_item(Json& list, Json item);

// The readers take untrusted bytes and throw InvalidArgument. They nest no deeper than this, their
// memory is proportional to the input, and every string that they return is UTF-8.
constexpr int kMaxJsonDepth = 64;

// Also takes NaN, Infinity and -Infinity.
Json read_json(std::string_view text);
Json read_ubjson(std::string_view bytes);

std::string write_json(const Json& json);

// Arrays are counted and lengths are 64-bit, which is all that XGBoost and shap read. Unsigned
// integers wider than a byte keep their bits under the signed type of their width.
std::string write_ubjson(const Json& json);

}  // namespace isoboost
