// A matrix's values column by column, as coordinate descent reads them.
#pragma once

#include "backend/backend.h"

namespace isoboost {

class FeatureColumns {
 public:
  // `rows` must be floats, not bins. Sparse rows give sparse columns.
  FeatureColumns(Backend& backend, const RowSource& rows);

  // The feature after the last stands for the bias.
  Coordinate coordinate(int32_t feature, Gradient* gradients) const;

 private:
  int64_t rows_;
  int32_t features_;
  Buffer<float> values_;
  // These two are empty unless the columns are sparse.
  Buffer<uint32_t> entry_rows_;
  std::vector<uint32_t> starts_;
};

}  // namespace isoboost
