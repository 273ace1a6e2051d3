#include "metric/ams.h"

#include "base/error.h"
#include "objective/sorted_scan.h"

namespace isoboost {

double median_significance(const ScoredMatrix& rows, float share) {
  require_one_shard(rows, "ams");
  const int64_t size = rows.scored.rows;
  if (size == 0 || math::is_nan(largest_value(rows, rows.scored.margins))) {
    warn("'ams' is NaN, because the matrix has no rows or a score is NaN");
    return math::nan();
  }
  const RowOrder order = order_by(rows, rows.scored.margins);
  SortedScan job = job_for(rows, order);
  const Scratch::Frame frame(rows.scratch);
  const double heaviest = rows.backend.largest_term({Term::kOne, rows.scored});
  const int highest = heaviest > 0 ? math::exponent_above(heaviest) : 0;
  const Exponents weights = {highest - 2 * kLimbBits, highest};
  job.sums[0] = running_sums(rows, job, Summand::kSignal, weights);
  job.sums[1] = running_sums(rows, job, Summand::kBackground, weights);

  const auto taken = static_cast<int64_t>(share * static_cast<float>(size));
  if (taken == 0 || share == 1 || taken >= size) {
    job.values = rows.scratch.take<float>(size);
    rows.backend.run_scan_pass(ScanPass::kSignificance, job);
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
