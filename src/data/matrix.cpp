#include "data/matrix.h"

#include <algorithm>

#include "base/error.h"
#include "data/alignment.h"

namespace isoboost {
namespace {

constexpr std::array<std::string_view, 3> kFieldNames = {"label", "weight", "base_margin"};

CutsReference lend_cuts(const Matrix& reference, const Table& table, int32_t max_bin) {
  if (!reference.features()->only_bins()) {
    throw InvalidArgument("ref keeps its values, but it must be a binned matrix (QuantileDMatrix)");
  }
  const Cuts& cuts = reference.features()->existing_bins()->cuts();
  if (max_bin != 0 && max_bin != cuts.max_bin) {
    throw InvalidArgument("max_bin is ", max_bin, ", but it must equal that of ref, ",
                          cuts.max_bin);
  }
  return {&cuts, match_columns(table.schema, table.columns, reference.schema(), reference.columns(),
                               true, "data", "ref")};
}

}  // namespace

Field parse_field(std::string_view name) {
  const auto* found = std::ranges::find(kFieldNames, name);
  if (found == kFieldNames.end()) {
    throw InvalidArgument("field is '", name, "', but it must be label, weight or base_margin");
  }
  return static_cast<Field>(found - kFieldNames.begin());
}

Buffer<float> read_field(Field field, const ArrayView& values, int64_t rows, int threads) {
  const std::string_view name = kFieldNames[static_cast<size_t>(field)];
  if (field == Field::kLabel && values.rows == rows && values.columns > 1) {
    throw NotImplemented("label has ", values.columns,
                         " columns, but several targets are not implemented");
  }
  // Margins of several outputs may also come flattened.
  const bool flat = values.columns == 1 && rows > 0 && values.rows % rows == 0;
  const bool fits = field == Field::kBaseMargin ? values.rows == rows || flat
                                                : values.rows == rows && values.columns == 1;
  if (!fits) {
    throw InvalidArgument(name, " has shape (", values.rows, ", ", values.columns,
                          "), but it must have one entry for each of the ", rows, " rows of data");
  }
  Buffer<float> copy = copy_array(values, threads);
  if (field == Field::kWeight) {
    require_values(copy, {.low = 0}, name, "weights must be finite and not negative", threads);
  } else {
    require_values(copy, {}, name, "it must be finite as a float32", threads);
  }
  return copy;
}

Matrix::Matrix(const Table& table, int threads) : threads_(threads), schema_(table.schema) {
  Floats floats = copy_floats(table, threads);
  checked_column_flags(*open_backend(table.device, threads), floats.view, schema_);
  features_ = std::make_shared<Features>(std::move(floats));
}

Matrix::Matrix(const Table& table, Backend& backend, const ArrayView* weights, int32_t max_bin,
               const Matrix* reference, int threads)
    : threads_(threads), schema_(table.schema) {
  if (max_bin != 0 && (max_bin < 2 || max_bin > kLargestMaxBin)) {
    throw InvalidArgument("max_bin is ", max_bin, ", but it must be from 2 to ", kLargestMaxBin);
  }
  const CutsReference lent = reference ? lend_cuts(*reference, table, max_bin) : CutsReference{};
  if (max_bin == 0) max_bin = reference ? lent.cuts->max_bin : kDefaultMaxBin;
  if (weights && weights->rows * weights->columns > 0) {
    slot(Field::kWeight).emplace(read_field(Field::kWeight, *weights, table.rows, threads));
  }
  const Floats floats = read_floats(table, backend, threads);
  Cuts cuts =
      make_cuts(backend, floats.view, schema_, field(Field::kWeight, backend), max_bin, lent);
  features_ = std::make_shared<Features>(
      std::make_shared<Bins>(backend, floats.view, std::move(cuts)), table.rows);
  backend.wait();
}

void Matrix::set_schema(Schema schema) {
  check_schema(schema, columns());
  for (int32_t column = 0; column < columns(); ++column) {
    if (schema.is_categorical(column) == schema_.is_categorical(column)) continue;
    if (features_->only_bins()) {
      throw InvalidArgument(
          "feature_types changes whether column ", column_label(schema, column),
          " is categorical, but a binned matrix must be told that when it is made");
    }
    features_->forget_derived_bins();
  }
  schema_ = std::move(schema);
  ++version_;
}

void Matrix::set_field(Field field, const ArrayView* values) {
  if (values && values->rows * values->columns > 0) {
    slot(field).emplace(read_field(field, *values, rows(), threads_));
  } else {
    slot(field).reset();
  }
  if (field == Field::kWeight) features_->forget_derived_bins();
  if (field == Field::kLabel) kept_label_rules_.clear();
  ++version_;
}

size_t Matrix::field_size(Field field) const {
  const Values& values = slot(field);
  return values ? values->size() : 0;
}

const float* Matrix::field(Field field, Memory& memory) const {
  const Values& values = slot(field);
  return values ? values->on(memory) : nullptr;
}

std::vector<float> Matrix::download_field(Field field) const {
  const Values& values = slot(field);
  return values ? download(values->home()) : std::vector<float>();
}

void Matrix::require_labels(ValueRule rule, std::string_view user, std::string_view demand) const {
  if (rows() == 0) return;
  const Values& labels = slot(Field::kLabel);
  if (!labels) throw InvalidArgument("label is not set, but '", user, "' needs one for each row");
  const std::lock_guard lock(mutex_);
  if (std::ranges::find(kept_label_rules_, rule) != kept_label_rules_.end()) return;
  require_values(labels->home(), rule, "label", concat("'", user, "' needs ", demand), threads_);
  kept_label_rules_.push_back(rule);
}

}  // namespace isoboost
