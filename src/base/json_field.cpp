#include "base/json_field.h"

#include <algorithm>

#include "base/text.h"

namespace isoboost {

std::optional<JsonField> JsonField::find(std::string_view key) const {
  const auto& object = as<Json::Object>("an object");
  for (auto member = object.rbegin(); member != object.rend(); ++member) {
    if (member->first == key) return JsonField(member->second, path_ + '.' + member->first);
  }
  return std::nullopt;
}

JsonField JsonField::at(std::string_view key) const {
  if (auto field = find(key)) return std::move(*field);
  refuse("lacks the key '", key, "'");
}

std::map<std::string, JsonField> JsonField::members() const {
  std::map<std::string, JsonField> fields;
  for (const auto& [key, member] : as<Json::Object>("an object")) {
    fields.insert_or_assign(key, JsonField(member, path_ + '[' + in_quotes(key) + ']'));
  }
  return fields;
}

std::vector<JsonField> JsonField::items() const {
  const auto& array = as<Json::Array>("a list of objects");
  std::vector<JsonField> fields;
  fields.reserve(array.size());
  for (const Json& item : array) {
    fields.emplace_back(item, path_ + '[' + std::to_string(fields.size()) + ']');
  }
  return fields;
}

const std::string& JsonField::string() const { return as<std::string>("a string"); }

int64_t JsonField::integer() const { return as<int64_t>("an integer"); }

float JsonField::real() const {
  if (const auto* whole = json_->get_if<int64_t>()) return static_cast<float>(*whole);
  if (const auto* large = json_->get_if<uint64_t>()) return static_cast<float>(*large);
  return as<float>("a number");
}

std::vector<std::string> JsonField::strings() const {
  std::vector<std::string> values;
  for (const Json& item : as<Json::Array>("a list of strings")) {
    const auto* text = item.get_if<std::string>();
    if (!text) refuse("must be a list of strings");
    values.push_back(*text);
  }
  return values;
}

std::vector<float> JsonField::floats() const {
  if (const auto* packed = json_->get_if<Json::Floats>()) return *packed;
  std::vector<float> values;
  if (const auto* packed = json_->get_if<Json::Integers>()) {
    for (const int64_t integer : packed->values) values.push_back(static_cast<float>(integer));
    return values;
  }
  for (const Json& item : as<Json::Array>("a list of numbers")) {
    const auto* real = item.get_if<float>();
    const auto* integer = item.get_if<int64_t>();
    if (!real && !integer) refuse("must be a list of numbers");
    values.push_back(real ? *real : static_cast<float>(*integer));
  }
  return values;
}

std::vector<int64_t> JsonField::integers(bool as_unsigned) const {
  const char* description =
      as_unsigned ? "a list of unsigned 64-bit integers" : "a list of signed 64-bit integers";
  const auto allowed = [&](int64_t integer) { return !as_unsigned || integer >= 0; };
  if (const auto* packed = json_->get_if<Json::Integers>()) {
    if (!std::ranges::all_of(packed->values, allowed)) refuse("must be ", description);
    return packed->values;
  }
  std::vector<int64_t> values;
  for (const Json& item : as<Json::Array>(description)) {
    if (const auto* integer = item.get_if<int64_t>(); integer && allowed(*integer)) {
      values.push_back(*integer);
    } else if (const auto* large = item.get_if<uint64_t>(); large && as_unsigned) {
      values.push_back(static_cast<int64_t>(*large));
    } else if (const auto* flag = item.get_if<bool>()) {
      values.push_back(*flag);
    } else {
      refuse("must be ", description);
    }
  }
  return values;
}

}  // namespace isoboost
