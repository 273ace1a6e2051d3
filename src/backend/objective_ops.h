// The operations that turn margins and labels into gradients and intercepts.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/objective/lambdamart/job.h"
#include "kernels/objective/loss.h"
#include "kernels/objective/scored_rows.h"
#include "math/fixed_point.h"

namespace isoboost {

struct DigitCount;
struct SortedScan;
enum class ScanPass : uint8_t;

class ObjectiveOps {
 public:
  // Writes the gradient and hessian of every row and output, times the row's weight, to out[output
  // * scored.rows + row].
  virtual void compute_gradients(const LossSpec& loss, const ScoredRows& scored, Gradient* out) = 0;
  // One step of a radix selection among the labels. Returns kDigits sums: for each value of the
  // next digit, the fixed-point weight of the rows whose label's key has the prefix and then that
  // digit.
  virtual std::vector<int64_t> count_digits(const DigitCount& count) = 0;
  // Runs one pass for every position of the job. ScanPass says what each pass reads and writes.
  virtual void run_scan_pass(ScanPass pass, const SortedScan& job) = 0;

  // Runs one pass of kernels/objective/lambdamart/passes.h, over its items or over the ranks of all
  // queries. What a pass over ranks returns is added to the query's entry in the pass's totals.
  virtual void run_lambdamart_pass(LambdaMartPass pass, const LambdaMartJob& job) = 0;
  // Pairs each of a query's first `settings.pairs` ranks with every rank below it. Adds the sums of
  // those first ranks to `job.atomic_sums` and the pairs' |lambda| to `job.abs_lambdas`, which must
  // both start at zero. Writes the sums of the other ranks to `job.out`, for FinishPass to scale.
  virtual void add_top_k_pairs(const LambdaMartJob& job) = 0;

 protected:
  ~ObjectiveOps() = default;
};

}  // namespace isoboost
