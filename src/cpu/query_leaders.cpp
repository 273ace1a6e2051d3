// Finds the rows that may lead their query, in one pass over the scores.
#include <atomic>
#include <numeric>

#include "cpu/cpu_backend.h"

namespace isoboost::cpu {
namespace {

// Writes the rows of a span that may be leaders, and returns their number. A bound that
// holds for part of a query holds for all of it.
VECTORISED uint32_t keep_in_span(RankInput input, uint32_t begin, uint32_t size, uint32_t piles,
                                 uint32_t* __restrict keys, uint32_t* __restrict best,
                                 uint32_t* __restrict rows) {
  input.read_keys(begin, size, keys);
  std::fill_n(best, piles, UINT32_MAX);
  for (size_t first = 0; first + piles <= size; first += piles) {
    for (size_t pile = 0; pile < piles; ++pile)
      best[pile] = std::min(best[pile], keys[first + pile]);
  }
  const uint32_t bound = *std::max_element(best, best + piles);
  uint32_t kept = 0;
  for (uint32_t i = 0; i < size; ++i) {
    if (keys[i] <= bound) rows[kept++] = input.queries.row(begin + i);
  }
  return kept;
}

}  // namespace

std::vector<uint32_t> CpuBackend::keep_leaders(const RankInput& input, uint32_t positions,
                                               uint32_t depth, uint32_t* rows, Scratch& scratch) {
  const uint32_t piles = leader_piles(depth);
  const int64_t grain =
      std::min<int64_t>(std::max<int64_t>(2 * kRowGrain, 64 * int64_t{piles}), positions);
  const int64_t tiles = math::ceil_div<int64_t>(positions, grain);
  const Scratch::Frame frame(scratch);
  const int threads = static_cast<int>(std::min<int64_t>(threads_, tiles));
  uint32_t* working = scratch.take<uint32_t>(threads * (grain + piles));

  std::vector<uint32_t> starts(input.queries.count + 1), kept(tiles);
  parallel_ranges(threads, positions, grain, [&](int64_t begin, int64_t end, int thread) {
    uint32_t* keys = working + thread * (grain + piles);
    uint32_t& total = kept[begin / grain];
    visit_spans(input.queries, begin, end, [&](int32_t query, uint32_t first, uint32_t last) {
      const uint32_t count =
          keep_in_span(input, first, last - first, piles, keys, keys + grain, rows + begin + total);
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
