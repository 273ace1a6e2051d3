// The labels, weights, margins and queries of matrices and proxies.
#include "base/text.h"
#include "xgboost_api/handles.h"

using namespace isoboost;
using namespace isoboost::xgb;

namespace {

void give_field(DMatrixHandle matrix, const char* field, const IsoArray& values) {
  const std::string name = required(field, "field");
  ProxyHandle* proxy = as_proxy(matrix);
  if (!proxy) return set_field(unwrap_as<MatrixHandle>(matrix, "matrix"), field, values);
  if (name != "group" && name != "qid" && name != "feature_weights") parse_field(name);
  proxy->fields.insert_or_assign(name, HostArray(values, name));
}

// A bare pointer has no shape, so labels of several targets come row by row.
void give_flat_field(DMatrixHandle matrix, const char* field, const void* values, int32_t type,
                     bst_ulong count) {
  const uint64_t rows = shape_at(matrix).first;
  const bool by_row = required(field, "field") == std::string_view("label") && rows > 0 &&
                      count > rows && count % rows == 0;
  give_field(
      matrix, field,
      by_row ? contiguous(values, type, rows, count / rows) : contiguous(values, type, count));
}

// An unchanged field keeps its address, as a pointer into XGBoost's own matrix does.
template <class T>
const std::vector<T>& refresh(std::vector<T>& kept, std::vector<T> values) {
  if (kept != values) kept = std::move(values);
  return kept;
}

Lent& lent_field(DMatrixHandle matrix, const char* field) {
  return unwrap_as<MatrixHandle>(matrix, "matrix").lent(required(field, "field"));
}

const std::vector<float>& float_field(DMatrixHandle matrix, const char* field) {
  const float* values = nullptr;
  int64_t count = 0;
  check(isoboost_matrix_get_field(core_matrix(matrix), field, &values, &count));
  return refresh(lent_field(matrix, field).floats, {values, values + count});
}

bool is_unsigned_field(std::string_view name) { return name == "group_ptr" || name == "qid"; }

const std::vector<unsigned>& unsigned_field(DMatrixHandle matrix, const char* field) {
  const std::string_view name = required(field, "field");
  if (!is_unsigned_field(name)) {
    throw InvalidArgument("field is ", in_quotes(name), ", but it must be 'group_ptr' or 'qid'");
  }
  std::vector<unsigned> values;
  int64_t count = 0;
  if (name == "qid") {
    const int32_t* numbers = nullptr;
    check(isoboost_matrix_get_qid(core_matrix(matrix), &numbers, &count));
    values.assign(numbers, numbers + count);
  } else {
    const int64_t* sizes = nullptr;
    check(isoboost_matrix_get_group(core_matrix(matrix), &sizes, &count));
    if (count > 0) values = {0};
    for (const int64_t size : std::span(sizes, count)) values.push_back(values.back() + size);
  }
  return refresh(lent_field(matrix, field).integers, std::move(values));
}

Json describe_field(DMatrixHandle matrix, const char* field) {
  const std::string_view name = required(field, "field");
  if (is_unsigned_field(name)) {
    const std::vector<unsigned>& values = unsigned_field(matrix, field);
    return write_interface(values.data(), ISO_UINT32, {std::ssize(values)});
  }
  const std::vector<float>& values = float_field(matrix, field);
  const int64_t rows = shape_at(matrix).first, count = std::ssize(values);
  const bool wide = (name == "label" || name == "base_margin") && rows > 0 && count > rows;
  return write_interface(values.data(), ISO_FLOAT32,
                         wide ? std::vector{rows, count / rows} : std::vector{count});
}

}  // namespace

int XGDMatrixSetInfoFromInterface(DMatrixHandle matrix, const char* field, const char* data) {
  return answer([&] { give_field(matrix, field, read_interface(data, "data", Place::kEither)); });
}

int XGDMatrixSetFloatInfo(DMatrixHandle matrix, const char* field, const float* values,
                          bst_ulong count) {
  return answer([&] { give_flat_field(matrix, field, values, ISO_FLOAT32, count); });
}

int XGDMatrixSetUIntInfo(DMatrixHandle matrix, const char* field, const unsigned* values,
                         bst_ulong count) {
  return answer([&] { give_flat_field(matrix, field, values, ISO_UINT32, count); });
}

int XGDMatrixSetDenseInfo(DMatrixHandle matrix, const char* field, const void* values,
                          bst_ulong count, int type) {
  return answer([&] {
    constexpr int32_t kTypes[] = {ISO_FLOAT32, ISO_FLOAT64, ISO_UINT32, ISO_UINT64};
    if (type < 1 || type > 4) throw InvalidArgument("type is ", type, ", but it must be 1 to 4");
    give_flat_field(matrix, field, values, kTypes[type - 1], count);
  });
}

int XGDMatrixGetInfoRef(DMatrixHandle matrix, const char* field, const char** array) {
  return answer([&] {
    const Json interface = describe_field(matrix, field);
    *required(array, "array") = lent_field(matrix, field).lend(write_json(interface));
  });
}

int XGDMatrixGetFloatInfo(DMatrixHandle matrix, const char* field, bst_ulong* count,
                          const float** values) {
  return answer([&] {
    const std::vector<float>& kept = float_field(matrix, field);
    *required(count, "count") = kept.size();
    *required(values, "values") = kept.data();
  });
}

int XGDMatrixGetUIntInfo(DMatrixHandle matrix, const char* field, bst_ulong* count,
                         const unsigned** values) {
  return answer([&] {
    const std::vector<unsigned>& kept = unsigned_field(matrix, field);
    *required(count, "count") = kept.size();
    *required(values, "values") = kept.data();
  });
}
