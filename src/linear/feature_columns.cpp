#include "linear/feature_columns.h"

namespace isoboost {

FeatureColumns::FeatureColumns(Backend& backend, const RowSource& rows)
    : rows_(rows.floats.rows), features_(rows.floats.columns) {
  if (rows_ == 0) return;
  if (!rows.is_sparse()) {
    constexpr int64_t kBytes = sizeof(float);
    const FloatView& floats = rows.floats;
    values_ = Buffer<float>(backend, rows_ * features_);
    backend.to_float({floats.data, ISO_FLOAT32, backend.device(), rows_, features_,
                      floats.row_stride * kBytes, floats.column_stride * kBytes},
                     floats.missing, {values_.data(), 1, rows_});
    return;
  }
  // The CSR arrays of a matrix are the CSC arrays of its transpose.
  const SparseView& sparse = rows.sparse;
  SparseArrays transposed = backend.canonicalize_entries(
      {.format = ISO_SPARSE_CSC,
       .major = sparse.starts,
       .minor = sparse.indices,
       .values = dense_array(sparse.values, ISO_FLOAT32, sparse.entries, 1, backend.device()),
       .missing = math::nan(),
       .rows = features_,
       .columns = static_cast<int32_t>(rows_)});
  values_ = std::move(transposed.values);
  entry_rows_ = std::move(transposed.indices);
  starts_ = download(transposed.starts);
}

Coordinate FeatureColumns::coordinate(int32_t feature, Gradient* gradients) const {
  if (feature == features_) return {nullptr, nullptr, rows_, gradients};
  if (starts_.empty()) return {values_.data() + feature * rows_, nullptr, rows_, gradients};
  const uint32_t first = starts_[feature];
  return {values_.data() + first, entry_rows_.data() + first, starts_[feature + 1] - first,
          gradients};
}

}  // namespace isoboost
