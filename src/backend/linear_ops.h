// The operations that fit a linear model and apply it to rows.
#pragma once

#include "base/scratch.h"
#include "kernels/linear/coordinate.h"
#include "kernels/linear/linear_rows.h"

namespace isoboost {

class LinearOps {
 public:
  // These two return this shard's part, over all of the coordinate's entries.
  virtual LargestTerms find_largest_terms(const Coordinate& coordinate, Scratch& scratch) = 0;
  virtual TermSums sum_coordinate(const Coordinate& coordinate, Derivatives scale,
                                  Scratch& scratch) = 0;
  // Calls Coordinate::move_gradient for each entry.
  virtual void move_gradients(const Coordinate& coordinate, float step) = 0;

  // Adds the biases and each row's terms to `margins`, which is [output][row].
  virtual void add_linear_terms(const LinearRows& model, float* margins) = 0;
  // Writes the contributions or interactions of the job's rows to job.out, which starts as zeros.
  virtual void explain_linear(const LinearExplanation& job) = 0;

 protected:
  ~LinearOps() = default;
};

}  // namespace isoboost
