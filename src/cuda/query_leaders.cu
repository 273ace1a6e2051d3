// Finds the rows that may lead their query, in two passes over the scores.
#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_select.cuh>

#include "cuda/cuda_backend.cuh"
#include "cuda/warp.cuh"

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

struct MayLead {
  RankInput input;
  const uint32_t* bounds;

  __device__ bool operator()(uint32_t position) const {
    return input.key(position) <= bounds[query_at(input.queries, position)];
  }
};

}  // namespace

std::vector<uint32_t> CudaBackend::keep_leaders(const RankInput& input, uint32_t positions,
                                                uint32_t depth, uint32_t* rows, Scratch& scratch) {
  const Scratch::Frame frame(scratch);
  const QueriesView queries = input.queries;
  const uint32_t piles = leader_piles(depth);
  const size_t all_piles = size_t{piles} * queries.count;
  uint32_t* best = scratch.take<uint32_t>(all_piles);
  uint32_t* bounds = scratch.take<uint32_t>(queries.count);
  uint32_t* starts = scratch.take<uint32_t>(queries.count + 1);
  uint32_t* kept = starts + queries.count;

  zero(best, all_piles * sizeof(uint32_t));
  const int64_t hands = math::ceil_div<int64_t>(positions, int64_t{piles} * kRounds);
  launch(card_, deal_piles, covering(hands * piles), input, positions, piles, best);
  launch(card_, bound_queries, covering(int64_t{queries.count} * kWarp), best, queries.count, piles,
         bounds);
  run_cub(card_, scratch, [&](void* temporary, size_t& bytes) {
    return cub::DeviceSelect::If(temporary, bytes, thrust::counting_iterator<uint32_t>(0), rows,
                                 kept, positions, MayLead{input, bounds}, card_.stream);
  });
  for_each(card_, queries.count, [=] __device__(int64_t query) {
    const uint32_t first = queries.starts[query];
    starts[query] = math::partition_point(*kept, [=](uint32_t i) { return rows[i] < first; });
  });

  std::vector<uint32_t> host_starts = download(*this, starts, queries.count + 1);
  if (queries.rows) {
    for_each(card_, host_starts.back(),
             [=] __device__(int64_t i) { rows[i] = queries.rows[rows[i]]; });
  }
  return host_starts;
}

}  // namespace isoboost::gpu
