// Exact running sums along one order of all rows, for Cox's partial likelihood and the approximate
// median significance.
#pragma once

#include <string_view>

#include "kernels/objective/sorted_scan.h"
#include "matrix/scored_matrix.h"

namespace isoboost {

// Rows by descending key. The positions from first[i] up to end[i] tie with position i.
struct RowOrder {
  Buffer<uint32_t> rows;
  Buffer<uint32_t> first;
  Buffer<uint32_t> end;
};

// Throws if the rows are on several shards, which have no common order.
void require_one_shard(const ScoredMatrix& rows, std::string_view name);

// `keys` has an entry for each row, on the back end.
RowOrder order_by(const ScoredMatrix& rows, const float* keys);

SortedScan job_for(const ScoredMatrix& rows, const RowOrder& order);

// Every nonzero summand lies from 2^low up to 2^high.
struct Exponents {
  int low;
  int high;
};

// The running sum at each position, in the caller's frame of the scratch memory. Even the least
// summand keeps 32 bits.
const double* running_sums(const ScoredMatrix& rows, SortedScan job, Summand summand,
                           Exponents range);

// The largest magnitude among values with an entry for each row; NaN if one is NaN.
double largest_value(const ScoredMatrix& rows, const float* values);

}  // namespace isoboost
