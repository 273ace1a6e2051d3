// Least significant digit first, in tiles that never span two queries. One pass counts all four
// digits of each query. In each of four more, a tile learns from the tiles before it where its rows
// go, and moves them.
//
// CUB's device sort would need another pass to part the queries, and one to make the keys.
#include <cub/block/block_scan.cuh>
#include <span>

#include "backend/cuda/metric/long_sort.cuh"
#include "backend/cuda/runtime/warp.cuh"

namespace isoboost::gpu {
namespace {

constexpr int kSortBits = 8;
constexpr int kSortDigits = 1 << kSortBits;
constexpr int kSortPasses = 32 / kSortBits;

// The larger a tile, the longer the runs that it writes. Its keys must fit in shared memory.
constexpr int kSortThreads = 512;
constexpr int kSortRounds = 16;
constexpr uint32_t kSortTileRows = kSortThreads * kSortRounds;

using TileScan = cub::BlockScan<uint64_t, kSortThreads, cub::BLOCK_SCAN_WARP_SCANS>;

// A "place" numbers the rows of the long queries end to end.
struct SortTile {
  uint32_t place;  // of its first row
  uint32_t size;
  uint32_t to_position;  // from a place, modulo 2^32
  uint32_t earlier;      // tiles of its query
  int32_t list;          // its query's number among those of several tiles; negative for the others
};

struct SortTiles {
  const SortTile* tiles;
  uint32_t lone;     // how many are a whole query; they come first and need neither array below
  uint32_t* totals;  // [list][pass][digit]
  uint32_t* notes;   // [tile - lone][pass % 2][digit]
  uint32_t* taken;   // [pass]: the tiles that blocks have begun

  __device__ uint32_t* totals_of(int32_t list, int pass) const {
    return totals + (list * kSortPasses + pass) * kSortDigits;
  }
  __device__ volatile uint32_t& note(uint32_t tile, int pass, uint32_t digit) const {
    return notes[((tile - lone) * 2 + pass % 2) * kSortDigits + digit];
  }
};

// A note is 0 at first, then kCounted plus the tile's rows of a digit, then kPlaced plus the place
// that follows them.
constexpr uint32_t kCounted = 1;
constexpr uint32_t kPlaced = kCounted + kSortTileRows + 1;

// An array with an entry for each position, or only for each place.
struct SortArray {
  uint32_t* data;
  bool by_place;

  __device__ uint32_t index(const SortTile& tile, uint32_t place) const {
    return place + (by_place ? 0 : tile.to_position);
  }
};

struct SortPairs {
  SortArray keys;
  SortArray values;
};

// A thread's rows of a tile: `first`, and each kStep after it that is in the tile.
template <int kStep>
struct ThreadRows {
  uint32_t first;
  uint32_t end;
  int rounds;  // the same for all threads

  template <class Work>
  __device__ void each_round(Work work) const {
#pragma unroll
    for (int i = 0; i < kSortRounds; ++i) {
      if (i >= rounds) break;
      work(i, first + i * kStep);
    }
  }

  // All loads are under way before the first is used.
  __device__ void read(const void* from, uint32_t (&items)[kSortRounds]) const {
    const uint32_t* own = static_cast<const uint32_t*>(from) + first;
    each_round([&](int i, uint32_t row) { items[i] = row < end ? own[i * kStep] : kNoKey; });
  }
  __device__ void read(SortArray from, const SortTile& tile, uint32_t (&items)[kSortRounds]) const {
    read(from.data + from.index(tile, tile.place), items);
  }
  // Gives the rows' numbers if `from` is null.
  __device__ void read_rows(const float* from, const QueriesView& queries, const SortTile& tile,
                            uint32_t (&items)[kSortRounds]) const {
    const uint32_t position = tile.place + tile.to_position;
    if (queries.rows) {
      read(queries.rows + position, items);
      each_round([&](int i, uint32_t row) {
        if (from && row < end) items[i] = __float_as_uint(from[items[i]]);
      });
    } else if (from) {
      read(from + position, items);
    } else {
      each_round([&](int i, uint32_t row) { items[i] = position + row; });
    }
  }

  // Padding has kNoKey.
  __device__ void read_keys(const SortPairs& from, const SortTile& tile,
                            uint32_t (&keys)[kSortRounds]) const {
    read(from.keys, tile, keys);
  }
  __device__ void read_keys(const RankInput& from, const SortTile& tile,
                            uint32_t (&keys)[kSortRounds]) const {
    read_rows(from.scores, from.queries, tile, keys);
    each_round([&](int i, uint32_t row) {
      keys[i] = row < end ? falling_key(__uint_as_float(keys[i])) : kNoKey;
    });
  }

  __device__ void read_values(const SortPairs& from, const SortTile& tile,
                              uint32_t (&values)[kSortRounds]) const {
    read(from.values, tile, values);
  }
  __device__ void read_values(const RankInput& from, const SortTile& tile,
                              uint32_t (&values)[kSortRounds]) const {
    read_rows(from.carried, from.queries, tile, values);
  }
};

__device__ ThreadRows<kSortThreads> rows_across_block(const SortTile& tile) {
  return {threadIdx.x, tile.size, math::ceil_div<int>(tile.size, kSortThreads)};
}

// Each warp has a run of consecutive rows.
__device__ ThreadRows<kWarp> rows_along_warps(const SortTile& tile) {
  const int rounds = math::ceil_div<int>(tile.size, kSortThreads);
  return {threadIdx.x / kWarp * rounds * kWarp + lane_id(), tile.size, rounds};
}

__device__ uint32_t sort_digit(uint32_t key, int pass) {
  return key >> pass * kSortBits & (kSortDigits - 1);
}

// Writes the tiles of the queries from by_size[first] on, of which `lone` need only one.
//
// Mapping: a single block, with a thread for each query, whose tiles its warp writes together.
__global__ void __launch_bounds__(kSortThreads)
    cut_into_tiles(QueriesView queries, int32_t first, int32_t lone, SortTile* tiles) {
  __shared__ TileScan::TempStorage storage;
  uint64_t so_far = 0;  // tiles in the high half, and rows in the low
  for (int32_t begin = first; begin < queries.count; begin += kSortThreads) {
    const int32_t index = begin + static_cast<int32_t>(threadIdx.x);
    const bool has_query = index < queries.count;
    const int32_t query = has_query ? queries.by_size[index] : 0;
    const uint32_t start = queries.starts[query], size = has_query ? queries.size(query) : 0;
    uint64_t before = uint64_t{math::ceil_div(size, kSortTileRows)} << 32 | size, total = 0;
    TileScan(storage).ExclusiveSum(before, before, total);
    before += so_far;
    so_far += total;
    for (uint32_t lanes = __ballot_sync(kAllLanes, has_query); lanes != 0; lanes &= lanes - 1) {
      const auto its = [&](auto value) { return __shfl_sync(kAllLanes, value, __ffs(lanes) - 1); };
      const uint32_t rows = its(size), place = its(before), to_position = its(start) - place;
      const int32_t list = its(index) - first - lone;
      SortTile* own = tiles + (its(before) >> 32);
      for (uint32_t i = lane_id(); i < math::ceil_div(rows, kSortTileRows); i += kWarp) {
        const uint32_t passed = i * kSortTileRows;
        own[i] = {place + passed, math::min(kSortTileRows, rows - passed), to_position, i, list};
      }
    }
    __syncthreads();
  }
}

// Mapping:  one block for each tile that is not a whole query.
// Requires: the totals are zeroed.
__global__ void __launch_bounds__(kSortThreads)
    total_sort_digits(SortTiles tiles, RankInput input) {
  __shared__ uint32_t counts[kSortPasses * kSortDigits];
  // Backwards, so that the first tiles are in cache when they are moved.
  const SortTile tile = tiles.tiles[tiles.lone + gridDim.x - 1 - blockIdx.x];
  const auto rows = rows_across_block(tile);
  uint32_t keys[kSortRounds];
  rows.read_keys(input, tile, keys);
  for (int i = threadIdx.x; i < kSortPasses * kSortDigits; i += kSortThreads) counts[i] = 0;
  __syncthreads();
  rows.each_round([&](int i, uint32_t row) {
    if (row >= tile.size) return;
#pragma unroll
    for (int pass = 0; pass < kSortPasses; ++pass) {
      atomicAdd(&counts[pass * kSortDigits + sort_digit(keys[i], pass)], 1);
    }
  });
  __syncthreads();
  for (int i = threadIdx.x; i < kSortPasses * kSortDigits; i += kSortThreads) {
    if (counts[i] > 0) atomicAdd(tiles.totals_of(tile.list, 0) + i, counts[i]);
  }
}

// The lanes whose digit equals this lane's. A match instruction slows with each distinct value,
// and this loop in C++ compiles to twice the instructions.
__device__ uint32_t lanes_with_digit(uint32_t digit) {
  uint32_t lanes = kAllLanes;
#pragma unroll
  for (int bit = 0; bit < kSortBits; ++bit) {
    uint32_t agreeing;
    asm volatile(
        "{ .reg .pred clear; setp.eq.u32 clear, %1, 0;"
        "  vote.sync.ballot.b32 %0, !clear, -1; @clear xor.b32 %0, %0, -1; }"
        : "=r"(agreeing)
        : "r"(digit & 1U << bit));
    lanes &= agreeing;
  }
  return lanes;
}

// Counts a row for each lane in a warp's own `counts`, and returns those of its digit before it.
__device__ uint32_t count_in_warp(uint16_t* counts, uint32_t digit) {
  const uint32_t lanes = lanes_with_digit(digit);
  __syncwarp();
  const uint32_t before = counts[digit] + __popc(lanes & ((1U << lane_id()) - 1));
  __syncwarp();
  if ((lanes & ~1U << lane_id()) == 0) counts[digit] = before + 1;
  return before;
}

// The place after the rows of a digit in the query's earlier tiles. Their blocks have all begun,
// and note their counts without waiting for any other, so this ends.
__device__ uint32_t place_after_earlier(const SortTiles& tiles, uint32_t number, uint32_t earlier,
                                        int pass, uint32_t digit) {
  constexpr uint32_t kWindow = 4;  // notes that are read at once
  const uint32_t first = number - earlier;
  for (uint32_t counted = 0;;) {
    uint32_t notes[kWindow];
#pragma unroll
    for (uint32_t i = 0; i < kWindow; ++i) {
      notes[i] = number - first > i ? tiles.note(number - 1 - i, pass, digit) : 0;
    }
#pragma unroll
    for (const uint32_t note : notes) {
      if (note >= kPlaced) return note - kPlaced + counted;
      if (note == 0) break;
      counted += note - kCounted;
      --number;
    }
  }
}

// Moves each row to the next place of its digit. Padding has the last digit and comes last in a
// query's last tile, so it displaces no row.
//
// Mapping:  one block for each tile, in the order in which blocks begin.
// Memory:   rows are put in order in shared memory first, so that they leave in runs.
// Requires: this pass's notes are zeroed. It zeroes those of the next.
// Result:   rows of one digit keep their order.
template <class Source>
__global__ void __launch_bounds__(kSortThreads, 2)
    move_by_digit(SortTiles tiles, int pass, Source from, SortPairs to) {
  constexpr int kWarps = kSortThreads / kWarp;
  __shared__ uint32_t ordered[kSortTileRows];
  __shared__ uint16_t counts[kWarps][kSortDigits];
  __shared__ uint32_t to_place[kSortDigits];  // from a rank within the tile
  __shared__ TileScan::TempStorage storage;
  __shared__ uint32_t number;
  if (threadIdx.x == 0) number = atomicAdd(tiles.taken + pass, 1);
  uint16_t* own_counts = counts[threadIdx.x / kWarp];
  for (int digit = lane_id(); digit < kSortDigits; digit += kWarp) own_counts[digit] = 0;
  __syncthreads();

  const SortTile tile = tiles.tiles[number];
  const auto rows = rows_along_warps(tile);
  uint32_t items[kSortRounds], ranks[kSortRounds];
  rows.read_keys(from, tile, items);
  rows.each_round(
      [&](int i, uint32_t) { ranks[i] = count_in_warp(own_counts, sort_digit(items[i], pass)); });
  __syncthreads();

  // A thread for each digit finds where its rows start: in the tile, and in a query's first tile
  // also in the query.
  const uint32_t digit = threadIdx.x;
  const bool has_digit = digit < kSortDigits, takes_notes = has_digit && tile.list >= 0;
  uint32_t count = 0;
  for (int warp = 0; has_digit && warp < kWarps; ++warp) count += counts[warp][digit];
  if (takes_notes && tile.earlier > 0) tiles.note(number, pass, digit) = kCounted + count;
  const uint32_t in_query =
      takes_notes && tile.earlier == 0 ? tiles.totals_of(tile.list, pass)[digit] : count;
  uint64_t starts = uint64_t{in_query} << 32 | count;
  TileScan(storage).ExclusiveSum(starts, starts);
  const auto first_rank = static_cast<uint32_t>(starts);
  for (uint32_t warp = 0, rank = first_rank; has_digit && warp < kWarps; ++warp) {
    const uint32_t in_warp = counts[warp][digit];
    counts[warp][digit] = rank;
    rank += in_warp;
  }
  __syncthreads();

  rows.each_round([&](int i, uint32_t) {
    ranks[i] += own_counts[sort_digit(items[i], pass)];
    ordered[ranks[i]] = items[i];
  });
  rows.read_values(from, tile, items);
  if (has_digit) {
    const uint32_t place = tile.earlier > 0
                               ? place_after_earlier(tiles, number, tile.earlier, pass, digit)
                               : tile.place + static_cast<uint32_t>(starts >> 32);
    to_place[digit] = place - first_rank;
    if (takes_notes) {
      tiles.note(number, pass, digit) = kPlaced + place + count;
      tiles.note(number, pass + 1, digit) = 0;
    }
  }
  __syncthreads();

  const auto ranked = rows_across_block(tile);
  uint32_t digits[kSortRounds / 4] = {};  // four to a register
  ranked.each_round([&](int i, uint32_t rank) {
    const uint32_t key = ordered[rank], its_digit = sort_digit(key, pass);
    digits[i / 4] |= its_digit << i % 4 * kSortBits;
    if (rank < tile.size) to.keys.data[to.keys.index(tile, to_place[its_digit] + rank)] = key;
  });
  __syncthreads();
  rows.each_round([&](int i, uint32_t) { ordered[ranks[i]] = items[i]; });
  __syncthreads();
  ranked.each_round([&](int i, uint32_t rank) {
    const uint32_t place = to_place[sort_digit(digits[i / 4], i % 4)] + rank;
    if (rank < tile.size) to.values.data[to.values.index(tile, place)] = ordered[rank];
  });
}

}  // namespace

void sort_long_queries(const Gpu& gpu, const RankInput& input, int32_t first, Ranking out,
                       Scratch& scratch) {
  const QueriesView& queries = input.queries;
  const int32_t lone = queries_up_to(queries, kSortTileRows) - first;
  uint32_t rows = 0, count = 0;
  for (const uint32_t size : std::span(queries.host_sorted_sizes, queries.count).subspan(first)) {
    rows += size;
    count += math::ceil_div(size, kSortTileRows);
  }
  const Scratch::Frame frame(scratch);
  SortTile* each = scratch.take<SortTile>(count);
  const size_t totals = size_t{kSortPasses} * kSortDigits * (queries.count - first - lone);
  const size_t notes = size_t{2} * kSortDigits * (count - lone);
  uint32_t* counters = scratch.take_zeroed<uint32_t>(totals + notes + kSortPasses);
  const SortTiles tiles = {each, static_cast<uint32_t>(lone), counters, counters + totals,
                           counters + totals + notes};
  launch(gpu, cut_into_tiles, {dim3(1), kSortThreads}, queries, first, lone, each);
  launch(gpu, total_sort_digits, {dim3(count - lone), kSortThreads}, tiles, input);

  const SortPairs spare = {{scratch.take<uint32_t>(rows), true},
                           {scratch.take<uint32_t>(rows), true}};
  SortPairs sorted = {{out.keys, false}, {out.values, false}};
  if (!out.keys) sorted.keys = {scratch.take<uint32_t>(rows), true};
  const Shape shape = {dim3(count), kSortThreads};
  launch(gpu, move_by_digit<RankInput>, shape, tiles, 0, input, spare);
  launch(gpu, move_by_digit<SortPairs>, shape, tiles, 1, spare, sorted);
  launch(gpu, move_by_digit<SortPairs>, shape, tiles, 2, sorted, spare);
  launch(gpu, move_by_digit<SortPairs>, shape, tiles, 3, spare, sorted);
}

}  // namespace isoboost::gpu
