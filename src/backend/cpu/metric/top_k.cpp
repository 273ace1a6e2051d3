// Finds the rows that may lead their query, in one pass over the scores.
#include <atomic>
#include <numeric>

#include "backend/cpu/metric/query_ranks.h"
#include "backend/cpu/vector_sort.h"

namespace isoboost::cpu {
namespace {

// Deals the keys into piles, and leaves the best of each in `best`. There are at least as many
// keys.
void deal_keys(const uint32_t* keys, uint32_t size, uint32_t piles, uint32_t* __restrict best) {
  std::copy_n(keys, piles, best);
  for (size_t first = piles; first < size; first += piles) {
    const size_t count = std::min<size_t>(piles, size - first);
    for (size_t pile = 0; pile < count; ++pile)
      best[pile] = std::min(best[pile], keys[first + pile]);
  }
}

// A key that at least `depth` of these reach. `room` has an entry for each.
uint32_t leader_bound(const uint32_t* keys, uint32_t size, uint32_t depth, uint32_t* room) {
  // Where the piles are few enough to sort, twice as many let fewer other rows through.
  const bool sorts = depth <= kDeepestTop;
  const uint32_t piles = sorts ? std::bit_ceil(2 * leader_piles(depth)) : depth;
  if (size <= piles) return kNoKey;
  const auto deal = [&](uint32_t* best) { deal_keys(keys, size, piles, best); };
  if (sorts) return VectorSort<2 * kDeepestTop>(piles, deal)[depth - 1];
  deal(room);
  return *std::max_element(room, room + piles);
}

VECTORISED uint32_t keep_within_bound(const RankInput& input, uint32_t begin, uint32_t size,
                                      uint32_t depth, uint32_t* __restrict keys,
                                      uint32_t* __restrict rows) {
  input.read_keys(begin, size, keys);
  const uint32_t bound = leader_bound(keys, size, depth, rows);
  uint32_t kept = 0;
  for (uint32_t first = 0; first < size; first += kMarked) {
    const Range run = {first, std::min(size, first + kMarked)};
    visit_marks(run, marks_of(run, [&](size_t i) { return keys[i] <= bound; }),
                [&](uint32_t i) { rows[kept++] = input.queries.row(begin + i); });
  }
  return kept;
}

}  // namespace

uint32_t keep_in_stretch(const RankInput& input, Range positions, uint32_t depth, uint32_t* keys,
                         uint32_t* rows) {
  return keep_within_bound(input, positions.begin, positions.size(), depth, keys, rows);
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
          keep_in_stretch(input, {first, last}, depth, keys, rows + begin + total);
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
