// What making cuts asks of a table's columns, whether its values are dense or sparse.
#pragma once

#include "backend/backend.h"
#include "kernels/data/sparse_entries.h"

namespace isoboost {

class Columns {
 public:
  // `values` must be floats, not bins.
  Columns(Backend& backend, const RowSource& values);

  // The ColumnFlags of each. An absent entry is missing.
  std::vector<uint32_t> flags() const;
  std::vector<ColumnSummary> summarise(CutWeights weights,
                                       std::span<const ColumnRequest> requests) const;

 private:
  Backend& backend_;
  RowSource values_;
  std::vector<ColumnProfile> profiles_;  // of sparse values
};

}  // namespace isoboost
