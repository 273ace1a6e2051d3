// Orders the rows of each query by score: a short query within a warp, the long ones together.
#include <bit>
#include <cub/block/block_scan.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <numeric>

#include "cuda/cuda_backend.cuh"
#include "cuda/warp_sort.cuh"

namespace isoboost::gpu {
namespace {

constexpr int kMostItems = 32;
constexpr uint32_t kMostInWarp = kMostItems * kWarp;
constexpr int kSortBlock = 128;

// Mapping:  one warp for each of the `count` queries from by_size[first] on.
// Requires: none of them has more than 32 * kItems rows.
template <int kItems>
__global__ void __launch_bounds__(kSortBlock)
    sort_short_queries(RankInput input, int32_t first, int32_t count, Ranking out) {
  const int64_t warp = first_item() / kWarp;
  if (warp >= count) return;
  const int32_t query = input.queries.by_size[first + warp];
  const uint32_t start = input.queries.starts[query], size = input.queries.size(query);

  uint64_t items[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const uint32_t index = i * kWarp + lane_id();
    items[i] = index < size ? uint64_t{input.key(start + index)} << 32 | index : ~uint64_t{0};
  }
  warp_sort(items);
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const uint32_t rank = i * kWarp + lane_id();
    if (rank >= size) continue;
    if (out.keys) out.keys[start + rank] = static_cast<uint32_t>(items[i] >> 32);
    out.values[start + rank] = input.value(start + static_cast<uint32_t>(items[i]));
  }
}

template <int kItems>
void sort_size_classes(const Card& card, const RankInput& input, Ranking out) {
  const int32_t first = kItems > 1 ? queries_up_to(input.queries, kItems * kWarp / 2) : 0;
  const int32_t count = queries_up_to(input.queries, kItems * kWarp) - first;
  launch(card, sort_short_queries<kItems>,
         {dim3(math::ceil_div(count, kSortBlock / kWarp)), kSortBlock}, input, first, count, out);
  if constexpr (kItems > 1) sort_size_classes<kItems / 2>(card, input, out);
}

// Pairs that move between two sets of arrays as they are sorted.
struct PairSorter {
  cub::DoubleBuffer<uint32_t> keys;
  cub::DoubleBuffer<uint32_t> values;
  uint32_t size;

  Ranking current() { return {keys.Current(), values.Current()}; }

  // Stable, by the low `bits` of the keys.
  void sort(const Card& card, int bits, Scratch& scratch) {
    const Scratch::Frame frame(scratch);
    run_cub(card, scratch, [&](void* temporary, size_t& bytes) {
      return cub::DeviceRadixSort::SortPairs(temporary, bytes, keys, values, size, 0, bits,
                                             card.stream);
    });
  }
};

// The output is one of the two sets.
PairSorter sorter_over(Ranking out, uint32_t size, Scratch& scratch) {
  uint32_t* keys = out.keys ? out.keys : scratch.take<uint32_t>(size);
  return {{keys, scratch.take<uint32_t>(size)}, {out.values, scratch.take<uint32_t>(size)}, size};
}

void sort_only_query(CudaBackend& backend, const RankInput& input, Ranking out, Scratch& scratch) {
  const uint32_t size = input.queries.host_sorted_sizes[0];
  PairSorter sorter = sorter_over(out, size, scratch);
  const Ranking unsorted = sorter.current();
  for_each(backend.card(), size, [=] __device__(int64_t position) {
    unsorted.keys[position] = input.key(position);
    unsorted.values[position] = input.value(position);
  });
  sorter.sort(backend.card(), 32, scratch);
  const Ranking sorted = sorter.current();
  const size_t bytes = size * sizeof(uint32_t);
  if (out.keys && sorted.keys != out.keys) backend.copy(out.keys, sorted.keys, bytes);
  if (sorted.values != out.values) backend.copy(out.values, sorted.values, bytes);
}

// Writes where each of these queries starts if they are laid end to end, then their total size.
//
// Mapping: a single block, in which each thread has a run of the queries.
__global__ void pack_queries(QueriesView queries, const int32_t* numbers, int32_t count,
                             uint32_t* starts) {
  using Scan = cub::BlockScan<uint32_t, kBlock>;
  __shared__ Scan::TempStorage storage;
  const int32_t run = math::ceil_div(count, int{kBlock});
  const int32_t begin = static_cast<int32_t>(threadIdx.x) * run,
                end = math::min(count, begin + run);
  uint32_t total = 0;
  for (int32_t i = begin; i < end; ++i) total += queries.size(numbers[i]);
  Scan(storage).ExclusiveSum(total, total);
  for (int32_t i = begin; i < end; ++i) starts[i + 1] = total += queries.size(numbers[i]);
  if (threadIdx.x == 0) starts[0] = 0;
}

// Lays the queries from by_size[first] on end to end, sorts all their rows by score, then stably by
// query. Uses the whole output as working memory, so the short queries must come afterwards.
void sort_long_queries(CudaBackend& backend, const RankInput& input, int32_t first, Ranking out,
                       Scratch& scratch) {
  const Card& card = backend.card();
  const int32_t count = input.queries.count - first;
  const int32_t* numbers = input.queries.by_size + first;
  const uint32_t* sizes = input.queries.host_sorted_sizes + first;
  const uint32_t size = std::accumulate(sizes, sizes + count, 0U);
  auto* packed_starts = scratch.take<uint32_t>(count + 1);
  launch(card, pack_queries, {dim3(1), kBlock}, input.queries, numbers, count, packed_starts);
  const QueriesView packed = {.count = count, .starts = packed_starts};

  PairSorter sorter = sorter_over(out, size, scratch);
  uint32_t* spare = sorter.values.Alternate();
  const Ranking unsorted = sorter.current();
  for_each(card, size, [=] __device__(int64_t item) {
    const int32_t list = query_at(packed, item);
    const uint32_t position = input.queries.starts[numbers[list]] + (item - packed.starts[list]);
    unsorted.keys[item] = input.key(position);
    unsorted.values[item] = item;
  });
  sorter.sort(card, 32, scratch);
  if (count > 1) {
    const Ranking by_score = sorter.current();
    for_each(card, size, [=] __device__(int64_t rank) {
      by_score.keys[rank] = query_at(packed, by_score.values[rank]);
    });
    sorter.sort(card, static_cast<int>(std::bit_width(static_cast<uint32_t>(count - 1))), scratch);
  }
  if (sorter.values.Current() != spare) {
    backend.copy(spare, sorter.values.Current(), size * sizeof(uint32_t));
  }
  for_each(card, size, [=] __device__(int64_t item) {
    const int32_t list = query_at(packed, item);
    const uint32_t start = input.queries.starts[numbers[list]];
    const uint32_t from = start + (spare[item] - packed.starts[list]);
    const uint32_t to = start + (item - packed.starts[list]);
    if (out.keys) out.keys[to] = input.key(from);
    out.values[to] = input.value(from);
  });
}

}  // namespace

void CudaBackend::rank_rows(const RankInput& input, Ranking out, Scratch& scratch) {
  const Scratch::Frame frame(scratch);
  const int32_t short_queries = queries_up_to(input.queries, kMostInWarp);
  if (input.queries.count == 1 && short_queries == 0) {
    sort_only_query(*this, input, out, scratch);
  } else if (short_queries < input.queries.count) {
    sort_long_queries(*this, input, short_queries, out, scratch);
  }
  sort_size_classes<kMostItems>(card_, input, out);
}

}  // namespace isoboost::gpu
