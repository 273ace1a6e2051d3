// Finds the rows that may be in their query's top k, in one pass over the scores.
#include <atomic>
#include <numeric>

#include "backend/cpu/metric/query_ranks.h"
#include "backend/cpu/vector_sort.h"

namespace isoboost::cpu {
namespace {

// Key i belongs to stripe i % stripes. Leaves the best key of each stripe in `best`. No stripe may
// be empty.
void best_of_stripes(const uint32_t* keys, uint32_t size, uint32_t stripes,
                     uint32_t* __restrict best) {
  std::copy_n(keys, stripes, best);
  for (size_t first = stripes; first < size; first += stripes) {
    const size_t count = std::min<size_t>(stripes, size - first);
    for (size_t stripe = 0; stripe < count; ++stripe)
      best[stripe] = std::min(best[stripe], keys[first + stripe]);
  }
}

// A key that at least `depth` of these reach. `room` has an entry for each.
uint32_t top_k_bound(const uint32_t* keys, uint32_t size, uint32_t depth, uint32_t* room) {
  // Where the stripes are few enough to sort, twice as many let fewer other rows through.
  const bool sorts = depth <= kLargestTopK;
  const uint32_t stripes = sorts ? std::bit_ceil(2 * top_k_stripes(depth)) : depth;
  if (size <= stripes) return kNoKey;
  const auto find_best = [&](uint32_t* best) { best_of_stripes(keys, size, stripes, best); };
  if (sorts) return VectorSort<2 * kLargestTopK>(stripes, find_best)[depth - 1];
  find_best(room);
  return *std::max_element(room, room + stripes);
}

VECTORISED uint32_t keep_within_bound(const RankInput& input, uint32_t begin, uint32_t size,
                                      uint32_t depth, uint32_t* __restrict keys,
                                      uint32_t* __restrict rows) {
  input.read_keys(begin, size, keys);
  const uint32_t bound = top_k_bound(keys, size, depth, rows);
  uint32_t kept = 0;
  for (uint32_t first = 0; first < size; first += kMarked) {
    const Range run = {first, std::min(size, first + kMarked)};
    visit_marks(run, marks_of(run, [&](size_t i) { return keys[i] <= bound; }),
                [&](uint32_t i) { rows[kept++] = input.queries.row(begin + i); });
  }
  return kept;
}

}  // namespace

uint32_t keep_candidates(const RankInput& input, Range positions, uint32_t depth, uint32_t* keys,
                         uint32_t* rows) {
  return WIDEST(keep_within_bound)(input, positions.begin, positions.size(), depth, keys, rows);
}

std::vector<uint32_t> CpuBackend::select_top_k(const RankInput& input, uint32_t positions,
                                               uint32_t depth, uint32_t* rows, Scratch& scratch) {
  const int64_t grain =
      std::min<int64_t>(std::max<int64_t>(2 * kRowGrain, 64 * int64_t{depth}), positions);
  const int64_t tiles = math::ceil_div<int64_t>(positions, grain);
  const Scratch::Frame frame(scratch);
  const int threads = static_cast<int>(std::min<int64_t>(threads_, tiles));
  uint32_t* working = scratch.take<uint32_t>(threads * grain);

  std::vector<uint32_t> starts(input.queries.count + 1), kept(tiles);
  parallel_ranges(threads, positions, grain, [&](int64_t begin, int64_t end, int thread) {
    uint32_t* keys = working + thread * grain;
    uint32_t& total = kept[begin / grain];
    visit_spans(input.queries, begin, end, [&](int32_t query, uint32_t first, uint32_t last) {
      // A bound that holds for part of a query holds for all of it.
      const uint32_t count =
          keep_candidates(input, {first, last}, depth, keys, rows + begin + total);
      total += count;
      std::atomic_ref(starts[query + 1]).fetch_add(count, std::memory_order_relaxed);
    });
  });

  uint32_t* packed = rows;
  for (int64_t tile = 0; tile < tiles; ++tile) {
    memmove(packed, rows + tile * grain, kept[tile] * sizeof(uint32_t));
    packed += kept[tile];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return starts;
}

}  // namespace isoboost::cpu
