// The operations that sum a metric over rows, or along a ranking of them.
#pragma once

#include <vector>

#include "base/scratch.h"
#include "kernels/metric/query_mean.h"
#include "kernels/metric/terms.h"

namespace isoboost {

class MetricOps {
 public:
  // The largest magnitude of any weighted term; NaN if one is NaN.
  virtual double largest_term(const RowTerms& terms) = 0;
  // The weighted terms, each times `scale`, which must bring it below 1.
  virtual LongSum sum_terms(const RowTerms& terms, double scale) = 0;

  // Orders each query's rows by falling score; equal scores keep their order. `out.keys` may be
  // null. Takes up to 12 bytes a row of scratch while it runs, or 8 if given the keys' array.
  virtual void rank_rows(const RankInput& input, Ranking out, Scratch& scratch) = 0;
  // The same, leaving at each position the row of that rank in its query.
  void sort_queries(const QueriesView& queries, const float* scores, uint32_t* order,
                    Scratch& scratch) {
    rank_rows({queries, scores}, {nullptr, order}, scratch);
  }
  // Writes, in their order, rows that include the first `depth` of each query and all that tie with
  // them. Returns where each query's rows start, then their number. `rows` has room for all.
  virtual std::vector<uint32_t> select_top_k(const RankInput& input, uint32_t positions,
                                             uint32_t depth, uint32_t* rows, Scratch& scratch) = 0;
  // Writes each query's sum without a ranking of all its rows. The term must be one of ranks, the
  // cut-off at most kLargestTopK, and the labels carried. No query is shared among threads or
  // warps.
  virtual void sum_top_ranks(const RankInput& input, const RankSum& wanted, QuerySum* sums,
                             Scratch& scratch) = 0;
  // As update_max_labels over all positions. `tops` must be zeroed.
  virtual void find_max_labels(const QueriesView& queries, const float* labels, uint32_t positions,
                               uint32_t* max_labels) = 0;
  // Replaces each value with the sum of those before it, modulo 2^64.
  virtual void exclusive_scan(uint64_t* values, int64_t size, Scratch& scratch) = 0;
  // The total before each item, then the total of all. `room` has an entry for each of those.
  virtual Totals scan_gains(const GainItems& items, uint32_t size, uint64_t* room,
                            Scratch& scratch) = 0;
  // Adds to each query's sum.
  virtual void sum_rank_terms(const RankTerms& terms, QuerySum* sums) = 0;
  // Writes the value of each sum.
  virtual void sums_to_doubles(const QuerySum* sums, int32_t count, double* values) = 0;
  // Moves each entry to its split_position.
  virtual void partition_by_gain(const RankedRows& rows, const uint32_t* from, uint32_t* to) = 0;
  virtual QueryMean average_queries(const QueryValues& queries, Scratch& scratch) = 0;

 protected:
  ~MetricOps() = default;
};

}  // namespace isoboost
