// Totals and sums along a ranking. Tiles are runs of positions, whatever queries they cut through.
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_scan.cuh>

#include "cuda/cuda_backend.cuh"
#include "cuda/warp.cuh"
#include "math/atomic.h"

namespace isoboost::gpu {
namespace {

constexpr uint32_t kTile = 512;
constexpr int kRankTileBlock = 128;
constexpr uint32_t kTopRun = 32;  // positions for which a thread makes one search for the query

// The mass of the item before, so that an inclusive scan starts from 0.
struct MassBefore {
  MassItems items;

  HOST_DEVICE uint64_t operator()(uint32_t item) const { return item ? items[item - 1] : 0; }
};

// Adds the terms of every rank to its query's sum.
//
// Mapping: one warp for each tile. It takes the tile's queries in turn, a position for each lane.
// Result:  integer sums, equal to the CPU's.
template <RankTerm kTerm>
__global__ void __launch_bounds__(kRankTileBlock) sum_tiles(RankTerms terms, QuerySum* sums) {
  const int64_t begin = first_item() / kWarp * kTile;
  if (begin >= terms.rows.positions) return;
  const Stretch tile = {static_cast<uint32_t>(begin),
                        math::min(static_cast<uint32_t>(begin) + kTile, terms.rows.positions)};
  visit_counted_ranks(terms, tile, [&](int32_t number, Stretch query, Stretch part) {
    part.begin += lane_id();
    const double scale = open_query<kTerm>(terms, number, query, part, sums[number]);
    if (scale == 0) return;  // in every lane or none
    const LongSum own = sum_positions<kTerm>(terms, query, part, kWarp, scale);
    const LongSum sum = {warp_sum(own.high), warp_sum(own.low)};
    if (lane_id() == 0) add_shared(&sums[number].sum, sum);
  });
}

// Mapping:  threads stride over the queries.
// Requires: `total` is zeroed.
__global__ void average_kernel(QueryValues queries, QueryMean* total) {
  QueryMean mean;
  for (int64_t query = first_item(); query < queries.count; query += item_stride()) {
    mean.add(queries, static_cast<int32_t>(query));
  }
  block_add(&total->values.high, mean.values.high);
  block_add(&total->values.low, mean.values.low);
  block_add(&total->weights.high, mean.weights.high);
  block_add(&total->weights.low, mean.weights.low);
  block_add(&total->nan_scores, mean.nan_scores);
  const uint64_t largest = warp_max(mean.largest);
  if (lane_id() == 0) atomic_max(&total->largest, largest);
  const uint64_t heaviest = warp_max(mean.heaviest);
  if (lane_id() == 0) atomic_max(&total->heaviest, heaviest);
}

}  // namespace

void CudaBackend::find_tops(const QueriesView& queries, const float* labels, uint32_t positions,
                            uint32_t* tops) {
  for_each(card_, math::ceil_div(positions, kTopRun), [=] __device__(int64_t run) {
    const uint32_t begin = static_cast<uint32_t>(run) * kTopRun;
    raise_tops(queries, labels, begin, math::min(begin + kTopRun, positions), tops);
  });
}

void CudaBackend::total_masses(const MassItems& items, uint32_t size, uint64_t* totals,
                               Scratch& scratch) {
  const Scratch::Frame frame(scratch);
  const auto masses =
      thrust::make_transform_iterator(thrust::counting_iterator<uint32_t>(0), MassBefore{items});
  run_cub(card_, scratch, [&](void* temporary, size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(temporary, bytes, masses, totals, size + 1, card_.stream);
  });
}

void CudaBackend::sum_rank_terms(const RankTerms& terms, QuerySum* sums) {
  const Shape shape = {dim3(math::ceil_div(terms.rows.positions, kTile * (kRankTileBlock / kWarp))),
                       kRankTileBlock};
  visit_rank_term(terms.term, [&](auto term) {
    launch(card_, sum_tiles<decltype(term)::value>, shape, terms, sums);
  });
}

void CudaBackend::read_sums(const QuerySum* sums, int32_t count, double* values) {
  for_each(card_, count,
           [=] __device__(int64_t query) { values[query] = sums[query].sum.value(); });
}

void CudaBackend::split_by_mass(const RankedRows& rows, const uint32_t* from, uint32_t* to) {
  for_each(card_, rows.positions, [=] __device__(int64_t position) {
    const Stretch query = rows.stretch(query_at(rows.queries, position));
    to[split_position(rows, query, position)] = from[position];
  });
}

QueryMean CudaBackend::average_queries(const QueryValues& queries, Scratch& scratch) {
  const Scratch::Frame frame(scratch);
  QueryMean* total = scratch.take<QueryMean>(1);
  zero(total, sizeof(QueryMean));
  launch(card_, average_kernel, strided(card_, queries.count), queries, total);
  return download(*this, total, 1)[0];
}

}  // namespace isoboost::gpu
