// Visits the elements of a strided array in the order in which they lie in memory.
#pragma once

#include <cstdlib>

#include "math/basics.h"

namespace isoboost::gpu {

struct ElementIndex {
  int64_t row;
  int64_t column;
};

struct ElementOrder {
  int64_t inner;  // elements along the axis that changes fastest
  bool by_column;

  __device__ ElementIndex element(int64_t i) const {
    const int64_t outer = i / inner, within = i - outer * inner;
    return by_column ? ElementIndex{within, outer} : ElementIndex{outer, within};
  }
};

// For `columns` of the view's columns; all of them by default.
template <class View>
ElementOrder memory_order(const View& view, int64_t columns = 0) {
  const bool by_column = std::abs(view.row_stride) < std::abs(view.column_stride);
  return {by_column ? view.rows : columns ? columns : view.columns, by_column};
}

}  // namespace isoboost::gpu
