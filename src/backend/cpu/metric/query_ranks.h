// Steps of ranking that work on one query, or on part of one.
#pragma once

#include <bit>

#include "backend/cpu/cpu_backend.h"

namespace isoboost::cpu {

constexpr uint32_t kMostInVectors = 1024;

// Ranks these positions into the start of `out`. More than kMostInVectors need `out.keys`, and
// `spare` with as much room.
void sort_range(const RankInput& input, Range positions, Ranking out, Ranking spare, int threads);

// Writes, in their order, rows that include the first `depth` of these positions and all that tie
// with them, and returns their number. `keys` is working memory for each position.
uint32_t keep_candidates(const RankInput& input, Range positions, uint32_t depth, uint32_t* keys,
                         uint32_t* rows);

// The sum of the terms of `part`, which lies above the query's cut-off. `out` is as in open_query.
LongSum sum_part(const RankTerms& terms, int32_t number, Range query, Range part, QuerySum& out);

constexpr uint32_t kMarked = 32;

// A bit for each of at most kMarked positions, set where holds(position). Testing vectorises, and
// visiting costs nothing for the others.
template <class Predicate>
uint32_t marks_of(Range run, Predicate holds) {
  uint32_t marks = 0;
  const auto mark = [&](uint32_t size) {
    for (uint32_t i = 0; i < size; ++i) marks |= (holds(size_t{run.begin} + i) ? 1U : 0U) << i;
  };
  run.size() == kMarked ? mark(kMarked) : mark(run.size());
  return marks;
}

template <class Visit>
void visit_marks(Range run, uint32_t marks, Visit visit) {
  for (; marks != 0; marks &= marks - 1) visit(run.begin + std::countr_zero(marks));
}

// Calls work(query, thread) for each query. The tasks have about equal numbers of rows.
template <class Work>
void for_each_query(int threads, const QueriesView& queries, Work work) {
  const auto task = [&](int64_t begin, int64_t end, int thread) {
    visit_spans(queries, begin, end, [&](int32_t query, uint32_t first, uint32_t /*last*/) {
      if (first == queries.starts[query]) work(query, thread);
    });
  };
  parallel_ranges(threads, queries.starts[queries.count], kRowGrain / 4, task);
}

}  // namespace isoboost::cpu
