// The per-entry and per-row steps of the operations on sparse matrices.
#pragma once

#include <type_traits>

#include "base/memory.h"
#include "kernels/data/row_source.h"

namespace isoboost {

// Entries as a caller stores them (see IsoSparse), with their indices checked.
struct StoredEntries {
  int32_t format;
  const uint32_t* major;
  const uint32_t* minor;
  ArrayView values;
  float missing;
  bool logical;
  int64_t rows;
  int32_t columns;

  HOST_DEVICE int64_t size() const { return values.rows; }
};

// The arrays behind a SparseView.
struct SparseArrays {
  Buffer<uint32_t> starts;
  Buffer<uint32_t> indices;
  Buffer<float> values;
};

// Reads index i as an unsigned number, so that a negative index exceeds any limit.
template <class T>
HOST_DEVICE uint64_t index_at(const ArrayView& indices, int64_t i) {
  return static_cast<uint64_t>(indices.at<T>(i, 0));
}

// Calls visit(T{}) with the C++ type of an integer ISO_* element type.
template <class Visit>
void visit_index_type(int32_t type, Visit visit) {
  visit_element_type(type, [&](auto element) {
    if constexpr (std::is_integral_v<decltype(element)>) visit(element);
  });
}

HOST_DEVICE bool row_is_ordered(const SparseView& view, int64_t row) {
  bool ordered = true;
  for (uint32_t i = view.starts[row] + 1, end = view.starts[row + 1]; i < end; ++i) {
    ordered &= view.indices[i - 1] < view.indices[i];
  }
  return ordered;
}

// An entry as a sort key, during canonicalization. The high word is its column. The low word is its
// position in the caller's arrays or, after merge_items, the bits of its float value.
using EntryItem = uint64_t;

HOST_DEVICE EntryItem make_item(uint32_t column, uint32_t low) {
  return uint64_t{column} << 32 | low;
}
HOST_DEVICE uint32_t item_column(EntryItem item) { return static_cast<uint32_t>(item >> 32); }
HOST_DEVICE uint32_t item_low(EntryItem item) { return static_cast<uint32_t>(item); }

// Merges a row's sorted items in place, and returns how many are left. Repeats are summed in the
// order and the type in which they are stored, as SciPy sums them; missing values are dropped.
template <class T>
HOST_DEVICE uint32_t merge_items(const StoredEntries& stored, EntryItem* items, uint32_t size) {
  using Sum = std::conditional_t<std::is_class_v<T>, float, T>;
  // Integers wrap, which only unsigned ones may.
  using Term = std::conditional_t<std::is_integral_v<T>, uint64_t, Sum>;
  uint32_t kept = 0;
  for (uint32_t i = 0; i < size;) {
    const uint32_t column = item_column(items[i]);
    auto sum = static_cast<Term>(stored.values.at<T>(item_low(items[i]), 0));
    while (++i < size && item_column(items[i]) == column) {
      sum += static_cast<Term>(stored.values.at<T>(item_low(items[i]), 0));
    }
    if (stored.logical) sum = sum != 0;
    const float value = nan_if_missing(static_cast<float>(static_cast<Sum>(sum)), stored.missing);
    if (!math::is_nan(value)) items[kept++] = make_item(column, math::bit_cast<uint32_t>(value));
  }
  return kept;
}

HOST_DEVICE void unpack_items(const EntryItem* items, uint32_t size, uint32_t* indices,
                              float* values) {
  for (uint32_t i = 0; i < size; ++i) {
    indices[i] = item_column(items[i]);
    values[i] = math::bit_cast<float>(item_low(items[i]));
  }
}

// The arguments of DataOps::gather_entries. `from` and `to` hold a 32-bit word for each entry, and
// row i of `to` is a copy of row rows[i] of `from`.
struct EntryGather {
  const uint32_t* rows;
  int64_t count;
  const uint32_t* from_starts;
  const uint32_t* to_starts;
  const void* from;
  void* to;
};

// Copies one chosen row. `lanes` threads cooperate, each taking every lanes-th entry from `lane`.
HOST_DEVICE void gather_row(const EntryGather& job, int64_t row, uint32_t lane, uint32_t lanes) {
  const auto* from = static_cast<const uint32_t*>(job.from) + job.from_starts[job.rows[row]];
  auto* to = static_cast<uint32_t*>(job.to) + job.to_starts[row];
  const uint32_t size = job.to_starts[row + 1] - job.to_starts[row];
  for (uint32_t i = lane; i < size; i += lanes) to[i] = from[i];
}

// Rewrites entry i in a model's columns and codes. targets[c] gives the model's column for the
// table's column c, and the recoding of its categories.
HOST_DEVICE void align_entry(const RowSource& rows, int64_t i, const ColumnSource* targets,
                             const float* codes, uint32_t* indices, float* values) {
  const RowEntry entry = rows.entry(static_cast<uint32_t>(i));
  indices[i] = targets[entry.column].column;
  values[i] = recoded(entry.value, targets[entry.column], codes);
}

// The number of a column's entries, and their range as math::ordered_key. The lowest key is kept
// complemented, so that a profile can start as zeros and be updated by atomic add and max.
struct ColumnProfile {
  uint32_t count;
  uint32_t highest_key;
  uint32_t inverse_of_lowest_key;
  uint32_t has_zero;  // 0 or 1

  float highest() const { return math::from_ordered_key(highest_key); }
  float lowest() const { return math::from_ordered_key(~inverse_of_lowest_key); }
};

// The value's bin, numbered among the bins of all features.
HOST_DEVICE uint32_t global_bin(const BinPage& page, uint32_t column, float value) {
  const FeatureBins bins = page.feature_bins[column];
  const float values[1] = {value};
  uint32_t found[1];
  find_bins(values, page.edges + bins.first, bins.values, found);
  return bins.first + found[0];
}

}  // namespace isoboost
