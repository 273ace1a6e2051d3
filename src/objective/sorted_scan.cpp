#include "objective/sorted_scan.h"

#include "base/error.h"

namespace isoboost {

void require_one_shard(const ScoredMatrix& rows, std::string_view name) {
  if (rows.shards.shards() == 1) return;
  throw InvalidArgument("'", name, "' needs one order over all rows, so it cannot run on ",
                        rows.shards.shards(), " shards");
}

SortedScan job_for(const ScoredMatrix& rows, const RowOrder& order) {
  return {rows.scored, order.rows.data(), order.first.data(), order.end.data()};
}

RowOrder order_by(const ScoredMatrix& rows, const float* keys) {
  Backend& backend = rows.backend;
  const auto size = static_cast<size_t>(rows.scored.rows);
  RowOrder order = {{backend, size}, {backend, size}, {backend, size}};
  const Queries all = Queries::whole(rows.scored.rows);
  backend.sort_queries(all.view(backend), keys, order.rows.data(), rows.scratch);
  SortedScan job = job_for(rows, order);
  job.keys = keys;
  backend.run_scan_pass(ScanPass::kTies, job);
  return order;
}

const double* running_sums(const ScoredMatrix& rows, SortedScan job, Summand summand,
                           Exponents range) {
  const int64_t size = rows.scored.rows;
  job.summand = summand;
  job.out = rows.scratch.take_zeroed<double>(size);
  const Scratch::Frame frame(rows.scratch);
  job.limbs = rows.scratch.take<uint64_t>(size + 1);
  for (job.exponent = range.low - kLimbBits; job.exponent < range.high; job.exponent += kLimbBits) {
    rows.backend.run_scan_pass(ScanPass::kLimbs, job);
    rows.backend.exclusive_scan(job.limbs, size + 1, rows.scratch);
    rows.backend.run_scan_pass(ScanPass::kCollect, job);
  }
  return job.out;
}

double largest_value(const ScoredMatrix& rows, const float* values) {
  return rows.backend.largest_term(plain_terms(values, rows.scored.rows));
}

}  // namespace isoboost
