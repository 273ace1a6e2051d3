// Room for a known number of rows, which is filled a batch at a time and then becomes Features.
#pragma once

#include "matrix/features.h"

namespace isoboost {

class FeatureStore {
 public:
  // With `entries`, the number of present values, the rows are kept sparse. With `cuts` they are
  // kept as bins. `cache` is as for Bins.
  FeatureStore(std::shared_ptr<Backend> backend, const std::shared_ptr<Memory>& cache, int64_t rows,
               int32_t columns, std::optional<int64_t> entries, std::optional<Cuts> cuts,
               int threads);

  // Floats on the back end, dense or sparse. All batches together must fill the room exactly.
  void append(const RowSource& batch);
  std::shared_ptr<Features> finish();

 private:
  void append_dense(const FloatView& values);
  void append_sparse(const SparseView& values);

  std::shared_ptr<Backend> backend_;
  int threads_;
  int64_t rows_;
  int32_t columns_;
  Buffer<float> values_;
  Buffer<uint32_t> indices_;
  Buffer<uint32_t> starts_;             // of sparse floats
  uint32_t* starts_to_fill_ = nullptr;  // those, or the bins' own; null if dense
  std::shared_ptr<Bins> bins_;
  int64_t row_ = 0;
  uint32_t entry_ = 0;
};

}  // namespace isoboost
