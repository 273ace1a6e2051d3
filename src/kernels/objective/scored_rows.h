// The input of every row-wise loss, metric term and link.
#pragma once

#include "math/basics.h"

namespace isoboost {

// The margins of some rows, with the labels that they are compared against. Margins are
// output-major, as gradients are: margins[output * rows + row]. The other arrays have one entry for
// each row.
struct ScoredRows {
  int64_t rows;
  int32_t outputs;
  const float* margins;
  const float* labels;
  const float* weights;                 // null: all 1
  const float* upper_bounds = nullptr;  // of survival times, whose lower bounds are the labels

  HOST_DEVICE float margin(int64_t row, int32_t output = 0) const {
    return margins[output * rows + row];
  }
  HOST_DEVICE float weight(int64_t row) const { return weights ? weights[row] : 1.0f; }
};

}  // namespace isoboost
