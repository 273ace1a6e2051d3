#include "data/alignment.h"

#include <numeric>
#include <unordered_map>

#include "base/error.h"

namespace isoboost {
namespace {

// The place of each of `values` in `list`, or -1.
template <class T>
std::vector<int32_t> places_in(const std::vector<T>& list, const std::vector<T>& values) {
  std::unordered_map<T, int32_t> index;
  for (size_t i = 0; i < list.size(); ++i) index.emplace(list[i], static_cast<int32_t>(i));
  std::vector<int32_t> places;
  places.reserve(values.size());
  for (const T& value : values) {
    const auto found = index.find(value);
    places.push_back(found == index.end() ? -1 : found->second);
  }
  return places;
}

// Appends the model's code for each of the table's.
void append_codes(const Dictionary& known, const Dictionary& given, const std::string& column,
                  std::vector<float>& codes) {
  const auto [model, table] = in_common_form(known, given);
  const bool text = !table.strings.empty();
  if (text == model.strings.empty()) {
    throw InvalidArgument("data: the categories of column ", column, " are ",
                          text ? "strings" : "integers", ", but the model's are not");
  }
  const auto places =
      text ? places_in(model.strings, table.strings) : places_in(model.integers, table.integers);
  bool warned = false;
  for (size_t i = 0; i < places.size(); ++i) {
    codes.push_back(places[i] < 0 ? math::nan() : static_cast<float>(places[i]));
    if (places[i] >= 0 || std::exchange(warned, true)) continue;
    warn(concat("column ", column, " has categories that the model has not seen, such as '",
                text ? table.strings[i] : concat(table.integers[i]),
                "'; they are treated as missing"));
  }
}

}  // namespace

std::vector<int32_t> match_columns(const Schema& wanted, int32_t wanted_count, const Schema& given,
                                   int32_t given_count, bool by_name, std::string_view wanted_owner,
                                   std::string_view given_owner) {
  std::vector<int32_t> columns(wanted_count);
  std::iota(columns.begin(), columns.end(), 0);
  if (by_name && !wanted.names.empty() && !given.names.empty() && wanted.names != given.names) {
    columns = places_in(given.names, wanted.names);
    for (int32_t i = 0; i < wanted_count; ++i) {
      if (columns[i] >= 0) continue;
      throw InvalidArgument("feature_names mismatch: ", wanted_owner, " has a column ",
                            column_label(wanted, i), ", but ", given_owner, " does not");
    }
  }
  if (given_count != wanted_count) {
    throw InvalidArgument("the number of columns must match: ", wanted_owner, " has ", wanted_count,
                          ", but ", given_owner, " has ", given_count);
  }
  return columns;
}

void require_names(const Schema& model, const Schema& matrix) {
  if (model.names.empty() || !matrix.names.empty()) return;
  throw InvalidArgument("feature_names mismatch: the model's columns have names, such as ",
                        column_label(model, 0), ", but the matrix has none");
}

Alignment align(const Schema& model, int32_t model_columns, const Schema& table,
                int32_t table_columns, bool by_name) {
  const bool widens = table.open_ended && table.names.empty() && table_columns < model_columns;
  const auto columns =
      match_columns(model, model_columns, table, widens ? model_columns : table_columns, by_name,
                    "the model", "data");
  Alignment alignment;
  bool changed = widens;
  for (int32_t feature = 0; feature < model_columns; ++feature) {
    const int32_t column = columns[feature];
    if (column >= table_columns) {
      alignment.sources.push_back({ColumnSource::kAbsent, 0, 0});
      continue;
    }
    ColumnSource source = {column, 0, static_cast<int64_t>(alignment.codes.size())};
    if (table.has_dictionary(column)) {
      if (!model.types.empty() && !model.is_categorical(feature)) {
        throw InvalidArgument("data: column ", column_label(table, column),
                              " is categorical, but the model was trained on numbers there");
      }
      if (model.has_dictionary(feature) && model.categories[feature] != table.categories[column]) {
        append_codes(model.categories[feature], table.categories[column],
                     column_label(table, column), alignment.codes);
        source.code_count = static_cast<int32_t>(table.categories[column].size());
      }
    } else if (model.has_dictionary(feature) && !table.types.empty() &&
               !table.is_categorical(column)) {
      throw InvalidArgument("data: column ", column_label(table, column),
                            " holds numbers, but the model was trained on categories there");
    }
    changed |= column != feature || source.code_count > 0;
    alignment.sources.push_back(source);
  }
  return changed ? alignment : Alignment{};
}

InheritedMissing::InheritedMissing(const Reading& table, float marker, bool zeros_absent)
    : marker_(table.has_marker() || table.only_nan ? math::nan() : marker),
      zero_(zeros_absent && table.zeros >= ZeroForm::kStored && table.missing != 0) {}

void InheritedMissing::add_to(Alignment& alignment, const Schema& table, int32_t features) const {
  if (!any()) return;
  for (auto i = static_cast<int32_t>(alignment.sources.size()); i < features; ++i) {
    alignment.sources.push_back({i});
  }
  for (ColumnSource& source : alignment.sources) {
    if (source.column == ColumnSource::kAbsent || table.has_dictionary(source.column)) continue;
    source.missing = marker_;
    source.zero_is_missing = zero_;
  }
}

Reading InheritedMissing::applied_to(Reading table) const {
  if (!table.has_marker()) table.missing = marker_;
  if (zero_) table.zeros = ZeroForm::kAbsent;
  return table;
}

Buffer<float> apply_alignment(Backend& backend, const RowSource& rows, const Alignment& alignment) {
  const auto sources = upload(backend, alignment.sources);
  const auto codes = upload(backend, alignment.codes);
  Buffer<float> aligned(backend, rows.floats.rows * sources.size());
  backend.align_columns(rows, sources.data(), static_cast<int32_t>(sources.size()), codes.data(),
                        aligned.data());
  return aligned;
}

}  // namespace isoboost
