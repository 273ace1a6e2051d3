#include "model/schema.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "base/error.h"
#include "base/integer_type.h"
#include "base/limits.h"
#include "base/text.h"

namespace isoboost {
namespace {

// `Key` is what is sorted: a view spares strings a copy.
template <class Key, class Value>
std::optional<Key> find_repeat(const std::vector<Value>& values) {
  std::vector<Key> keys(values.begin(), values.end());
  std::sort(keys.begin(), keys.end());
  const auto repeat = std::adjacent_find(keys.begin(), keys.end());
  return repeat == keys.end() ? std::nullopt : std::optional<Key>(*repeat);
}

void check_length(std::string_view list, int64_t length, int64_t columns) {
  if (length != 0 && length != columns) {
    throw InvalidArgument(list, " has ", length, " entries, but there are ", columns, " columns.");
  }
}

void check_names(const std::vector<std::string>& names) {
  if (const auto repeat = find_repeat<std::string_view>(names)) {
    throw InvalidArgument("feature_names has ", in_quotes(*repeat),
                          " twice, but names must be unique.");
  }
}

void check_types(const std::vector<std::string>& types) {
  for (size_t column = 0; column < types.size(); ++column) {
    const std::string& type = types[column];
    if (type != "c" && type != "q" && type != "float" && type != "int" && type != "i") {
      throw InvalidArgument("feature_types[", column, "] is ", in_quotes(type),
                            ", but must be 'c', 'q', 'float', 'int' or 'i'.");
    }
  }
}

void check_dictionary(const Schema& schema, size_t column) {
  const auto refuse = [&](const auto&... cause) {
    throw InvalidArgument("Column ", column_label(schema, column), " has ", cause..., ".");
  };
  const Dictionary& dictionary = schema.categories[column];
  if (!schema.is_categorical(column)) refuse("categories, so its feature type must be 'c'");
  if (!dictionary.strings.empty() && !dictionary.integers.empty()) {
    refuse("both string and integer categories");
  }
  if (dictionary.size() - 1 > kMaxCategoryCode) {
    refuse(dictionary.size(), " categories, but the limit is ", kMaxCategoryCode + 1);
  }
  if (const auto repeat = find_repeat<std::string_view>(dictionary.strings)) {
    refuse("the category ", in_quotes(*repeat), " twice");
  }
  if (const auto repeat = find_repeat<int64_t>(dictionary.integers)) {
    refuse("the category ", *repeat, " twice");
  }
  const int32_t type = dictionary.integer_type;
  if (!is_integer_type(type)) refuse("categories of type ", type, ", which is no integer type");
  for (const int64_t value : dictionary.integers) {
    if (wrap_integer(value, type) != value) {
      refuse("the category ", value, ", which does not fit its integer type");
    }
  }
}

// Whether the categories are numbers that are not all whole, which a dictionary holds as text.
bool has_fractions(const Dictionary& dictionary) {
  const auto is_number = [](const std::string& text) { return parse_float(text).has_value(); };
  const auto is_whole = [](const std::string& text) { return parse_integer(text).has_value(); };
  return std::ranges::all_of(dictionary.strings, is_number) &&
         !std::ranges::all_of(dictionary.strings, is_whole);
}

}  // namespace

std::string column_label(const Schema& schema, size_t column) {
  return schema.names.empty() ? concat(column) : in_quotes(schema.names[column]);
}

std::pair<Dictionary, Dictionary> in_common_form(Dictionary a, Dictionary b) {
  Dictionary& whole = a.integers.empty() ? b : a;
  if (!whole.integers.empty() && has_fractions(&whole == &a ? b : a)) {
    Dictionary text;
    for (const int64_t value : whole.integers) text.strings.push_back(concat(value));
    whole = std::move(text);
  }
  return {std::move(a), std::move(b)};
}

bool has_numbers_unlike_codes(const Dictionary& dictionary) {
  for (int64_t code = 0; code < std::ssize(dictionary.integers); ++code) {
    if (dictionary.integers[code] != code) return true;
  }
  return has_fractions(dictionary);
}

void refuse_bare_numbers(const Schema& schema, std::string_view owner) {
  const auto found = std::ranges::find_if(schema.categories, has_numbers_unlike_codes);
  if (found == schema.categories.end()) return;
  throw InvalidArgument("data: the categories of column ",
                        column_label(schema, found - schema.categories.begin()), " in ", owner,
                        " are numbers, so a plain array could hold either them or their codes. "
                        "Pass a frame in which the column is categorical or, for codes, a DMatrix "
                        "whose feature_types has 'c' there");
}

void check_schema(const Schema& schema, int64_t columns) {
  check_length("feature_names", std::ssize(schema.names), columns);
  check_length("feature_types", std::ssize(schema.types), columns);
  check_length("categories", std::ssize(schema.categories), columns);
  check_names(schema.names);
  check_types(schema.types);
  for (size_t column = 0; column < schema.categories.size(); ++column) {
    if (schema.has_dictionary(column)) check_dictionary(schema, column);
  }
}

}  // namespace isoboost
