#include "model/schema_json.h"

#include "base/integer_type.h"
#include "base/json_field.h"

namespace isoboost {
namespace {

template <class Item>
Json list_or_null(const std::vector<Item>& items) {
  return items.empty() ? Json() : Json(Json::Array(items.begin(), items.end()));
}

Json write_dictionary(const Dictionary& dictionary) {
  if (dictionary.size() == 0) return nullptr;
  if (!dictionary.strings.empty()) return json_object("strings", list_or_null(dictionary.strings));
  return json_object("integers", Json::Integers{dictionary.integers, dictionary.integer_type},
                     "type", dictionary.integer_type);
}

Dictionary read_dictionary(const JsonField& field) {
  Dictionary dictionary;
  if (field.is<std::nullptr_t>()) return dictionary;
  const auto strings = field.find("strings");
  if (strings.has_value() == field.find("integers").has_value()) {
    field.refuse("must have either 'strings' or 'integers'");
  }
  if (strings) {
    dictionary.strings = strings->strings();
    return dictionary;
  }
  if (const auto type = field.find("type")) {
    if (!is_integer_type(type->integer())) {
      type->refuse("is ", type->integer(), ", which is no integer type");
    }
    dictionary.integer_type = static_cast<int32_t>(type->integer());
  }
  dictionary.integers = field.at("integers").integers(is_unsigned_type(dictionary.integer_type));
  return dictionary;
}

}  // namespace

std::string schema_to_json(const Schema& schema) {
  Json::Array categories;
  categories.reserve(schema.categories.size());
  for (const Dictionary& entry : schema.categories) categories.push_back(write_dictionary(entry));
  return write_json(json_object("names", list_or_null(schema.names), "types",
                                list_or_null(schema.types), "categories",
                                list_or_null(categories)));
}

Schema schema_from_json(std::string_view json, Schema base) {
  const Json document = read_json(json);
  for (const auto& [key, field] : JsonField(document, "schema").members()) {
    const bool clears = field.is<std::nullptr_t>();
    if (key == "names" || key == "types") {
      (key == "names" ? base.names : base.types) =
          clears ? std::vector<std::string>() : field.strings();
    } else if (key == "categories") {
      base.categories.clear();
      if (clears) continue;
      for (const JsonField& item : field.items()) base.categories.push_back(read_dictionary(item));
    } else if (key == "only_nan") {
      base.reading.only_nan = field.integer() != 0;
    } else {
      field.refuse("is unknown; the keys are 'names', 'types', 'categories' and 'only_nan'");
    }
  }
  return base;
}

std::string to_json(const std::map<std::string, std::string>& strings) {
  return write_json(Json::Object(strings.begin(), strings.end()));
}

std::string to_json(const std::vector<std::pair<std::string, std::string>>& pairs) {
  Json::Array items;
  items.reserve(pairs.size());
  for (const auto& [name, value] : pairs) items.emplace_back(Json::Array{name, value});
  return write_json(std::move(items));
}

}  // namespace isoboost
