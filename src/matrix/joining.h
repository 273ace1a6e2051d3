// What batches hold besides their features, put together as one matrix would hold it.
#pragma once

#include "matrix/matrix.h"

namespace isoboost {

// The first part decides the columns' names, order and kinds. A column keeps its dictionary if all
// parts agree on it, and otherwise gets all their categories, sorted.
class JoinedSchema {
 public:
  // `part` names it in errors, as "batch 3" does.
  void add(const Schema& schema, int32_t columns, const std::string& part);

  int32_t columns() const { return columns_; }  // 0 before the first part
  const Schema& schema() const { return schema_; }
  // Whether the parts' dictionaries for this column differ.
  bool is_merged(int32_t column) const { return merged_[column]; }

 private:
  int32_t columns_ = 0;
  Schema schema_;
  std::vector<bool> merged_;
};

// Fields and queries, end to end on the host.
class JoinedFields {
 public:
  // `ids` is the batch's qid, if its queries came from one. Rows with one id are one query,
  // whichever batches they are in.
  void add(const Matrix& batch, const ArrayView* ids, const std::string& part);
  // Moves them to a matrix of all the rows.
  void give_to(Matrix& matrix);

 private:
  enum class Grouping : uint8_t { kNone, kSizes, kIds };

  void add_queries(const Matrix& batch, const ArrayView* ids);
  void merge_query_weights();

  int64_t rows_ = 0;
  std::array<int64_t, kFieldNames.size()> widths_ = {};  // values for a row; 0 if not set
  std::array<std::vector<float>, kFieldNames.size()> values_;
  std::vector<float> feature_weights_;
  Grouping grouping_ = Grouping::kNone;
  std::vector<int64_t> groups_;  // each query's size, or each row's id
  bool unsigned_ids_ = false;
  std::vector<int64_t> weighted_ids_;  // the id that each weight belongs to
};

}  // namespace isoboost
