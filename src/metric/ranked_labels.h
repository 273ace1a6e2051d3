// A column of labels, and all that ranking metrics can know of it without scores. Each fact is
// worked out on first use and kept. Those that are not of one query hold for all shards together.
#pragma once

#include <string_view>

#include "collective/collective.h"
#include "kernels/data/row_numbers.h"
#include "metric/rank_evaluator.h"

namespace isoboost {

class RankedLabels {
 public:
  // The arrays must outlive this object. `row_weights` may be null, and grouped rows ignore it.
  RankedLabels(Backend& backend, int64_t rows, const float* labels, const float* row_weights,
               const Queries& queries, Collective& shards = one_shard(), RowNumbers numbers = {});

  Backend& backend() const { return *backend_; }
  Collective& shards() const { return *shards_; }
  int64_t all_rows() const { return all_rows_; }
  // The number that a row of this shard has among all.
  int64_t number_of(int64_t row) const { return numbers_.read(*backend_, row); }
  uint32_t rows() const { return static_cast<uint32_t>(scored_.rows); }
  const float* labels() const { return scored_.labels; }
  const float* row_weights() const { return scored_.weights; }
  // A shard without rows has no weights or queries, whatever these two say.
  bool weighted() const { return weighted_; }
  bool grouped() const { return grouped_; }
  // Rows that are not grouped form one query.
  const QueriesView& queries() const { return view_; }
  const Queries& grouping() const { return queries_; }
  float largest_query_weight() const { return largest_query_weight_; }
  int64_t longest_query() const { return longest_query_; }

  bool keep(ValueRule rule);
  // Throws unless they keep the rule, which `demand` puts into words.
  void require(ValueRule rule, std::string_view metric, std::string_view demand);

  double largest_magnitude();
  // One for each query; see update_max_labels.
  const uint32_t* max_labels();
  // The weight of the rows of a class, or of all rows.
  double weight(std::optional<int32_t> of_class = {});
  // For each query, the sum when the labels serve as the scores.
  const double* ideal(RankSum wanted, Scratch& scratch);

 private:
  int64_t first_invalid(ValueRule rule);

  Backend* backend_;
  Collective* shards_;
  RowNumbers numbers_;
  ScoredRows scored_;
  int64_t all_rows_;
  bool grouped_;
  bool weighted_;
  Queries queries_;
  QueriesView view_;
  float largest_query_weight_ = 1;
  int64_t longest_query_;

  std::vector<std::pair<ValueRule, int64_t>> first_invalid_;
  std::vector<std::pair<ValueRule, bool>> kept_;
  std::optional<double> largest_magnitude_;
  Buffer<uint32_t> max_labels_;
  std::vector<std::pair<std::optional<int32_t>, double>> weights_;
  std::vector<std::pair<RankSum, Buffer<double>>> ideals_;
};

}  // namespace isoboost
