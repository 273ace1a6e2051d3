// What making cuts asks of a table's columns, whether its values are dense or sparse.
#pragma once

#include "backend/backend.h"
#include "kernels/data/sparse_entries.h"
#include "model/schema.h"

namespace isoboost {

class Columns {
 public:
  // `values` must be floats, not bins.
  Columns(Backend& backend, const RowSource& values);

  // The ColumnFlags of each. An absent entry is missing. Refuses infinite values.
  std::vector<uint32_t> checked_flags(const Schema& schema) const;
  std::vector<ColumnSummary> summarise(CutWeights weights,
                                       std::span<const ColumnRequest> requests) const;

 private:
  std::vector<uint32_t> flags() const;

  Backend& backend_;
  RowSource values_;
  std::vector<ColumnProfile> profiles_;  // of sparse values
};

}  // namespace isoboost
