// Features with their schema, labels, weights and base margins. It shares no memory with its
// caller.
#pragma once

#include <array>
#include <atomic>

#include "data/queries.h"
#include "kernels/data/row_numbers.h"
#include "matrix/features.h"

namespace isoboost {

enum class Field : uint8_t { kLabel, kWeight, kBaseMargin, kLowerBound, kUpperBound };

inline constexpr std::array<std::string_view, 5> kFieldNames = {
    "label", "weight", "base_margin", "label_lower_bound", "label_upper_bound"};

Field parse_field(std::string_view name);

// A checked, row-major copy of a field's values for a matrix of so many rows.
Buffer<float> read_field(Field field, ArrayView values, int64_t rows, int threads);

// Reading is safe from several threads; the C API locks a matrix before it changes one.
class Matrix {
 public:
  // Keeps the values.
  Matrix(const Table& table, int threads);
  // Keeps only bins, made on `backend`. `weights` and `reference` may be null, and `max_bin` 0.
  Matrix(const Table& table, Backend& backend, const ArrayView* weights, int32_t max_bin,
         const Matrix* reference, int threads);
  // Of features that are already checked.
  Matrix(std::shared_ptr<Features> features, Schema schema, int threads)
      : threads_(threads), schema_(std::move(schema)), features_(std::move(features)) {}

  // These rows, in this order, with their fields and queries. Bins keep their cuts.
  std::shared_ptr<Matrix> slice(std::span<const int64_t> chosen) const;
  std::shared_ptr<Matrix> slice(const RowChoice& taken) const;

  // For a shard: the numbers of its rows among all, which run from `first` unless they are listed.
  // Without this call, the shards' rows follow each other in the order of rank.
  void number_rows(int64_t first, const std::vector<int64_t>& listed);
  std::optional<RowNumbers> row_numbers(Memory& memory) const;

  int64_t rows() const { return features_->rows(); }
  int threads() const { return threads_; }
  int32_t columns() const { return features_->columns(); }
  const std::shared_ptr<Features>& features() const { return features_; }
  // Changes whenever the matrix does.
  uint64_t version() const { return version_; }

  const Schema& schema() const { return schema_; }
  // Keeps the reading, which says where the values came from.
  void set_schema(Schema schema);
  void restore_reading(const Reading& reading) { schema_.reading = reading; }

  // Null or empty clears the field.
  void set_field(Field field, const ArrayView* values);
  size_t field_size(Field field) const;
  // Null if it is not set.
  const float* field(Field field, Memory& memory) const;
  std::vector<float> download_field(Field field) const;

  // Each column's weight in column sampling; empty if they are not set.
  const std::vector<float>& feature_weights() const { return feature_weights_; }
  void set_feature_weights(const ArrayView* values);

  // 1 if there are no labels.
  int32_t label_columns() const;
  // The labels, one column after another; null if there are none.
  const float* labels_by_column(Memory& memory) const;

  // Without queries, count() is 0. With them, the field "weight" has one value for each.
  const Queries& queries() const { return queries_; }
  void set_queries(Queries queries);
  // Weights may be set before their queries, so this is where it is an error if they do not match.
  void check_weights() const;
  // Each row's weight, or its query's, once checked; null if there are none.
  const float* row_weights(Memory& memory) const;
  // The weights that shape the cuts; null if there are none. A query's counts only as 0 or 1.
  const float* cut_weights(Memory& memory) const;

  // Throws unless there are labels and they keep the rule. `user` is an objective or a metric, and
  // `demand` puts the rule into words.
  void require_labels(ValueRule rule, std::string_view user, std::string_view demand) const;
  // Throws unless each row's two bounds hold a survival time.
  void require_bounds(std::string_view user) const;

 private:
  using Values = std::optional<Mirrored<float>>;

  Values& field_values(Field field) { return fields_[static_cast<size_t>(field)]; }
  const Values& field_values(Field field) const { return fields_[static_cast<size_t>(field)]; }

  void weigh_queries();
  int64_t number_of(int64_t row) const;  // for messages

  int threads_;
  Schema schema_;
  std::shared_ptr<Features> features_;
  std::array<Values, kFieldNames.size()> fields_;
  std::vector<float> feature_weights_;
  std::optional<int64_t> first_row_;
  std::optional<Mirrored<int64_t>> listed_rows_;
  Queries queries_;
  Values query_weights_by_row_;
  Values rows_of_weighted_queries_;    // 1 for each such row, and 0 for the others
  std::atomic<uint64_t> version_ = 0;  // caches read it without locking the matrix
  mutable std::mutex mutex_;
  mutable std::vector<ValueRule> kept_label_rules_;
  mutable Values label_transpose_;
  mutable bool bounds_checked_ = false;
};

// 0 stands for none.
void check_max_bin(int32_t max_bin);

// The reference's column for each of these. Cuts are lent only between columns of one kind, so a
// schema without types takes the reference's.
std::vector<int32_t> match_reference(const Matrix& reference, Schema& schema, int32_t columns);

// The same, with the cuts. A reference that keeps its values is binned as training would bin it.
CutsReference lend_cuts(const Matrix& reference, Schema& schema, int32_t columns, Backend& backend,
                        int32_t max_bin, Collective& shards);

// The columns whose exact values the reference keeps. A model may split inside their bins, so a
// matrix that borrows its cuts keeps them too. `reference` may be null.
std::vector<int32_t> exact_in_reference(const Matrix* reference, const CutsReference& lent);

}  // namespace isoboost
