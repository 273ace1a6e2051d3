// Reads a table a block of rows at a time. A block stays in the cache while its columns are taken
// in turn, so a table in any order is read from memory once.
#pragma once

#include "kernels/data/array_view.h"

namespace isoboost::cpu {

constexpr int kColumnBlockRows = 256;

struct ColumnBlock {
  alignas(64) float values[kColumnBlockRows];  // NaN where missing, and beyond the table's end
  int size;

  HOST_DEVICE ColumnBlock(const FloatView& table, int32_t column, int64_t first_row)
      : size(static_cast<int>(math::min<int64_t>(kColumnBlockRows, table.rows - first_row))) {
    const float* from = table.data + first_row * table.row_stride + column * table.column_stride;
    const int64_t stride = table.row_stride;
    const float missing = table.missing;
    const int count = size;
    // The columns that share a cache line share the prefetching of the next block.
    constexpr int kLineValues = 16;
    if (first_row + 2 * kColumnBlockRows <= table.rows) {
      for (int i = kColumnBlockRows + column % kLineValues; i < 2 * kColumnBlockRows;
           i += kLineValues) {
        __builtin_prefetch(from + i * stride, 0, 2);
      }
    }
    for (int i = 0; i < count; ++i) values[i] = nan_if_missing(from[i * stride], missing);
    for (int i = count; i < kColumnBlockRows; ++i) values[i] = math::nan();
  }
};

}  // namespace isoboost::cpu
