// Reads a row's features from dense floats, sparse floats or bins, in a model's columns and codes.
#pragma once

#include "kernels/binning/bin_page.h"
#include "kernels/data/array_view.h"

namespace isoboost {

struct RowEntry {
  int32_t column;
  float value;
};

// The rows to predict, in one of three forms. Where only bins were kept, a value reads as the lower
// edge of its bin. A missing value reads as NaN.
struct RowSource {
  FloatView floats;   // `rows` and `columns` are set whichever form is used
  BinPage bins;       // used if its data is not null
  SparseView sparse;  // used if its starts are not null

  HOST_DEVICE float at(int64_t row, int32_t column) const {
    if (!bins.data) return sparse.starts ? sparse.at(row, column) : floats.at(row, column);
    return bins.edges[bins.feature_bins[column].first + bins.bin(row, column)];
  }

  // Sparse rows, of floats or of bins, can also be read entry by entry.
  HOST_DEVICE bool is_sparse() const { return starts() != nullptr; }
  HOST_DEVICE const uint32_t* starts() const { return bins.data ? bins.starts : sparse.starts; }
  HOST_DEVICE uint32_t entries() const { return bins.data ? bins.entries : sparse.entries; }
  HOST_DEVICE RowEntry entry(uint32_t i) const {
    if (!bins.data) return {static_cast<int32_t>(sparse.indices[i]), sparse.values[i]};
    const uint32_t bin = bins.sparse_bins()[i];
    const auto begins_by = [&](int32_t column) { return bins.feature_bins[column].first <= bin; };
    return {math::partition_point(bins.features, begins_by) - 1, bins.edges[bin]};
  }
};

// Where one of a model's features is found in a table that has another column order or other
// category codes. An array `codes` goes with it: codes[first_code + c] is the model's code for the
// table's code c, or NaN if the model does not know that category.
struct ColumnSource {
  static constexpr int32_t kAbsent = -1;  // in place of a column: every value is missing

  int32_t column;
  int32_t code_count;  // 0: the values stay as they are
  int64_t first_code;
  float missing = math::nan();  // a value that the table has, but the model takes for missing
  bool zero_is_missing = false;
};

// Translates a table's value to the model's. A category code out of range becomes NaN.
HOST_DEVICE float recoded(float value, ColumnSource source, const float* codes) {
  if (value == source.missing || (source.zero_is_missing && value == 0)) return math::nan();
  if (source.code_count == 0) return value;
  const bool known = value >= 0 && value < static_cast<float>(source.code_count);
  return known ? codes[source.first_code + static_cast<int32_t>(value)] : math::nan();
}

HOST_DEVICE float aligned_value(const RowSource& rows, int64_t row, ColumnSource source,
                                const float* codes) {
  if (source.column == ColumnSource::kAbsent) return math::nan();
  return recoded(rows.at(row, source.column), source, codes);
}

}  // namespace isoboost
