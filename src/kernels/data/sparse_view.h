// A view of compressed sparse rows.
#pragma once

#include "math/basics.h"

namespace isoboost {

// A branch-free lower bound: the index of the first of `size` sorted numbers that is at least
// `wanted`, or `size` if there is none.
HOST_DEVICE uint32_t first_at_least(const uint32_t* numbers, uint32_t size, uint32_t wanted) {
  uint32_t at = 0;
  for (uint32_t span = size + 1; span > 1;) {
    const uint32_t half = span / 2;
    at += half & -uint32_t{numbers[at + half - 1] < wanted};
    span -= half;
  }
  return at;
}

// The CSR row or CSC column that holds an entry. `starts` has lines + 1 offsets.
HOST_DEVICE uint32_t line_of(const uint32_t* starts, int64_t lines, uint32_t entry) {
  return first_at_least(starts + 1, static_cast<uint32_t>(lines), entry + 1);
}

// Float32 features in CSR form. Column indices rise strictly within a row, and no missing value is
// stored.
struct SparseView {
  const uint32_t* starts;   // the offset of each row's first entry, then the number of entries
  const uint32_t* indices;  // each entry's column
  const float* values;
  int64_t rows;
  int32_t columns;
  uint32_t entries;

  // Returns the value, or NaN if the row has no entry in the column.
  HOST_DEVICE float at(int64_t row, int32_t column) const {
    const uint32_t begin = starts[row], end = starts[row + 1];
    const auto wanted = static_cast<uint32_t>(column);
    const uint32_t found = begin + first_at_least(indices + begin, end - begin, wanted);
    return found < end && indices[found] == wanted ? values[found] : math::nan();
  }
};

}  // namespace isoboost
