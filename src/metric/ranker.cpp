#include "metric/ranker.h"

namespace isoboost {
namespace {

// Selecting costs a pass over the scores and a wait, which only long queries repay.
bool worth_selecting(int32_t queries, uint32_t rows, uint32_t depth) {
  constexpr uint32_t kLeastRowsInPile = 64;
  const uint32_t mean_size = rows / queries;
  return depth < mean_size && leader_piles(depth) <= mean_size / kLeastRowsInPile;
}

}  // namespace

Ranker::Ranker(Backend& backend, Scratch& scratch, RankInput input, uint32_t rows, uint32_t depth)
    : backend_(backend), scratch_(scratch), frame_(scratch) {
  rows_.positions = rows;
  if (worth_selecting(input.queries.count, rows, depth)) keep_leaders(input, depth);
  const size_t size = rows_.positions;
  rows_.queries = input.queries;
  rows_.ranking = {scratch.take<uint32_t>(size), scratch.take<uint32_t>(size)};
  backend.rank_rows(input, rows_.ranking, scratch);
  rows_.masses = masses_ = scratch.take<uint64_t>(size + 1);
  if (!input.carried) weights_ = scratch.take<uint64_t>(size / 2 + 1);
}

void Ranker::keep_leaders(RankInput& input, uint32_t depth) {
  auto* kept = scratch_.take<uint32_t>(rows_.positions);
  const std::vector<uint32_t> starts =
      backend_.keep_leaders(input, rows_.positions, depth, kept, scratch_);
  std::vector<int64_t> sizes(input.queries.count);
  for (size_t query = 0; query < sizes.size(); ++query) {
    sizes[query] = starts[query + 1] - starts[query];
  }
  rows_.positions = starts.back();
  leaders_ = Queries::from_sizes(sizes, rows_.positions);
  input.queries = leaders_.view(backend_);
  input.queries.rows = kept;
}

void Ranker::sum(const RankSum& wanted, bool merge_ties, QuerySum* out) {
  backend_.zero(out, rows_.queries.count * sizeof(QuerySum));
  if (wanted.term == RankTerm::kOrderedPairs) return add_ordered_pairs(wanted, out);
  add_terms(wanted, merge_ties, out);
}

void Ranker::add_terms(const RankSum& wanted, bool merge_ties, QuerySum* out) {
  if (totalled_ != wanted.rule) {
    const uint32_t* values = rows_.ranking.values;
    backend_.total_masses({wanted.rule, values, false, rows_.queries}, rows_.positions, masses_,
                          scratch_);
    if (weights_) {
      backend_.total_masses({wanted.rule.whole_rows(), values, true}, rows_.positions / 2, weights_,
                            scratch_);
    }
    totalled_ = wanted.rule;
  }
  backend_.sum_rank_terms({wanted.term, rows_, wanted.rule, weights_, wanted.cutoff, merge_ties,
                           wanted.top_grades, wanted.others},
                          out);
}

// Two unequal labels first differ in exactly one bit of their codes. From the highest bit down, the
// rows that agree so far lie together in order of score, and the next bit makes them a two-class
// problem. A stable split by that bit then sets up the one after.
void Ranker::add_ordered_pairs(RankSum wanted, QuerySum* out) {
  add_terms(wanted, true, out);
  if (wanted.rule.parameter == 0) return;
  auto* spare = scratch_.take<uint32_t>(rows_.positions);
  while (wanted.rule.parameter-- > 0) {
    for (uint32_t** array : {&rows_.ranking.keys, &rows_.ranking.values}) {
      backend_.split_by_mass(rows_, *array, spare);
      std::swap(*array, spare);
    }
    add_terms(wanted, true, out);
  }
}

}  // namespace isoboost
