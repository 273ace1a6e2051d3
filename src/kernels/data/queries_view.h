// Queries as kernels see them. Queries in data/queries.h owns the arrays.
#pragma once

#include <algorithm>

#include "math/basics.h"

namespace isoboost {

// The grouping of rows into queries, in one back end's memory. A position numbers the rows query by
// query, keeping the rows of a query in their input order. No query is empty.
struct QueriesView {
  int32_t count = 0;                 // 0: the rows are not grouped
  const uint32_t* starts = nullptr;  // each query's first position, then the number of rows
  const uint32_t* rows = nullptr;    // the row at each position; null if they are equal
  const float* weights = nullptr;    // one for each query; null: all 1
  // The queries' numbers from the shortest to the longest, so that a back end can treat ranges of
  // sizes differently. The sizes themselves, in that order, are on the host.
  const int32_t* by_size = nullptr;
  const uint32_t* host_sorted_sizes = nullptr;

  HOST_DEVICE uint32_t size(int32_t query) const { return starts[query + 1] - starts[query]; }
  HOST_DEVICE uint32_t row(uint32_t position) const { return rows ? rows[position] : position; }
  HOST_DEVICE float weight(int32_t query) const { return weights ? weights[query] : 1.0f; }

  // The size of the longest query, or 0 without queries.
  uint32_t longest() const { return count ? host_sorted_sizes[count - 1] : 0; }
  // The largest query weight, or 0 without weights. The view must be in host memory.
  float largest_weight() const { return weights ? *std::max_element(weights, weights + count) : 0; }
};

}  // namespace isoboost
