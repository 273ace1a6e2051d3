// Finds the rows that may lead their query, in two passes over the scores.
#include "backend/cuda/cuda_backend.cuh"
#include "backend/cuda/metric/marks.cuh"

namespace isoboost::gpu {
namespace {

constexpr int kRounds = 64;

// Deals position p to pile p % piles of its query, and keeps the complement of each pile's best
// key.
//
// Mapping:  a thread takes kRounds consecutive positions of one pile, and a warp 32 piles.
// Requires: `best` is zeroed, which is what an empty pile must hold.
__global__ void deal_piles(RankInput input, uint32_t positions, uint32_t piles, uint32_t* best) {
  const auto pile = static_cast<uint32_t>(first_item() % piles);
  int64_t position = first_item() / piles * piles * kRounds + pile;
  const int64_t end = math::min<int64_t>(positions, position + int64_t{piles} * kRounds);
  while (position < end) {
    const int32_t query = query_at(input.queries, position);
    const int64_t stop = math::min<int64_t>(end, input.queries.starts[query + 1]);
    uint32_t least = UINT32_MAX;
#pragma unroll 8
    for (; position < stop; position += piles) least = math::min(least, input.key(position));
    atomicMax(&best[int64_t{query} * piles + pile], ~least);
  }
}

// Mapping: one warp for each query.
__global__ void bound_queries(const uint32_t* best, int32_t queries, uint32_t piles,
                              uint32_t* bounds) {
  const int64_t query = first_item() / kWarp;
  if (query >= queries) return;
  uint32_t bound = 0;
  for (uint32_t pile = lane_id(); pile < piles; pile += kWarp) {
    bound = math::max(bound, ~best[query * piles + pile]);
  }
  bound = warp_max(bound);
  if (lane_id() == 0) bounds[query] = bound;
}

// Marks the positions whose key is within their query's bound.
__global__ void mark_leaders(RankInput input, uint32_t positions, const uint32_t* bounds,
                             uint32_t* marks, uint64_t* counts) {
  MarkingWarp warp(positions, [&](uint32_t position) { return input.key(position); });
  visit_spans(
      input.queries, warp.stretch().begin, warp.stretch().end,
      [&](int32_t query, uint32_t first, uint32_t last) {
        warp.mark({first, last}, [bound = bounds[query]](uint32_t key) { return key <= bound; });
      });
  warp.write(marks, counts);
}

}  // namespace

std::vector<uint32_t> CudaBackend::select_top_k(const RankInput& input, uint32_t positions,
                                                uint32_t depth, uint32_t* rows, Scratch& scratch) {
  const Scratch::Frame frame(scratch);
  const QueriesView queries = input.queries;
  const uint32_t piles = leader_piles(depth);
  uint32_t* best = scratch.take_zeroed<uint32_t>(size_t{piles} * queries.count);
  uint32_t* bounds = scratch.take<uint32_t>(queries.count);
  uint32_t* starts = scratch.take<uint32_t>(queries.count + 1);
  const uint32_t words = marked_words(positions);
  uint32_t* marks = scratch.take<uint32_t>(words);
  uint64_t* before = scratch.take<uint64_t>(words);

  const int64_t hands = math::ceil_div<int64_t>(positions, int64_t{piles} * kRounds);
  launch(gpu_, deal_piles, covering(hands * piles), input, positions, piles, best);
  launch(gpu_, bound_queries, covering(int64_t{queries.count} * kWarp), best, queries.count, piles,
         bounds);
  launch(gpu_, mark_leaders, covering(words), input, positions, bounds, marks, before);
  exclusive_scan(before, words, scratch);
  for_each(gpu_, words, [=] __device__(int64_t word) {
    uint32_t* to = rows + before[word];
    for (uint32_t left = marks[word]; left != 0; left &= left - 1) {
      *to++ = queries.row(word * kWarp + __ffs(left) - 1);
    }
  });
  for_each(gpu_, queries.count + 1, [=] __device__(int64_t query) {
    starts[query] = Totals{before, marks}[queries.starts[query]];
  });
  return download(*this, starts, queries.count + 1);
}

}  // namespace isoboost::gpu
