// Orders the rows of each query by score: short queries in vector registers, long ones by radix.
#include "backend/cpu/metric/query_ranks.h"
#include "backend/cpu/vector_sort.h"

namespace isoboost::cpu {
namespace {

constexpr uint32_t kMostCounted = 16;

// A row's rank is the number of rows ahead of it, which is quickest where they fit in a vector.
VECTORISED void sort_by_counting(const RankInput& input, uint32_t start, uint32_t size,
                                 Ranking out) {
  uint32_t keys[kMostCounted] = {}, ranks[kMostCounted] = {};
  for (uint32_t i = 0; i < size; ++i) keys[i] = input.key(start + i);
  for (uint32_t other = 0; other < size; ++other) {
    const uint32_t key = keys[other];
    // An earlier row wins a tie. No key is the greatest integer, so adding 1 cannot overflow.
#pragma omp simd
    for (uint32_t i = 0; i < kMostCounted; ++i) {
      ranks[i] += key < keys[i] + (other < i ? 1 : 0) ? 1 : 0;
    }
  }
  for (uint32_t i = 0; i < size; ++i) {
    if (out.keys) out.keys[ranks[i]] = keys[i];
    out.values[ranks[i]] = input.value(start + i);
  }
}

// Sorts each run of rows whose spread keys agree in all but `low_bits` and are not yet in order.
[[gnu::noinline]] void settle_near_ties(const uint32_t* keys, uint32_t* order, uint32_t size,
                                        int low_bits) {
  const auto high_bits = [&](uint32_t rank) { return keys[order[rank]] >> low_bits; };
  for (uint32_t rank = 1; rank < size; ++rank) {
    if (keys[order[rank - 1]] <= keys[order[rank]]) continue;
    const Range run = equal_range(rank, {0, size}, high_bits);
    std::sort(order + run.begin, order + run.end, [keys](uint32_t a, uint32_t b) {
      return std::pair(keys[a], a) < std::pair(keys[b], b);
    });
    rank = run.end;
  }
}

// Each row's index replaces the low bits of its key, so that one 32-bit sort moves both and is
// stable. With the keys spread over all 32 bits, those seldom decide the order.
VECTORISED void sort_in_vectors(const RankInput& input, uint32_t start, uint32_t size,
                                Ranking out) {
  uint32_t keys[kMostInVectors], values[kMostInVectors], unwanted[kMostInVectors];
  input.read(start, size, {keys, values});
  const auto index_bits = static_cast<int>(std::bit_width(size - 1));
  const uint32_t index_mask = (1U << index_bits) - 1;
  uint32_t low = UINT32_MAX, high = 0, spread[kMostInVectors];
  for (uint32_t i = 0; i < size; ++i) low = std::min(low, keys[i]), high = std::max(high, keys[i]);
  const int unused_bits = std::countl_zero((high - low) | 1);
  for (uint32_t i = 0; i < size; ++i) spread[i] = (keys[i] - low) << unused_bits;
  VectorSort<kMostInVectors> sorted(size, [&](uint32_t* items) {
    for (uint32_t i = 0; i < size; ++i) items[i] = (spread[i] & ~index_mask) | i;
  });

  if (!out.keys) out.keys = unwanted;
  const auto place = [&](size_t rank, uint32_t index) {
    out.keys[rank] = keys[index];
    out.values[rank] = values[index];
  };
  sorted.visit(size, [&](size_t rank, uint32_t item) { place(rank, item & index_mask); });
  uint32_t misplaced = 0;
  for (size_t i = 1; i < size; ++i) misplaced += out.keys[i] < out.keys[i - 1] ? 1 : 0;
  if (misplaced == 0) return;
  uint32_t* order = out.values;
  sorted.visit(size, [&](size_t rank, uint32_t item) { order[rank] = item & index_mask; });
  settle_near_ties(spread, order, size, index_bits);
  for (size_t rank = 0; rank < size; ++rank) place(rank, order[rank]);
}

// Least significant digit first. Each thread counts and then moves its own run of the rows.
template <int kBits>
void sort_by_radix(const RankInput& input, uint32_t start, uint32_t size, Ranking out,
                   Ranking spare, int threads) {
  constexpr uint32_t kDigits = 1U << kBits;
  constexpr int kPasses = (32 + kBits - 1) / kBits;
  const int64_t grain = math::ceil_div<int64_t>(size, threads);
  const auto for_runs = [&](auto work) {
    parallel_ranges(threads, size, grain, [&](int64_t begin, int64_t end, int) {
      work(static_cast<uint32_t>(begin), static_cast<uint32_t>(end), begin / grain);
    });
  };

  Ranking from = kPasses % 2 ? spare : out;
  Ranking to = kPasses % 2 ? out : spare;
  for_runs([&](uint32_t begin, uint32_t end, int64_t) {
    input.read(start + begin, end - begin, {from.keys + begin, from.values + begin});
  });
  std::vector<uint32_t> places(size_t{kDigits} * threads);
  for (int shift = 0; shift < 32; shift += kBits) {
    std::fill(places.begin(), places.end(), 0);
    for_runs([&places, from, shift](uint32_t begin, uint32_t end, int64_t run) {
      uint32_t* __restrict counts = &places[run * kDigits];
      for (uint32_t i = begin; i < end; ++i) ++counts[(from.keys[i] >> shift) % kDigits];
    });
    uint32_t next = 0;
    for (uint32_t digit = 0; digit < kDigits; ++digit) {
      for (size_t at = digit; at < places.size(); at += kDigits) {
        next += std::exchange(places[at], next);
      }
    }
    for_runs([&places, from, to, shift](uint32_t begin, uint32_t end, int64_t run) {
      uint32_t* __restrict own = &places[run * kDigits];
      for (uint32_t i = begin; i < end; ++i) {
        const uint32_t key = from.keys[i];
        const uint32_t place = own[(key >> shift) % kDigits]++;
        to.keys[place] = key;
        to.values[place] = from.values[i];
      }
    });
    std::swap(from, to);
  }
}

}  // namespace

void sort_range(const RankInput& input, Range positions, Ranking out, Ranking spare, int threads) {
  constexpr uint32_t kMostForSmallDigits = 4096;
  const uint32_t size = positions.size();
  if (size <= kMostCounted) {
    WIDEST(sort_by_counting)(input, positions.begin, size, out);
  } else if (size <= kMostInVectors) {
    WIDEST(sort_in_vectors)(input, positions.begin, size, out);
  } else if (size <= kMostForSmallDigits) {
    sort_by_radix<8>(input, positions.begin, size, out, spare, threads);
  } else {
    sort_by_radix<11>(input, positions.begin, size, out, spare, threads);
  }
}

void CpuBackend::rank_rows(const RankInput& input, Ranking out, Scratch& scratch) {
  const QueriesView& queries = input.queries;
  if (queries.count == 0) return;
  const uint32_t positions = queries.starts[queries.count];
  const Scratch::Frame frame(scratch);
  Ranking spare = {};
  if (queries.longest() > kMostInVectors) {
    spare = {scratch.take<uint32_t>(positions), scratch.take<uint32_t>(positions)};
    if (!out.keys) out.keys = scratch.take<uint32_t>(positions);
  }
  const auto sort_query = [&](int32_t query, int threads) {
    const uint32_t start = queries.starts[query];
    const auto own = [start](Ranking all) {
      return Ranking{all.keys ? all.keys + start : nullptr,
                     all.values ? all.values + start : nullptr};
    };
    sort_range(input, {start, queries.starts[query + 1]}, own(out), own(spare), threads);
  };

  // A query is shared among threads only if one thread alone would hold the others up.
  const auto most_alone =
      static_cast<uint32_t>(std::max<int64_t>(4 * kRowGrain, positions / (2 * threads_)));
  for (int32_t i = queries_up_to(queries, most_alone); i < queries.count; ++i) {
    const int32_t query = queries.by_size[i];
    sort_query(query,
               static_cast<int>(std::min<int64_t>(threads_, queries.size(query) / kRowGrain)));
  }
  for_each_query(threads_, queries, [&](int32_t query, int /*thread*/) {
    if (queries.size(query) <= most_alone) sort_query(query, 1);
  });
}

}  // namespace isoboost::cpu
