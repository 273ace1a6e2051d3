#include "objective/cox.h"

#include "base/error.h"

namespace isoboost {
namespace {

SortedScan job_by_time(const ScoredMatrix& rows, RowOrder& by_time) {
  if (by_time.rows.empty()) {
    const Scratch::Frame frame(rows.scratch);
    const SortedScan job = {.scored = rows.scored,
                            .values = rows.scratch.take<float>(rows.scored.rows)};
    rows.backend.run_scan_pass(ScanPass::kCoxTimes, job);
    by_time = order_by(rows, job.values);
  }
  return job_for(rows, by_time);
}

Exponents risk_exponents(const ScoredMatrix& rows) {
  const double largest = largest_value(rows, rows.scored.margins);
  const int bits = static_cast<int>(math::min<double>(kLargestLogRisk, largest) / math::kLn2) + 2;
  return {-bits, bits};
}

Exponents weight_exponents(const ScoredMatrix& rows) {
  const float* weights = rows.scored.weights;
  const double largest = weights ? largest_value(rows, weights) : 0;
  if (largest == 0) return {0, 0};
  RowTerms inverses = plain_terms(weights, rows.scored.rows);
  inverses.term = Term::kInverseLabel;
  return {-math::exponent_above(rows.backend.largest_term(inverses)),
          math::exponent_above(largest)};
}

Exponents product(Exponents a, Exponents b) { return {a.low + b.low, a.high + b.high}; }

}  // namespace

void cox_gradients(const ScoredMatrix& rows, RowOrder& by_time, Gradient* out) {
  require_one_shard(rows, "survival:cox");
  SortedScan job = job_by_time(rows, by_time);
  const Scratch::Frame frame(rows.scratch);
  const Exponents weights = weight_exponents(rows), risks = product(weights, risk_exponents(rows));
  const int count_bits = math::exponent_above(static_cast<double>(rows.scored.rows));
  const Exponents inverses = {-risks.high - count_bits, -risks.low};
  const Exponents hazards = product(weights, inverses);
  job.sums[0] = running_sums(rows, job, Summand::kRisk, risks);
  job.sums[1] = running_sums(rows, job, Summand::kHazardSquared, product(hazards, inverses));
  job.sums[0] = running_sums(rows, job, Summand::kHazard, hazards);
  job.gradients = out;
  rows.backend.run_scan_pass(ScanPass::kCoxGradients, job);
}

double cox_loss(const ScoredMatrix& rows, RowOrder& by_time) {
  require_one_shard(rows, "cox-nloglik");
  const double events = weighted_sum(rows, Term::kIsPositive);
  if (events == 0) {
    warn("'cox-nloglik' is NaN, because no label is positive, so there are no events");
    return math::nan();
  }
  SortedScan job = job_by_time(rows, by_time);
  const Scratch::Frame frame(rows.scratch);
  job.sums[0] = running_sums(rows, job, Summand::kRisk,
                             product(weight_exponents(rows), risk_exponents(rows)));
  job.values = rows.scratch.take<float>(rows.scored.rows);
  rows.backend.run_scan_pass(ScanPass::kCoxTerms, job);
  ScoredRows losses = rows.scored;
  losses.labels = job.values;
  return weighted_sum(rows, {Term::kLabel, losses}) / events;
}

}  // namespace isoboost
