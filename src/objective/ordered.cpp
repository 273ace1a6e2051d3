#include "objective/ordered.h"

#include "base/error.h"
#include "kernels/objective/ordered.h"

namespace isoboost {
namespace {

void require_one_shard(const ScoredMatrix& rows, std::string_view name) {
  if (rows.shards.shards() == 1) return;
  throw InvalidArgument("'", name, "' needs one order over all rows, so it cannot run on ",
                        rows.shards.shards(), " shards");
}

OrderedJob job_for(const ScoredMatrix& rows, const RowOrder& order) {
  return {rows.scored, order.rows.data(), order.first.data(), order.end.data()};
}

RowOrder order_by(const ScoredMatrix& rows, const float* keys) {
  Backend& backend = rows.backend;
  const auto size = static_cast<size_t>(rows.scored.rows);
  RowOrder order = {{backend, size}, {backend, size}, {backend, size}};
  const Queries all = Queries::whole(rows.scored.rows);
  backend.sort_queries(all.view(backend), keys, order.rows.data(), rows.scratch);
  OrderedJob job = job_for(rows, order);
  job.keys = keys;
  backend.run_ordered_pass(OrderedPass::kTies, job);
  return order;
}

OrderedJob job_by_time(const ScoredMatrix& rows, RowOrder& by_time) {
  if (by_time.rows.empty()) {
    const Scratch::Frame frame(rows.scratch);
    const OrderedJob job = {.scored = rows.scored,
                            .values = rows.scratch.take<float>(rows.scored.rows)};
    rows.backend.run_ordered_pass(OrderedPass::kTimes, job);
    by_time = order_by(rows, job.values);
  }
  return job_for(rows, by_time);
}

// Bounds on the exponents of nonzero summands.
struct Exponents {
  int low;
  int high;
};

// The result lives in the caller's frame. Even the least summand keeps 32 bits.
const double* running_sums(const ScoredMatrix& rows, OrderedJob job, Summand summand,
                           Exponents range) {
  const int64_t size = rows.scored.rows;
  job.summand = summand;
  job.out = rows.scratch.take_zeroed<double>(size);
  const Scratch::Frame frame(rows.scratch);
  job.limbs = rows.scratch.take<uint64_t>(size + 1);
  for (job.exponent = range.low - kLimbBits; job.exponent < range.high; job.exponent += kLimbBits) {
    rows.backend.run_ordered_pass(OrderedPass::kCut, job);
    rows.backend.exclusive_scan(job.limbs, size + 1, rows.scratch);
    rows.backend.run_ordered_pass(OrderedPass::kCollect, job);
  }
  return job.out;
}

double largest_value(const ScoredMatrix& rows, const float* values) {
  return rows.backend.largest_term(plain_terms(values, rows.scored.rows));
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
  OrderedJob job = job_by_time(rows, by_time);
  const Scratch::Frame frame(rows.scratch);
  const Exponents weights = weight_exponents(rows), risks = product(weights, risk_exponents(rows));
  const int count_bits = math::exponent_above(static_cast<double>(rows.scored.rows));
  const Exponents inverses = {-risks.high - count_bits, -risks.low};
  const Exponents hazards = product(weights, inverses);
  job.sums[0] = running_sums(rows, job, Summand::kRisk, risks);
  job.sums[1] = running_sums(rows, job, Summand::kHazardSquared, product(hazards, inverses));
  job.sums[0] = running_sums(rows, job, Summand::kHazard, hazards);
  job.gradients = out;
  rows.backend.run_ordered_pass(OrderedPass::kGradients, job);
}

double cox_loss(const ScoredMatrix& rows, RowOrder& by_time) {
  require_one_shard(rows, "cox-nloglik");
  const double events = weighted_sum(rows, Term::kIsPositive);
  if (events == 0) {
    warn("'cox-nloglik' is NaN, because no label is positive, so there are no events");
    return math::nan();
  }
  OrderedJob job = job_by_time(rows, by_time);
  const Scratch::Frame frame(rows.scratch);
  job.sums[0] = running_sums(rows, job, Summand::kRisk,
                             product(weight_exponents(rows), risk_exponents(rows)));
  job.values = rows.scratch.take<float>(rows.scored.rows);
  rows.backend.run_ordered_pass(OrderedPass::kLosses, job);
  ScoredRows losses = rows.scored;
  losses.labels = job.values;
  return weighted_sum(rows, {Term::kLabel, losses}) / events;
}

double median_significance(const ScoredMatrix& rows, float share) {
  require_one_shard(rows, "ams");
  const int64_t size = rows.scored.rows;
  if (size == 0 || math::is_nan(largest_value(rows, rows.scored.margins))) {
    warn("'ams' is NaN, because the matrix has no rows or a score is NaN");
    return math::nan();
  }
  const RowOrder order = order_by(rows, rows.scored.margins);
  OrderedJob job = job_for(rows, order);
  const Scratch::Frame frame(rows.scratch);
  const double heaviest = rows.backend.largest_term({Term::kOne, rows.scored});
  const int top = heaviest > 0 ? math::exponent_above(heaviest) : 0;
  const Exponents weights = {top - 2 * kLimbBits, top};
  job.sums[0] = running_sums(rows, job, Summand::kSignal, weights);
  job.sums[1] = running_sums(rows, job, Summand::kBackground, weights);

  const auto taken = static_cast<int64_t>(share * static_cast<float>(size));
  if (taken == 0 || share == 1 || taken >= size) {
    job.values = rows.scratch.take<float>(size);
    rows.backend.run_ordered_pass(OrderedPass::kSignificance, job);
    return largest_value(rows, job.values);
  }
  // Rows that tie at the threshold each count in part.
  const auto fetch = [&](const auto* entry) { return download(rows.backend, entry, 1)[0]; };
  const int64_t first = fetch(job.first + taken - 1), end = fetch(job.end + taken - 1);
  const double part = static_cast<double>(taken - first) / static_cast<double>(end - first);
  const auto selected = [&](const double* sums) {
    const double before = first > 0 ? fetch(sums + first - 1) : 0;
    return before + part * (fetch(sums + first) - before);
  };
  return significance(selected(job.sums[0]), selected(job.sums[1]));
}

}  // namespace isoboost
