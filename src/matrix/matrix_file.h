// The file that holds a matrix of floats. Its numbers are little-endian, and its parts are padded
// with zeros to multiples of 8 bytes:
//
//   "ISOBMATX"; the format's version, the rows and the columns, each an int64
//   sections, each a name of 24 bytes, the content's size in bytes as an int64, and the content
//   fingerprint_bytes of all that
//
// The sections are "schema" (JSON); the float32 features "by_row" or "by_column", with NaN where
// missing, or else the "starts", "indices" and "values" of a SparseView; an empty "open_ended" if
// dense features came from sparse input; then any of "group" (int64) or "qid" (int32),
// "feature_weights" and the fields.
#pragma once

#include "matrix/matrix.h"

namespace isoboost {

// Returns the file's size. Writes it unless `out` is null, which must otherwise be aligned to 8.
int64_t save_matrix(const Matrix& matrix, std::byte* out, int64_t capacity);

// The bytes are untrusted.
std::shared_ptr<Matrix> load_matrix(std::span<const std::byte> file, int threads);

}  // namespace isoboost
