// The operations that find a feature's cuts and turn its values into bins.
#pragma once

#include <span>
#include <vector>

#include "base/memory.h"
#include "kernels/binning/bin_page.h"
#include "kernels/binning/key_ranges.h"
#include "kernels/binning/quantile.h"
#include "kernels/data/sparse_entries.h"
#include "math/magnitudes.h"

namespace isoboost {

// A column's distinct values in rising order if it has at most `max_values`. Otherwise that many
// quantiles, for a numeric column.
struct ColumnSummary {
  bool complete = true;
  std::vector<float> distinct;
  std::vector<Quantile> quantiles;
};

class BinningOps {
 public:
  virtual Magnitudes count_magnitudes(const float* values, int64_t size) = 0;
  virtual std::vector<ColumnSummary> summarise_columns(const FloatView& values, CutWeights weights,
                                                       std::span<const ColumnRequest> requests) = 0;
  // `values` has at least one row.
  virtual std::vector<ColumnBuckets> count_buckets(const FloatView& values, CutWeights weights,
                                                   std::span<const BucketRequest> requests) = 0;
  virtual void bin_values(const FloatView& values, const BinPage& out) = 0;
  virtual void transpose_bins(const BinPage& page, void* columns, int64_t column_stride) = 0;

  virtual std::vector<ColumnProfile> profile_columns(const SparseView& view) = 0;
  // `counts` has the number of entries, at least one, in each request's column.
  virtual std::vector<ColumnSummary> summarise_entries(const SparseView& view, CutWeights weights,
                                                       std::span<const ColumnRequest> requests,
                                                       std::span<const uint32_t> counts) = 0;
  // Counts sparse columns as count_buckets counts dense ones. The requests' ranges are on the host.
  virtual std::vector<ColumnBuckets> count_entry_buckets(
      const SparseView& view, CutWeights weights, std::span<const BucketRequest> requests) = 0;
  virtual void bin_entries(const SparseView& view, const BinPage& out) = 0;
  // Whatever this back end needs beside sparse bins to grow trees, for TrainingBins::columns.
  // What grows with the entries goes to `storage`.
  virtual Buffer<std::byte> index_entries(const BinPage& page, uint32_t total_bins,
                                          Memory& storage) = 0;

 protected:
  ~BinningOps() = default;
};

}  // namespace isoboost
