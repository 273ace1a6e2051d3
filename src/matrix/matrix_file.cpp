#include "matrix/matrix_file.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <map>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "data/sparse.h"
#include "math/fingerprint.h"
#include "model/schema_json.h"

namespace isoboost {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::array<char, 8> kMagic = {'I', 'S', 'O', 'B', 'M', 'A', 'T', 'X'};
constexpr int64_t kVersion = 2;

struct FileHead {
  std::array<char, 8> magic;
  int64_t version;
  int64_t rows;
  int64_t columns;
};

struct SectionHead {
  std::array<char, 24> name;
  int64_t bytes;
};

size_t padded(size_t bytes) { return (bytes + 7) / 8 * 8; }

void require_aligned(const std::byte* file) {
  if (reinterpret_cast<uintptr_t>(file) % 8 != 0)
    throw InvalidArgument("bytes must be aligned to 8");
}

// ---- saving ----

struct Section {
  std::string_view name;
  size_t bytes;
  std::function<void(std::byte*)> write;
};

template <class List>
void add_list(std::vector<Section>& sections, std::string_view name, List list) {
  const size_t bytes = list.size() * sizeof(list[0]);
  if (bytes == 0) return;
  sections.push_back({name, bytes, [bytes, list = std::move(list)](std::byte* out) {
                        memcpy(out, list.data(), bytes);
                      }});
}

void add_features(std::vector<Section>& sections, const Matrix& matrix) {
  const auto backend = open_backend(matrix.features()->device(), 1);
  const RowSource rows = matrix.features()->source(*backend);
  const auto add = [&](std::string_view name, const auto* data, int64_t size) {
    const size_t bytes = size * sizeof(*data);
    sections.push_back({name, bytes, [=](std::byte* out) { backend->transfer(out, data, bytes); }});
  };
  if (rows.is_sparse()) {
    add("starts", rows.sparse.starts, matrix.rows() + 1);
    add("indices", rows.sparse.indices, rows.entries());
    add("values", rows.sparse.values, rows.entries());
  } else {
    add(rows.floats.row_stride < matrix.columns() ? "by_column" : "by_row", rows.floats.data,
        matrix.rows() * matrix.columns());
    if (matrix.schema().open_ended) sections.push_back({"open_ended", 0, [](std::byte*) {}});
  }
}

// "exact_sizes" has a pair of column and count for each run of "exact_entries".
void add_exact_columns(std::vector<Section>& sections, const ExactColumns& exact) {
  std::vector<int64_t> sizes;
  ExactColumn all;
  for (const auto& [column, entries] : exact.kept) {
    sizes.insert(sizes.end(), {column, std::ssize(entries)});
    all.insert(all.end(), entries.begin(), entries.end());
  }
  add_list(sections, "roundings", exact.roundings);
  add_list(sections, "exact_sizes", std::move(sizes));
  add_list(sections, "exact_entries", std::move(all));
}

std::vector<Section> list_sections(const Matrix& matrix) {
  std::vector<Section> sections;
  add_list(sections, "schema", schema_to_json(matrix.schema()));
  add_features(sections, matrix);
  add_exact_columns(sections, matrix.features()->exact());
  const Reading& reading = matrix.schema().reading;
  add_list(
      sections, "reading",
      std::array{reading.missing, static_cast<float>(reading.only_nan),
                 static_cast<float>(reading.zeros), static_cast<float>(reading.stores_missing)});
  const Queries& queries = matrix.queries();
  if (queries.in_row_order()) {
    add_list(sections, "group", queries.declared_sizes());
  } else {
    add_list(sections, "qid", queries.query_of_each_row());
  }
  add_list(sections, "feature_weights", matrix.feature_weights());
  for (size_t i = 0; i < kFieldNames.size(); ++i) {
    add_list(sections, kFieldNames[i], matrix.download_field(static_cast<Field>(i)));
  }
  return sections;
}

// ---- loading ----

using Bytes = std::span<const std::byte>;

template <class... Parts>
[[noreturn]] void refuse(const Parts&... cause) {
  throw InvalidArgument("the matrix file is damaged: ", cause...);
}

template <class T>
T take(Bytes& bytes) {
  if (bytes.size() < sizeof(T)) refuse("it ends too soon");
  T value;
  memcpy(&value, bytes.data(), sizeof(T));
  bytes = bytes.subspan(sizeof(T));
  return value;
}

class Sections {
 public:
  explicit Sections(Bytes bytes) {
    while (!bytes.empty()) {
      const auto head = take<SectionHead>(bytes);
      const std::string name(head.name.begin(), std::ranges::find(head.name, '\0'));
      if (head.bytes < 0 || padded(head.bytes) > bytes.size()) {
        refuse("section ", in_quotes(name), " runs past its end");
      }
      if (!left_.emplace(name, bytes.first(head.bytes)).second) {
        refuse("it has section ", in_quotes(name), " twice");
      }
      bytes = bytes.subspan(padded(head.bytes));
    }
  }

  bool has(const std::string& name) const { return left_.contains(name); }

  // Takes a section out, as an array of so many rows, or as a vector. An absent one is empty.
  template <class T>
  ArrayView array(const std::string& name, int32_t type, std::optional<int64_t> rows = {}) {
    const auto node = left_.extract(name);
    const Bytes bytes = node ? node.mapped() : Bytes();
    const int64_t size = std::ssize(bytes) / int64_t{sizeof(T)}, height = rows.value_or(size);
    const int64_t width = height == 0 ? 1 : size / height;
    if (height * width * sizeof(T) != bytes.size())
      refuse("section '", name, "' has the wrong size");
    return dense_array(reinterpret_cast<const T*>(bytes.data()), type, height, width,
                       Device::cpu());
  }

  template <class T>
  std::span<const T> list(const std::string& name) {
    const ArrayView all = array<T>(name, ISO_UINT8);
    return {static_cast<const T*>(all.data), static_cast<size_t>(all.rows)};
  }

  void require_all_taken() const {
    if (!left_.empty()) refuse("section ", in_quotes(left_.begin()->first), " has no place in it");
  }

 private:
  std::map<std::string, Bytes> left_;
};

Table read_features(Sections& sections, const FileHead& head) {
  if (sections.has("starts")) {
    const auto vector = [&](const std::string& name, int32_t type) {
      const ArrayView view = sections.array<uint32_t>(name, type);
      return IsoArray{
          const_cast<void*>(view.data), type, ISO_HOST_MEMORY, view.rows, 1, view.row_stride};
    };
    IsoSparse sparse = {};
    sparse.format = ISO_SPARSE_CSR;
    sparse.rows = head.rows;
    sparse.columns = head.columns;
    sparse.major = vector("starts", ISO_UINT32);
    sparse.minor = vector("indices", ISO_UINT32);
    sparse.values = vector("values", ISO_FLOAT32);
    return view_sparse_table(sparse, math::nan(), {});
  }
  const bool by_column = sections.has("by_column");
  ArrayView values =
      sections.array<float>(by_column ? "by_column" : "by_row", ISO_FLOAT32, head.rows);
  if (head.rows > 0 && values.columns != head.columns) refuse("its features have the wrong size");
  values.columns = head.columns;
  if (by_column) values.column_stride = head.rows * (values.row_stride = sizeof(float));
  return {.blocks = {values}, .rows = head.rows, .columns = static_cast<int32_t>(head.columns)};
}

ExactColumns read_exact_sections(Sections& sections, const FileHead& head) {
  const auto roundings = sections.list<Rounding>("roundings");
  const auto sizes = sections.list<std::array<int64_t, 2>>("exact_sizes");
  auto entries = sections.list<ExactEntry>("exact_entries");
  ExactColumns exact = {.roundings = {roundings.begin(), roundings.end()}};
  bool sound = roundings.empty() || std::ssize(roundings) == head.columns;
  for (const auto& [column, size] : sizes) {
    sound &= column >= 0 && column < head.columns && size >= 0 && size <= std::ssize(entries);
    if (!sound) break;
    int64_t last = -1;
    for (const ExactEntry& entry : entries.first(size)) {
      sound &= std::exchange(last, entry.row) < entry.row && entry.row < head.rows &&
               !math::is_nan(entry.rounded) && std::isfinite(entry.rest);
    }
    exact.kept[static_cast<int32_t>(column)].assign(entries.begin(), entries.begin() + size);
    entries = entries.subspan(size);
  }
  if (!sound || !entries.empty()) refuse("its exact values make no sense");
  return exact;
}

Reading read_reading(Sections& sections) {
  const ArrayView array = sections.array<float>("reading", ISO_FLOAT32);
  const auto* values = static_cast<const float*>(array.data);
  constexpr ValueRule kForms = {0, static_cast<float>(ZeroForm::kDense), true};
  if (array.rows != 4 || !kForms.allows(values[2])) refuse("section 'reading' makes no sense");
  return {values[0], values[1] != 0, static_cast<ZeroForm>(static_cast<int>(values[2])),
          values[3] != 0};
}

}  // namespace

int64_t save_matrix(const Matrix& matrix, std::byte* out, int64_t capacity) {
  if (matrix.features()->only_bins()) {
    throw InvalidArgument("the matrix keeps only bins, but only a DMatrix of floats can be saved");
  }
  matrix.check_weights();
  const std::vector<Section> sections = list_sections(matrix);
  size_t size = sizeof(FileHead) + sizeof(uint64_t);
  for (const Section& section : sections) size += sizeof(SectionHead) + padded(section.bytes);
  if (!out) return static_cast<int64_t>(size);
  if (std::cmp_less(capacity, size)) {
    throw InvalidArgument("capacity is ", capacity, ", but the matrix needs ", size, " bytes");
  }
  require_aligned(out);

  std::byte* next = out;
  const auto put = [&](const auto& value) {
    memcpy(next, &value, sizeof(value));
    next += sizeof(value);
  };
  put(FileHead{kMagic, kVersion, matrix.rows(), matrix.columns()});
  for (const Section& section : sections) {
    SectionHead head = {.name = {}, .bytes = static_cast<int64_t>(section.bytes)};
    section.name.copy(head.name.data(), head.name.size());
    put(head);
    section.write(next);
    std::fill(next + section.bytes, next + padded(section.bytes), std::byte{0});
    next += padded(section.bytes);
  }
  put(fingerprint_bytes(out, next - out));
  return static_cast<int64_t>(size);
}

std::shared_ptr<Matrix> load_matrix(Bytes file, int threads) {
  require_aligned(file.data());
  Bytes body = file;
  const auto head = take<FileHead>(body);
  if (head.magic != kMagic) throw InvalidArgument("the bytes are not those of a matrix file");
  if (head.version < 1 || head.version > kVersion) {
    throw InvalidArgument("the matrix file has format version ", head.version,
                          ", but this release reads versions up to ", kVersion);
  }
  Bytes tail = body.last(std::min(body.size(), sizeof(uint64_t)));
  body = body.first(body.size() - tail.size());
  if (take<uint64_t>(tail) != fingerprint_bytes(file.data(), sizeof(head) + body.size())) {
    refuse("its checksum is wrong, so it was cut short or changed");
  }
  if (head.rows < 0 || head.rows > kMaxRows || head.columns < 0 ||
      head.columns > kMaxModelFeatures) {
    refuse("it claims the shape (", head.rows, ", ", head.columns, ")");
  }

  Sections sections(body);
  auto matrix = std::make_shared<Matrix>(read_features(sections, head), threads);
  matrix->features()->set_exact(read_exact_sections(sections, head));
  const ArrayView json = sections.array<char>("schema", ISO_UINT8);
  Schema schema =
      schema_from_json({static_cast<const char*>(json.data), static_cast<size_t>(json.rows)});
  schema.open_ended = sections.has("open_ended");
  sections.array<char>("open_ended", ISO_UINT8);
  matrix->set_schema(std::move(schema));
  if (sections.has("reading")) {
    matrix->restore_reading(read_reading(sections));
  } else if (matrix->schema().open_ended && matrix->schema().reading.zeros == ZeroForm::kDense) {
    matrix->restore_reading({.zeros = ZeroForm::kUnknown});  // version 1 does not tell
  }
  if (sections.has("group")) {
    matrix->set_queries(
        Queries::from_sizes(sections.array<int64_t>("group", ISO_INT64), head.rows));
  } else if (sections.has("qid")) {
    matrix->set_queries(Queries::from_ids(sections.array<int32_t>("qid", ISO_INT32), head.rows));
  }
  const ArrayView feature_weights = sections.array<float>("feature_weights", ISO_FLOAT32);
  matrix->set_feature_weights(&feature_weights);
  for (size_t i = 0; i < kFieldNames.size(); ++i) {
    const auto field = static_cast<Field>(i);
    const ArrayView values =
        sections.array<float>(std::string(kFieldNames[i]), ISO_FLOAT32,
                              field == Field::kWeight ? std::nullopt : std::optional(head.rows));
    matrix->set_field(field, &values);
  }
  sections.require_all_taken();
  matrix->check_weights();
  return matrix;
}

}  // namespace isoboost
