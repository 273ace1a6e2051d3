// Views of feature values and bins. They own nothing and are passed to kernels by value.
#pragma once

#include "isoboost/isoboost.h"
#include "math/basics.h"

namespace isoboost {

// A caller's array, checked, with its device found.
struct ArrayView {
  const void* data;
  int32_t type;
  int32_t device;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;  // in bytes
  int64_t column_stride;
  uintptr_t stream;

  template <class T>
  HOST_DEVICE T at(int64_t row, int64_t column) const {
    return *reinterpret_cast<const T*>(static_cast<const char*>(data) + row * row_stride +
                                       column * column_stride);
  }
};

// A view of our own row-major values.
template <class T>
ArrayView dense_array(const T* data, int32_t type, int64_t rows, int64_t columns, int device) {
  constexpr int64_t kSize = sizeof(T);
  return {data, type, device, rows, columns, columns * kSize, kSize, 0};
}

inline ArrayView rows_of(ArrayView array, int64_t first, int64_t count) {
  array.data = static_cast<const char*>(array.data) + first * array.row_stride;
  array.rows = count;
  return array;
}

// Copies chosen rows from each of some row-major layers of four-byte words.
struct RowGather {
  const void* from;
  int64_t from_rows;
  int64_t layers;
  int64_t width;         // the words of a row in one layer
  const uint32_t* rows;  // null: those from `first` on
  int64_t count;
  void* to;
  int64_t first = 0;

  HOST_DEVICE int64_t source(int64_t layer, int64_t i) const {
    return (layer * from_rows + (rows ? rows[i] : first + i)) * width;
  }
};

struct Float16 {
  uint16_t bits;

  HOST_DEVICE explicit operator float() const {
    const uint32_t shifted = (bits & 0x7fffU) << 13;
    // The product moves the exponent's bias and normalises subnormals.
    const float magnitude = (bits & 0x7c00) == 0x7c00 ? math::bit_cast<float>(shifted | 0x7f800000U)
                                                      : math::bit_cast<float>(shifted) * 0x1p112f;
    return bits >> 15 ? -magnitude : magnitude;
  }
};

struct BFloat16 {
  uint16_t bits;

  HOST_DEVICE explicit operator float() const {
    return math::bit_cast<float>(static_cast<uint32_t>(bits) << 16);
  }
};

// Calls visit(T{}) with the C++ type of a valid ISO_* element type.
template <class Visit>
auto visit_element_type(int32_t type, Visit visit) {
  switch (type) {  // clang-format off
    case ISO_FLOAT64: return visit(double{});
    case ISO_INT8: return visit(int8_t{});
    case ISO_INT16: return visit(int16_t{});
    case ISO_INT32: return visit(int32_t{});
    case ISO_INT64: return visit(int64_t{});
    case ISO_UINT8: return visit(uint8_t{});
    case ISO_UINT16: return visit(uint16_t{});
    case ISO_UINT32: return visit(uint32_t{});
    case ISO_UINT64: return visit(uint64_t{});
    case ISO_FLOAT16: return visit(Float16{});
    case ISO_BFLOAT16: return visit(BFloat16{});
    default: return visit(float{});
  }  // clang-format on
}

inline int64_t element_bytes(int32_t type) {
  return visit_element_type(type, [](auto element) -> int64_t { return sizeof(element); });
}

HOST_DEVICE float nan_if_missing(float value, float missing) {
  return value == missing ? math::nan() : value;
}

// Float32 features with any strides.
struct FloatView {
  const float* data;
  int64_t rows;
  int32_t columns;
  int64_t row_stride;  // in elements
  int64_t column_stride;
  float missing;

  // NaN where the value is missing.
  HOST_DEVICE float at(int64_t row, int64_t column) const {
    return nan_if_missing(data[row * row_stride + column * column_stride], missing);
  }
};

inline FloatView row_major(const float* data, int64_t rows, int32_t columns) {
  return {data, rows, columns, columns, 1, math::nan()};
}

// The first of `size` rising numbers that is at least `wanted`, or `size`. It does not branch on
// them.
HOST_DEVICE uint32_t first_at_least(const uint32_t* numbers, uint32_t size, uint32_t wanted) {
  uint32_t at = 0;
  for (uint32_t span = size + 1; span > 1;) {
    const uint32_t half = span / 2;
    at += half & -uint32_t{numbers[at + half - 1] < wanted};
    span -= half;
  }
  return at;
}

// The line that holds an entry, given where each of some lines starts and then their end.
HOST_DEVICE uint32_t line_of(const uint32_t* starts, int64_t lines, uint32_t entry) {
  return first_at_least(starts + 1, static_cast<uint32_t>(lines), entry + 1);
}

// Compressed rows of float32 features. A row's columns rise, and no missing value is stored.
struct SparseView {
  const uint32_t* starts;   // of each row's entries, then their end
  const uint32_t* indices;  // each entry's column
  const float* values;
  int64_t rows;
  int32_t columns;
  uint32_t entries;

  // NaN where the value is missing.
  HOST_DEVICE float at(int64_t row, int32_t column) const {
    const uint32_t begin = starts[row], end = starts[row + 1];
    const auto wanted = static_cast<uint32_t>(column);
    const uint32_t found = begin + first_at_least(indices + begin, end - begin, wanted);
    return found < end && indices[found] == wanted ? values[found] : math::nan();
  }
};

// Somewhere to write floats.
struct FloatSink {
  float* data;
  int64_t row_stride;  // in elements
  int64_t column_stride;

  HOST_DEVICE float& at(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
};

// One feature's bins: those of its values in rising order, then one for missing if it needs one.
struct FeatureBins {
  uint32_t first;  // its place in a histogram and among the edges
  uint32_t values;
  bool has_missing;
  bool categorical;

  HOST_DEVICE uint32_t size() const { return values + has_missing; }
};

// The bins of some values of one feature, given the least value of each of its `size` bins. Bin 0
// also takes anything lower. Each must be among the `span` bins from the one that it is given. The
// searches take the same steps and do not branch, so they overlap.
template <int kCount>
HOST_DEVICE void narrow_bins(const float (&values)[kCount], const float* edges, uint32_t size,
                             uint32_t span, uint32_t (&bins)[kCount]) {
  while (span > 1) {
    const uint32_t half = span / 2;
    for (int i = 0; i < kCount; ++i)
      bins[i] += half & -uint32_t{edges[bins[i] + half] <= values[i]};
    span -= half;
  }
  for (int i = 0; i < kCount; ++i) bins[i] = math::is_nan(values[i]) ? size : bins[i];
}

// The same, among all the bins.
template <int kCount>
HOST_DEVICE void find_bins(const float (&values)[kCount], const float* edges, uint32_t size,
                           uint32_t (&bins)[kCount]) {
  for (int i = 0; i < kCount; ++i) bins[i] = 0;
  narrow_bins(values, edges, size, size, bins);
}

enum class BinLayout : uint8_t { kDense8, kDense16, kSparse };

// Calls visit(Bin{}) with an integer type that holds any bin of one feature.
template <class Visit>
auto visit_bin_type(BinLayout layout, Visit visit) {
  return layout == BinLayout::kDense8 ? visit(uint8_t{}) : visit(uint16_t{});
}

// The bins of a run of rows. Features are cut into tiles of `tile_width`, and each tile is
// row-major, so that a histogram pass reads one whole sector for each row. Padding holds bin 0.
// Tiles of one-byte bins may lie side by side in pairs, which fill the 64 bytes that memory gives
// at a time.
//
// The sparse layout has no tiles. Its data is a uint32_t for each present value, row by row and
// rising within a row: the place of its bin among those of all features.
struct BinPage {
  static constexpr int32_t kMaxTileWidth = 32;

  void* data;
  int64_t rows;
  int32_t features;
  int32_t tile_width;  // a power of two, at least 4
  int32_t paired;      // the features before this are in pairs of tiles
  BinLayout layout;
  const FeatureBins* feature_bins;
  const float* edges;      // the least value of each bin; NaN for a bin of missing values
  const uint32_t* starts;  // in the sparse layout, as in a SparseView
  uint32_t entries;

  HOST_DEVICE bool is_sparse() const { return layout == BinLayout::kSparse; }
  HOST_DEVICE const uint32_t* sparse_bins() const { return static_cast<const uint32_t*>(data); }
  HOST_DEVICE uint32_t sparse_bin(int64_t row, int32_t feature) const {
    const FeatureBins own = feature_bins[feature];
    const uint32_t begin = starts[row], end = starts[row + 1];
    const uint32_t found = begin + first_at_least(sparse_bins() + begin, end - begin, own.first);
    return found < end ? math::min(sparse_bins()[found] - own.first, own.values) : own.values;
  }

  HOST_DEVICE int32_t tiles() const { return math::ceil_div(features, tile_width); }
  HOST_DEVICE int32_t padded_features() const { return tiles() * tile_width; }
  // From a feature's bin in one row to that in the next.
  HOST_DEVICE int32_t row_step(int32_t feature) const {
    return feature < paired ? 2 * tile_width : tile_width;
  }
  HOST_DEVICE int64_t index(int64_t row, int32_t feature) const {
    const int32_t step = row_step(feature), place = feature & (step - 1);
    return (feature - place) * rows + row * step + place;
  }
  HOST_DEVICE uint32_t bin(int64_t row, int32_t feature) const {
    if (is_sparse()) return sparse_bin(row, feature);
    const int64_t at = index(row, feature);
    return layout == BinLayout::kDense8 ? static_cast<const uint8_t*>(data)[at]
                                        : static_cast<const uint16_t*>(data)[at];
  }
};

struct RowEntry {
  int32_t column;
  float value;
};

// Rows to predict: floats or, where only bins were kept, the least value of each bin.
struct RowSource {
  FloatView floats;   // its shape is set in any case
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

// Where one of a model's features is found in a table with other column order or category codes.
struct ColumnSource {
  static constexpr int32_t kAbsent = -1;  // in place of a column: every value is missing

  int32_t column;
  int32_t code_count;  // 0: the values stay as they are
  int64_t first_code;  // in a table of the model's codes, indexed by the table's; NaN if unknown
};

HOST_DEVICE float recoded(float value, ColumnSource source, const float* codes) {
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
