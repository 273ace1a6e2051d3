// Finds the rows that may be in their query's top k, in two passes over the scores.
#include "backend/cuda/cuda_backend.cuh"
#include "backend/cuda/metric/marks.cuh"

namespace isoboost::gpu {
namespace {

constexpr int kRounds = 64;

// Position p belongs to stripe p % stripes of its query. Keeps the complement of each stripe's best
// key.
//
// Mapping:  a thread takes kRounds consecutive positions of one stripe, and a warp 32 stripes.
// Requires: `best` is zeroed, which is what an empty stripe must hold.
__global__ void find_best_of_stripes(RankInput input, uint32_t positions, uint32_t stripes,
                                     uint32_t* best) {
  const auto stripe = static_cast<uint32_t>(first_item() % stripes);
  int64_t position = first_item() / stripes * stripes * kRounds + stripe;
  const int64_t end = math::min<int64_t>(positions, position + int64_t{stripes} * kRounds);
  while (position < end) {
    const int32_t query = query_at(input.queries, position);
    const int64_t stop = math::min<int64_t>(end, input.queries.starts[query + 1]);
    uint32_t least = UINT32_MAX;
#pragma unroll 8
    for (; position < stop; position += stripes) least = math::min(least, input.key(position));
    atomicMax(&best[int64_t{query} * stripes + stripe], ~least);
  }
}

// Mapping: one warp for each query.
__global__ void bound_queries(const uint32_t* best, int32_t queries, uint32_t stripes,
                              uint32_t* bounds) {
  const int64_t query = first_item() / kWarp;
  if (query >= queries) return;
  uint32_t bound = 0;
  for (uint32_t stripe = lane_id(); stripe < stripes; stripe += kWarp) {
    bound = math::max(bound, ~best[query * stripes + stripe]);
  }
  bound = warp_max(bound);
  if (lane_id() == 0) bounds[query] = bound;
}

// Marks the positions whose key is within their query's bound.
__global__ void mark_candidates(RankInput input, uint32_t positions, const uint32_t* bounds,
                                uint32_t* marks, uint64_t* counts) {
  MarkingWarp warp(positions, [&](uint32_t position) { return input.key(position); });
  visit_spans(
      input.queries, warp.range().begin, warp.range().end,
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
  const uint32_t stripes = top_k_stripes(depth);
  uint32_t* best = scratch.take_zeroed<uint32_t>(size_t{stripes} * queries.count);
  uint32_t* bounds = scratch.take<uint32_t>(queries.count);
  uint32_t* starts = scratch.take<uint32_t>(queries.count + 1);
  const uint32_t words = marked_words(positions);
  uint32_t* marks = scratch.take<uint32_t>(words);
  uint64_t* before = scratch.take<uint64_t>(words);

  const int64_t threads_per_stripe = math::ceil_div<int64_t>(positions, int64_t{stripes} * kRounds);
  launch(gpu_, find_best_of_stripes, covering(threads_per_stripe * stripes), input, positions,
         stripes, best);
  launch(gpu_, bound_queries, covering(int64_t{queries.count} * kWarp), best, queries.count,
         stripes, bounds);
  launch(gpu_, mark_candidates, covering(words), input, positions, bounds, marks, before);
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
