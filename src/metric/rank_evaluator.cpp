#include "metric/rank_evaluator.h"

namespace isoboost {
namespace {

// Selecting costs a pass over the scores and a wait, which only long queries repay.
bool worth_selecting(int32_t queries, uint32_t rows, uint32_t depth) {
  constexpr uint32_t kLeastRowsInStripe = 64;
  const uint32_t mean_size = rows / queries;
  return depth < mean_size && top_k_stripes(depth) <= mean_size / kLeastRowsInStripe;
}

// A warp or a thread has each query to itself there, so none may hold the others up.
bool suits_top_ranks(const QueriesView& queries, uint32_t rows, uint32_t depth) {
  return depth <= kLargestTopK && queries.longest() <= std::max(4096U, rows / 1024);
}

}  // namespace

RankEvaluator::RankEvaluator(Backend& backend, Scratch& scratch, RankInput input, uint32_t rows,
                             uint32_t depth)
    : backend_(backend), scratch_(scratch), frame_(scratch), input_(input) {
  rows_.positions = rows;
  if (suits_top_ranks(input_.queries, rows, depth)) return;
  if (worth_selecting(input_.queries.count, rows, depth)) select_top_k(depth);
  if (!suits_top_ranks(input_.queries, rows_.positions, depth)) sort();
}

void RankEvaluator::select_top_k(uint32_t depth) {
  auto* kept = scratch_.take<uint32_t>(rows_.positions);
  const std::vector<uint32_t> starts =
      backend_.select_top_k(input_, rows_.positions, depth, kept, scratch_);
  std::vector<int64_t> sizes(input_.queries.count);
  for (size_t query = 0; query < sizes.size(); ++query) {
    sizes[query] = starts[query + 1] - starts[query];
  }
  rows_.positions = starts.back();
  candidates_ = Queries::from_sizes(sizes, rows_.positions);
  input_.queries = candidates_.view(backend_);
  input_.queries.rows = kept;
}

void RankEvaluator::sort() {
  const size_t size = rows_.positions;
  rows_.queries = input_.queries;
  rows_.ranking = {scratch_.take<uint32_t>(size), scratch_.take<uint32_t>(size)};
  backend_.rank_rows(input_, rows_.ranking, scratch_);
  gains_ = scratch_.take<uint64_t>(size + 1);
  if (!input_.carried) weights_ = scratch_.take<uint64_t>(size / 2 + 1);
}

void RankEvaluator::sum(const RankSum& wanted, QuerySum* out) {
  if (!rows_.ranking.keys) return backend_.sum_top_ranks(input_, wanted, out, scratch_);
  backend_.zero(out, rows_.queries.count * sizeof(QuerySum));
  if (wanted.term == RankTerm::kConcordantPairs) return add_concordant_pairs(wanted, out);
  add_terms(wanted, out);
}

void RankEvaluator::add_terms(const RankSum& wanted, QuerySum* out) {
  if (totalled_ != wanted.rule) {
    const uint32_t* values = rows_.ranking.values;
    const GainItems items = {wanted.rule, values, false, rows_.queries, wanted.all_or_none};
    rows_.gains = backend_.scan_gains(items, rows_.positions, gains_, scratch_);
    if (weights_) {
      backend_.scan_gains({wanted.rule.whole_rows(), values, true}, rows_.positions / 2, weights_,
                          scratch_);
    }
    totalled_ = wanted.rule;
  }
  backend_.sum_rank_terms({wanted, rows_, weights_}, out);
}

// Two unequal labels first differ in exactly one bit of their codes. From the highest bit down, the
// rows that agree so far lie together in order of score, and the next bit makes them a two-class
// problem. A stable split by that bit then sets up the one after.
void RankEvaluator::add_concordant_pairs(RankSum wanted, QuerySum* out) {
  add_terms(wanted, out);
  if (wanted.rule.parameter == 0) return;
  auto* spare = scratch_.take<uint32_t>(rows_.positions);
  while (wanted.rule.parameter-- > 0) {
    for (uint32_t** array : {&rows_.ranking.keys, &rows_.ranking.values}) {
      backend_.partition_by_gain(rows_, *array, spare);
      std::swap(*array, spare);
    }
    add_terms(wanted, out);
  }
}

}  // namespace isoboost
