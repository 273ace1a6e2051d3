// What is known about a table's columns besides their values.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "isoboost/isoboost.h"
#include "model/reading.h"

namespace isoboost {

// The values that a categorical column's codes stand for. At most one of the lists is filled;
// neither is for a numeric column or for raw codes.
struct Dictionary {
  std::vector<std::string> strings;
  std::vector<int64_t> integers;     // of an ISO_UINT64 dictionary, the same bits
  int32_t integer_type = ISO_INT64;  // only the model file cares

  size_t size() const { return strings.size() + integers.size(); }
  bool operator==(const Dictionary& other) const {
    return strings == other.strings && integers == other.integers;
  }
};

// Each list is empty or has an entry for every column.
struct Schema {
  std::vector<std::string> names;
  std::vector<std::string> types;  // XGBoost's spellings
  std::vector<Dictionary> categories;
  // Of a matrix made from sparse input, whose width is often only that of its last entry: a wider
  // model's other columns are missing.
  bool open_ended = false;
  Reading reading;  // of a table or a matrix

  bool is_categorical(size_t column) const { return !types.empty() && types[column] == "c"; }
  bool has_dictionary(size_t column) const {
    return !categories.empty() && categories[column].size() > 0;
  }
};

// A column's name in quotes, or its number: for messages.
std::string column_label(const Schema& schema, size_t column);

// Float categories are integers in a table where all happen to be whole, and otherwise text. If one
// of these is of each form, this gives both as text. Any others stay as they are.
std::pair<Dictionary, Dictionary> in_common_form(Dictionary a, Dictionary b);
// Whether the categories are numbers, and a bare one could be taken for the code of another.
bool has_numbers_unlike_codes(const Dictionary& dictionary);
// For a table without types: throws if a column of `owner` has such categories.
void refuse_bare_numbers(const Schema& schema, std::string_view owner);

// Refuses lists of the wrong length, unknown types, and repeated names or categories.
void check_schema(const Schema& schema, int64_t columns);

}  // namespace isoboost
