// How rows are grouped into queries.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "base/mirrored.h"
#include "kernels/data/array_view.h"
#include "kernels/data/queries_view.h"

namespace isoboost {

// A grouping of rows, which never changes. Copies share their arrays.
class Queries {
 public:
  // The rows are not grouped.
  Queries() = default;

  // Consecutive groups of these sizes, which must add up to `rows`. Empty groups are dropped.
  static Queries from_sizes(const std::vector<int64_t>& sizes, int64_t rows);
  // The same from a caller's vector, on any device.
  static Queries from_sizes(const ArrayView& sizes, int64_t rows);
  // One whole number for each row, in any order and on any device. Queries are numbered by rising
  // id.
  static Queries from_ids(const ArrayView& ids, int64_t rows);
  // All rows as one query.
  static Queries whole(int64_t rows) { return from_sizes(std::vector{rows}, rows); }

  // `weights` has one value for each query, or for each declared group, empty ones included. No
  // values means that all are 1.
  Queries with_weights(std::vector<float> weights) const;
  bool fits_weights(size_t size) const;
  void require_weights(size_t size) const;

  int32_t count() const { return layout_ ? static_cast<int32_t>(layout_->by_size.size()) : 0; }
  // Whether each query's rows are consecutive, and the queries in order.
  bool in_row_order() const { return !layout_ || layout_->rows.size() == 0; }

  // Valid while this object or a copy lives. Its first use on a GPU makes the host wait.
  QueriesView view(Memory& memory) const;
  QueriesView host_view() const;
  // The weight of each row's query; empty if there are no weights.
  std::vector<float> row_weights() const;
  // What from_sizes was given, empty groups included; for queries in row order.
  std::vector<int64_t> declared_sizes() const;
  // The number of each row's query; empty if the rows are not grouped.
  std::vector<int32_t> query_of_each_row() const;

 private:
  struct Layout {
    Mirrored<uint32_t> starts;
    Mirrored<uint32_t> rows;
    Mirrored<int32_t> by_size;
    std::vector<uint32_t> sorted_sizes;
    std::vector<bool> declared;  // for each group, whether it has rows; empty if all do
  };

  Queries(const std::vector<uint32_t>& starts, const std::vector<uint32_t>& rows,
          std::vector<bool> declared);

  std::shared_ptr<const Layout> layout_;
  std::shared_ptr<const Mirrored<float>> weights_;
};

// A caller's vector of whole numbers, from any device. A uint64_t keeps its bits.
std::vector<int64_t> read_integers(const ArrayView& vector, const char* name);

// For a metric or objective that weighs whole queries.
[[noreturn]] void refuse_row_weights(std::string_view name);

}  // namespace isoboost
