// The operations that turn margins and labels into gradients and intercepts.
#pragma once

#include <vector>

#include "kernels/objective/lambdamart/job.h"
#include "kernels/objective/loss.h"
#include "kernels/objective/scored_rows.h"

namespace isoboost {

struct DigitCount;
struct SortedScan;
enum class ScanPass : uint8_t;

class ObjectiveOps {
 public:
  // `positive_weight` multiplies the weight of rows whose label is 1.
  virtual void compute_gradients(const LossSpec& loss, const ScoredRows& scored, Gradient* out) = 0;
  // The mass of each digit.
  virtual std::vector<int64_t> count_digits(const DigitCount& count) = 0;
  virtual void run_scan_pass(ScanPass pass, const SortedScan& job) = 0;

  virtual void run_lambdamart_pass(LambdaMartPass pass, const LambdaMartJob& job) = 0;
  // Pairs each rank of a query's top with every rank below it. Adds to `atomic_sums` and
  // `abs_lambdas`, and leaves the sums of the ranks below the top k in `out`.
  virtual void add_top_k_pairs(const LambdaMartJob& job) = 0;

 protected:
  ~ObjectiveOps() = default;
};

}  // namespace isoboost
