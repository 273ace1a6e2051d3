// The operations that read and check a caller's dense or sparse values.
#pragma once

#include <vector>

#include "kernels/data/row_source.h"
#include "kernels/data/sparse_entries.h"
#include "kernels/data/value_rule.h"
#include "math/fingerprint.h"

namespace isoboost {

enum ColumnFlags : uint32_t { kHasMissing = 1, kHasInfinity = 2 };

HOST_DEVICE uint32_t flags_of(float value) {
  return math::is_nan(value) * kHasMissing | (math::abs(value) == math::infinity()) * kHasInfinity;
}

class DataOps {
 public:
  // Orders later work after what is now queued on a caller's stream (see IsoArray).
  virtual void follow_stream(uintptr_t stream) = 0;
  // Values equal to `missing` become NaN.
  virtual void to_float(const ArrayView& source, float missing, FloatSink out) = 0;
  virtual void fill(float* out, int64_t size, float value) = 0;
  // The index of the first value that breaks the rule, or `size`.
  virtual int64_t find_invalid(const float* values, int64_t size, ValueRule rule) = 0;
  virtual std::vector<uint32_t> column_flags(const FloatView& values) = 0;
  // Writes row-major floats with one column for each source.
  virtual void align_columns(const RowSource& rows, const ColumnSource* sources, int32_t count,
                             const float* codes, float* out) = 0;
  virtual void gather_rows(const RowGather& job) = 0;
  // The values' places count row by row.
  virtual Fingerprint fingerprint(const FloatView& values) = 0;

  // Writes the indices to `out`, unless that is null. Returns the place of the first that is not
  // from 0 to below `limit`, or their number.
  virtual int64_t read_indices(const ArrayView& source, int64_t limit, uint32_t* out) = 0;
  // Whether the columns of every row rise. Reads no values.
  virtual bool rows_are_ordered(const SparseView& view) = 0;
  // Sorts the entries, sums those of one cell and drops the missing.
  virtual SparseArrays canonicalize_entries(const StoredEntries& stored) = 0;
  // Writes the present values among row-major floats.
  virtual void entries_to_dense(const SparseView& view, float* out) = 0;
  // As gather_row for each chosen row.
  virtual void gather_entries(const EntryGather& job) = 0;
  // As align_entry for each entry.
  virtual void align_entries(const RowSource& rows, const ColumnSource* targets, const float* codes,
                             uint32_t* indices, float* values) = 0;

 protected:
  ~DataOps() = default;
};

}  // namespace isoboost
