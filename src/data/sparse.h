// Checks a caller's sparse matrix, and reads it without making it dense.
#pragma once

#include "data/alignment.h"
#include "data/input.h"
#include "kernels/data/sparse_entries.h"

namespace isoboost {

// Checks the shapes and types. The indices are checked as they are read.
Table view_sparse_table(const IsoSparse& source, float missing, Schema schema);

// The table's reading with the form of its zeros, for which a sparse table's values are searched.
Reading reading_of(const Table& table, int threads);

// As copy_floats and read_floats, but a sparse table stays sparse unless it is nearly as well off
// dense.
Floats copy_rows(const Table& table, int threads);
Floats read_rows(const Table& table, Backend& backend, int threads);

// Sparse values on `backend`, as row-major floats.
Floats expand(Backend& backend, const SparseView& values);

// From a quarter full, dense bins are no larger than sparse ones, and they train faster.
inline bool is_better_sparse(int64_t rows, int64_t columns, int64_t entries) {
  return rows * columns > 4 * entries + rows;
}

Floats as_floats(SparseArrays arrays, int64_t rows, int32_t columns);

// A copy of sparse values that are in `from`.
Floats copy_sparse(Memory& to, Memory& from, const SparseView& values);

// The rows with the model's columns and codes. Sparse rows stay sparse.
Floats aligned_rows(Backend& backend, const RowSource& rows, const Alignment& alignment);

// A copy, complete on return, in which those values are missing. There must be some. The schema's
// reading becomes that of the copy.
Floats with_inherited_missing(Backend& backend, const RowSource& rows, Schema& schema,
                              const InheritedMissing& inherited);

}  // namespace isoboost
