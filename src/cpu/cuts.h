// Summarises columns that need not belong to one table.
#pragma once

#include <functional>

#include "backend.h"

namespace isoboost::cpu {

struct ColumnToSort {
  FloatView values;
  CutWeights weights;
  ColumnRequest request;
};

// Sorts column(0) to column(count - 1). All have weights, or none does.
std::vector<ColumnSummary> summarise_each(int threads, int64_t count, bool weighted,
                                          const std::function<ColumnToSort(int64_t)>& column);

}  // namespace isoboost::cpu
