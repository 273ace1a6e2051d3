// Summarises columns that need not belong to one table.
#pragma once

#include <functional>

#include "backend/backend.h"

namespace isoboost::cpu {

template <class Request>
struct ToSort {
  FloatView values;
  CutWeights weights;
  Request request;
};
using ColumnToSort = ToSort<ColumnRequest>;

// Sorts column(0) to column(count - 1). All have weights, or none does.
std::vector<ColumnSummary> summarise_each(int threads, int64_t count, bool weighted,
                                          const std::function<ColumnToSort(int64_t)>& column);
std::vector<ColumnBuckets> summarise_each(
    int threads, int64_t count, bool weighted,
    const std::function<ToSort<BucketRequest>(int64_t)>& column);

// long_columns.cpp. Far quicker than sorting, for columns that are long beside their quantiles.
bool is_long(int64_t rows, const ColumnRequest& request);
std::vector<ColumnSummary> summarise_long(int threads, const FloatView& values, CutWeights weights,
                                          std::span<const ColumnRequest> requests);

}  // namespace isoboost::cpu
