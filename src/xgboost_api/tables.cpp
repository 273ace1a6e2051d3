#include "xgboost_api/tables.h"

#include <algorithm>

#include "base/integer_type.h"
#include "base/text.h"
#include "model/schema_json.h"

namespace isoboost::xgb {
namespace {

IsoArray read_vector(const JsonField& field, Place place) {
  const IsoArray array = read_interface(field, place);
  if (array.columns != 1) field.refuse("must be a vector");
  return array;
}

std::vector<int64_t> integers_of(const IsoArray& array, const char* name) {
  return read_integers(view_array(array, name), name);
}

std::vector<std::string> read_arrow_strings(const JsonField& field, Place place) {
  const std::vector<int64_t> offsets =
      integers_of(read_vector(field.at("offsets"), place), "offsets");
  if (offsets.size() < 2) return {};
  IsoArray values = read_vector(field.at("values"), place);
  if (element_bytes(values.type) != 1) field.at("values").refuse("must hold bytes");
  // For cuDF, clients leave the length to the offsets.
  if (values.memory == ISO_CUDA_MEMORY && values.rows == 0) values.rows = offsets.back();
  if (offsets[0] < 0 || !std::ranges::is_sorted(offsets) || offsets.back() > values.rows) {
    field.at("offsets").refuse("must not fall, and must lie within the ", values.rows, " bytes");
  }
  const HostArray text(values, "values");
  std::vector<std::string> strings;
  for (size_t i = 1; i < offsets.size(); ++i) {
    strings.emplace_back(text.bytes().begin() + offsets[i - 1], text.bytes().begin() + offsets[i]);
    if (!is_utf8(strings.back())) field.refuse("has ", in_quotes(strings.back()), ", not UTF-8");
  }
  return strings;
}

Dictionary read_categories(const JsonField& field, Place place) {
  if (field.find("offsets")) return {.strings = read_arrow_strings(field, place)};
  const IsoArray values = read_vector(field, place);
  if (values.rows == 0) return {};
  if (!is_integer_type(values.type)) {
    field.refuse("holds floats, but categories must be integers or strings");
  }
  return {.integers = integers_of(values, "categories"), .integer_type = values.type};
}

// Arrow's validity bits, from the lowest of each byte.
std::vector<char> read_validity(const JsonField& mask, const IsoArray& values) {
  IsoArray bits = read_vector(mask, values.memory == ISO_CUDA_MEMORY ? Place::kCuda : Place::kHost);
  if (bits.rows != values.rows || bits.type != ISO_UINT8 ||
      mask.at("typestr").string().ends_with("b1")) {
    mask.refuse("must have the type '<t1', and a bit for each of the ", values.rows, " rows");
  }
  bits.rows = bits.rows / 8 + (bits.rows % 8 > 0);
  bits.row_stride = 1;
  return HostArray(bits, "mask").bytes();
}

// The values on their own device, with NaN for each whose bit in `valid` is 0 or lacking.
IsoArray fill_missing(const IsoArray& values, const std::vector<char>& valid, GivenTable& owner) {
  const HostArray copy(values, "data");
  const ArrayView view = view_array(copy.array(), "data");
  std::vector<double> numbers(view.rows, math::nan());
  const int64_t masked = std::min<int64_t>(view.rows, std::ssize(valid) * 8);
  visit_element_type(view.type, [&]<class T>(T /*element*/) {
    using Number = std::conditional_t<std::is_arithmetic_v<T>, double, float>;
    for (int64_t row = 0; row < masked; ++row) {
      if (valid[row / 8] >> (row % 8) & 1) numbers[row] = static_cast<Number>(view.at<T>(row, 0));
    }
  });
  const auto backend = open_backend(view_array(values, "data").device, 1);
  IsoArray array = contiguous(owner.filled.emplace_back(upload(*backend, numbers)).data(),
                              ISO_FLOAT64, view.rows);
  if (backend->device().is_gpu()) array.memory = ISO_CUDA_MEMORY;
  return array;
}

void add_column(const JsonField& column, Place place, GivenTable& table) {
  const bool categorical = column.is<Json::Array>();
  const std::vector<JsonField> parts = categorical ? column.items() : std::vector{column};
  if (categorical && parts.size() != 2) column.refuse("must be a pair: categories, then codes");
  Dictionary dictionary = categorical ? read_categories(parts[0], place) : Dictionary();
  IsoArray values = read_vector(parts.back(), place);
  if (categorical && dictionary.size() == 0) {
    values = fill_missing(values, {}, table);  // without a dictionary, -1 would be a raw code
  } else if (const auto mask = find_given(parts.back(), "mask")) {
    values = fill_missing(values, read_validity(*mask, values), table);
  }
  table.blocks.push_back(values);
  table.schema.types.emplace_back(categorical ? "c" : "q");
  table.schema.categories.push_back(std::move(dictionary));
}

}  // namespace

int64_t GivenTable::columns() const {
  if (sparse) return sparse->columns;
  return blocks.size() == 1 ? blocks[0].columns : std::ssize(blocks);
}

IsoTable GivenTable::view(float missing) {
  const bool bare = schema.names.empty() && schema.types.empty() && schema.categories.empty();
  if (!bare) schema_text_ = schema_to_json(schema);
  return {blocks.data(), std::ssize(blocks), missing, bare ? nullptr : schema_text_.c_str(),
          capi::pointer_to(sparse)};
}

GivenTable dense_table(const IsoArray& values) {
  GivenTable table;
  table.blocks = {values};
  return table;
}

GivenTable sparse_table(int32_t format, const IsoArray& indptr, const IsoArray& indices,
                        const IsoArray& values, uint64_t breadth) {
  if (indptr.rows < 1) throw InvalidArgument("indptr is empty, but it must start with 0");
  if (breadth == 0) {
    for (const int64_t index : integers_of(indices, "indices")) {
      if (index >= 0) breadth = std::max(breadth, static_cast<uint64_t>(index) + 1);
    }
  }
  GivenTable table;
  table.sparse = {
      values, indptr, indices, format, 0, indptr.rows - 1, static_cast<int64_t>(breadth)};
  if (format == ISO_SPARSE_CSC) std::swap(table.sparse->rows, table.sparse->columns);
  return table;
}

GivenTable read_dense(const char* data, Place place) {
  return dense_table(read_interface(data, "data", place));
}

GivenTable read_sparse(int32_t format, const char* indptr, const char* indices, const char* values,
                       uint64_t breadth) {
  const IsoArray major = read_interface(indptr, "indptr", Place::kHost);
  const IsoArray minor = read_interface(indices, "indices", Place::kHost);
  return sparse_table(format, major, minor, read_interface(values, "data", Place::kHost), breadth);
}

GivenTable read_columnar(const char* data, Place place) {
  const JsonArgument argument(data, "data");
  const JsonField root = argument.root();
  // An object also has "ref_categories", which asks for what the core always does: to match
  // categories by their values.
  const JsonField columns = root.is<Json::Object>() ? root.at("columns") : root;
  GivenTable table;
  for (const JsonField& column : columns.items()) add_column(column, place, table);
  if (table.blocks.empty()) columns.refuse("has no columns, but must have at least one");
  if (std::ranges::count(table.schema.types, "c") == 0) table.schema = {};
  return table;
}

}  // namespace isoboost::xgb
