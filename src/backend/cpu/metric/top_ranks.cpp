// Sums the first ranks of each query, one query after another, in memory that stays in cache.
#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/metric/query_ranks.h"

namespace isoboost::cpu {
namespace {

// One thread's arrays, each with room for the longest query.
struct TopKSpace {
  uint32_t* kept;
  Ranking ranking;
  Ranking spare;
  uint64_t* gains;
};

// Ranks at least the query's first `depth` rows and their ties, and returns how many.
uint32_t rank_top_k(RankInput input, Range query, uint32_t depth, const TopKSpace& space) {
  constexpr uint32_t kMostUnsifted = 128;
  if (query.size() > std::max(kMostUnsifted, 4 * depth)) {
    query = {0, keep_candidates(input, query, depth, space.ranking.keys, space.kept)};
    input.queries.rows = space.kept;
  }
  sort_range(input, query, space.ranking, space.spare, 1);
  const uint32_t* keys = space.ranking.keys;
  return equal_range(depth - 1, {depth - 1, query.size()}, [keys](uint32_t at) { return keys[at]; })
      .end;
}

QuerySum sum_top_k(const RankInput& input, int32_t number, const RankSum& wanted,
                   const TopKSpace& space) {
  const Range query = {input.queries.starts[number], input.queries.starts[number + 1]};
  const uint32_t depth = std::min(query.size(), wanted.cutoff);
  const uint32_t ranked = rank_top_k(input, query, depth, space);

  const GainRule rule = wanted.rule.in_query(number);
  uint64_t total = space.gains[0] = 0;
  for (uint32_t i = 0; i < ranked; ++i) {
    space.gains[i + 1] = total += rule.of(space.ranking.values[i]);
  }
  const RankTerms terms = {wanted, {.ranking = space.ranking, .gains = {space.gains}}};
  QuerySum out = {};
  out.sum = sum_part(terms, number, {0, ranked}, {0, depth}, out);
  return out;
}

}  // namespace

void CpuBackend::sum_top_ranks(const RankInput& input, const RankSum& wanted, QuerySum* sums,
                               Scratch& scratch) {
  const QueriesView& queries = input.queries;
  const uint32_t positions = queries.starts[queries.count], longest = queries.longest();
  // Few enough threads that their arrays together are smaller than a ranking of all rows.
  const int64_t grain = std::max<int64_t>(kRowGrain / 4, 2 * longest);
  const auto threads = static_cast<int>(std::clamp<int64_t>(positions / grain, 1, threads_));
  const Scratch::Frame frame(scratch);
  const auto array = [&] { return scratch.take<uint32_t>(longest); };
  std::vector<TopKSpace> spaces(threads);
  for (TopKSpace& space : spaces) {
    space = {array(), {array(), array()}, {array(), array()}, scratch.take<uint64_t>(longest + 1)};
  }
  for_each_query(threads, queries, [&](int32_t query, int thread) {
    sums[query] = sum_top_k(input, query, wanted, spaces[thread]);
  });
}

}  // namespace isoboost::cpu
