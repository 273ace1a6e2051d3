// Feature values that are not missing, as compressed rows on the host.
#pragma once

#include <vector>

#include "base/parallel.h"
#include "kernels/data/row_source.h"

namespace isoboost {

class PresentValues {
 public:
  // `rows` is on the host, and must outlive this object.
  PresentValues(const RowSource& rows, int threads)
      : rows_(rows), threads_(resolve_threads(threads)), offsets_(rows.floats.rows + 1) {
    for_each_row([&](int64_t row) {
      int64_t count = 0;
      for_each_value(row, [&](int32_t /*column*/, float /*value*/) { ++count; });
      offsets_[row + 1] = count;
    });
    for (size_t row = 1; row < offsets_.size(); ++row) offsets_[row] += offsets_[row - 1];
  }

  int64_t count() const { return offsets_.back(); }
  // Where each row's values start, then their count.
  const std::vector<int64_t>& offsets() const { return offsets_; }

  void write(int32_t* columns, float* values) const {
    for_each_row([&](int64_t row) {
      int64_t at = offsets_[row];
      for_each_value(row, [&](int32_t column, float value) {
        columns[at] = column;
        values[at++] = value;
      });
    });
  }

 private:
  template <class Visit>
  void for_each_row(Visit visit) const {
    parallel_ranges(threads_, rows_.floats.rows, 1024,
                    [&](int64_t begin, int64_t end, int /*thread*/) {
                      for (int64_t row = begin; row < end; ++row) visit(row);
                    });
  }

  template <class Visit>
  void for_each_value(int64_t row, Visit visit) const {
    if (rows_.is_sparse()) {
      for (uint32_t i = rows_.starts()[row]; i < rows_.starts()[row + 1]; ++i) {
        const RowEntry entry = rows_.entry(i);
        visit(entry.column, entry.value);
      }
      return;
    }
    for (int32_t column = 0; column < rows_.floats.columns; ++column) {
      const float value = rows_.at(row, column);
      if (!math::is_nan(value)) visit(column, value);
    }
  }

  RowSource rows_;
  int threads_;
  std::vector<int64_t> offsets_;
};

}  // namespace isoboost
