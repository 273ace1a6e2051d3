// Matrices in files: our own format, LIBSVM, and CSV of numbers.
#include <algorithm>
#include <limits>

#include "base/text.h"
#include "data/libsvm.h"
#include "xgboost_api/files.h"
#include "xgboost_api/handles.h"

using namespace isoboost;
using namespace isoboost::xgb;

namespace {

// As in "path?format=csv&label_column=0".
struct DataUri {
  std::string path;
  std::string format;
  char delimiter = ',';
  int32_t label_column = -1;
  int32_t weight_column = -1;
  int32_t indexing_mode = 0;
};

void read_uri_option(std::string_view option, DataUri& uri) {
  const size_t equals = std::min(option.find('='), option.size());
  const std::string_view name = option.substr(0, equals);
  const std::string_view value = option.substr(std::min(equals + 1, option.size()));
  const auto integer = [&] {
    const auto number = parse_integer(value);
    if (number && *number >= -1 && *number <= INT32_MAX) return static_cast<int32_t>(*number);
    throw InvalidArgument(name, " is ", in_quotes(value), ", but it must be an integer from -1 up");
  };
  if (name == "format" && (value == "csv" || value == "libsvm")) {
    uri.format = value;
  } else if (name == "delimiter" && value.size() == 1) {
    uri.delimiter = value[0];
  } else if (name == "label_column") {
    uri.label_column = integer();
  } else if (name == "weight_column") {
    uri.weight_column = integer();
  } else if (name == "indexing_mode") {
    uri.indexing_mode = integer();
  } else {
    throw InvalidArgument("uri has the option ", in_quotes(option),
                          ", but the options are format=csv, format=libsvm, label_column, "
                          "weight_column, indexing_mode and a delimiter of one character");
  }
}

DataUri read_uri(const std::string& text) {
  const size_t mark = text.rfind('?');
  if (mark == std::string::npos || file_exists(text)) return {.path = text};
  const std::string_view options = std::string_view(text).substr(mark + 1);
  if (options.find('#') != std::string_view::npos) {
    throw NotImplemented("uri names a cache after '#', but external memory takes an iterator");
  }
  DataUri uri = {.path = text.substr(0, mark)};
  for (const std::string_view option : split_at(options, '&')) {
    if (!option.empty()) read_uri_option(option, uri);
  }
  return uri;
}

// The file gives each row a weight, but a matrix takes one for each query, by rising id.
std::vector<float> weights_of_queries(const LibsvmRows& rows) {
  if (rows.weights.empty() || rows.qid.empty()) return rows.weights;
  std::map<int64_t, float> by_id;
  for (size_t row = 0; row < rows.qid.size(); ++row) {
    if (by_id.emplace(rows.qid[row], rows.weights[row]).first->second == rows.weights[row])
      continue;
    throw InvalidArgument("query ", rows.qid[row], " has rows of different weights");
  }
  std::vector<float> weights;
  weights.reserve(by_id.size());
  for (const auto& entry : by_id) weights.push_back(entry.second);
  return weights;
}

std::unique_ptr<MatrixHandle> matrix_of_libsvm(std::string_view text, const DataUri& uri) {
  if (uri.label_column >= 0 || uri.weight_column >= 0) {
    throw InvalidArgument("label_column and weight_column do not apply to LIBSVM");
  }
  const LibsvmRows rows = parse_libsvm(text, uri.indexing_mode);
  GivenTable table = sparse_table(ISO_SPARSE_CSR, vector_of(rows.offsets, ISO_INT64),
                                  vector_of(rows.indices, ISO_INT32),
                                  vector_of(rows.values, ISO_FLOAT32), rows.columns);
  auto matrix = make_matrix(table, math::nan(), 0);
  set_field(*matrix, "qid", vector_of(rows.qid, ISO_INT64));
  set_field(*matrix, "label", vector_of(rows.labels, ISO_FLOAT32));
  set_field(*matrix, "weight", vector_of(weights_of_queries(rows), ISO_FLOAT32));
  return matrix;
}

// The cells row by row, where an empty one is NaN, and the number in a row.
std::pair<std::vector<double>, size_t> read_csv_cells(std::string_view text, char delimiter) {
  std::vector<double> cells;
  size_t width = 0, line_number = 0;
  for (std::string_view line : split_at(without_byte_order_mark(text), '\n')) {
    ++line_number;
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.empty()) continue;
    const std::vector<std::string_view> parts = split_at(line, delimiter);
    if (width == 0) width = parts.size();
    if (parts.size() != width) {
      throw InvalidArgument("line ", line_number, " has ", parts.size(),
                            " cells, but the first has ", width);
    }
    for (const std::string_view part : parts) {
      const bool blank = part.find_first_not_of(' ') == std::string_view::npos;
      const auto number = blank ? std::numeric_limits<double>::quiet_NaN() : parse_double(part);
      if (!number) {
        throw InvalidArgument("line ", line_number, " has ", in_quotes(part),
                              ", but a CSV file must hold only numbers, with no header");
      }
      cells.push_back(*number);
    }
  }
  if (width == 0) throw InvalidArgument("it has no rows");
  return {std::move(cells), width};
}

std::unique_ptr<MatrixHandle> matrix_of_csv(std::string_view text, const DataUri& uri) {
  const auto csv = read_csv_cells(text, uri.delimiter);
  const auto width = static_cast<int64_t>(csv.second);
  if (const int32_t last = std::max(uri.label_column, uri.weight_column); last >= width) {
    throw InvalidArgument("uri names column ", last, ", but the last is ", width - 1);
  }
  const auto column_at = [&](int64_t column) {
    IsoArray array = contiguous(&csv.first[column], ISO_FLOAT64, csv.first.size() / width);
    array.row_stride *= width;
    return array;
  };
  GivenTable table;
  for (int64_t column = 0; column < width; ++column) {
    if (column == uri.label_column || column == uri.weight_column) continue;
    table.blocks.push_back(column_at(column));
  }
  auto matrix = make_matrix(table, math::nan(), 0);
  if (uri.label_column >= 0) set_field(*matrix, "label", column_at(uri.label_column));
  if (uri.weight_column >= 0) set_field(*matrix, "weight", column_at(uri.weight_column));
  return matrix;
}

std::unique_ptr<MatrixHandle> matrix_of_file(std::string_view bytes, const DataUri& uri) {
  if (uri.format == "libsvm") return matrix_of_libsvm(bytes, uri);
  if (uri.format == "csv") return matrix_of_csv(bytes, uri);
  if (bytes.starts_with("\x01\xab\xff\xff")) {
    throw NotImplemented("reading XGBoost's binary matrix format is not implemented");
  }
  if (!bytes.starts_with("ISOBMATX")) {
    throw InvalidArgument("it is no saved matrix. For text, add ?format=libsvm or ?format=csv");
  }
  auto matrix = std::make_unique<MatrixHandle>();
  check(isoboost_matrix_load(bytes.data(), std::ssize(bytes), 0, &matrix->core));
  return matrix;
}

}  // namespace

int XGDMatrixCreateFromURI(const char* config, DMatrixHandle* out) {
  return answer([&] {
    const JsonArgument options(config, "config");
    const DataUri uri = read_uri(options.root().at("uri").string());
    const std::vector<char> bytes = read_file(uri.path);
    required(out, "out");
    try {
      hand_over(matrix_of_file({bytes.data(), bytes.size()}, uri), out);
    } catch (const Error& error) {
      throw Error(error.status(), concat("Cannot load '", uri.path, "': ", error.what()));
    }
  });
}

int XGDMatrixSaveBinary(DMatrixHandle matrix, const char* path, int /*silent*/) {
  return answer([&] {
    int64_t size = 0;
    check(isoboost_matrix_save(core_matrix(matrix), nullptr, 0, &size));
    std::vector<char> bytes(size);
    check(isoboost_matrix_save(core_matrix(matrix), bytes.data(), std::ssize(bytes), &size));
    write_file(required(path, "path"), {bytes.data(), static_cast<size_t>(size)});
  });
}
