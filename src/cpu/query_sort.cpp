// Orders the rows of each query by score: short queries by counting, long ones by radix.
#include "cpu/cpu_backend.h"

namespace isoboost::cpu {
namespace {

constexpr uint32_t kMostCounted = 256;

// A row's rank is the number of rows ahead of it. That is quadratic, but it fills the vector units
// and never branches on the data.
VECTORISED void sort_by_counting(RankInput input, uint32_t start, uint32_t size, Ranking out) {
  constexpr uint32_t kLanes = 32;
  constexpr uint32_t kSign = 0x80000000U;  // AVX2 compares signed integers only
  alignas(64) int32_t keys[kMostCounted + kLanes];
  input.read_keys(start, size, reinterpret_cast<uint32_t*>(keys));
  for (size_t i = 0; i < size; ++i) keys[i] ^= INT32_MIN;
  std::fill_n(keys + size, kLanes, 0);

  for (uint32_t first = 0; first < size; first += kLanes) {
    const int32_t* own = keys + first;
    const uint32_t last = std::min(size, first + kLanes);
    uint32_t ranks[kLanes] = {};
    const auto count = [&](uint32_t begin, uint32_t end, auto is_earlier) {
      for (uint32_t other = begin; other < end; ++other) {
        // An earlier row wins a tie. No key is the greatest integer, so adding 1 cannot overflow.
        const int32_t key = keys[other];
#pragma omp simd
        for (int32_t lane = 0; lane < int32_t{kLanes}; ++lane) {
          const bool earlier = is_earlier(static_cast<int32_t>(other - first), lane);
          ranks[lane] += key < own[lane] + (earlier ? 1 : 0) ? 1 : 0;
        }
      }
    };
    count(0, first, [](int32_t, int32_t) { return true; });
    count(first, last, [](int32_t other, int32_t lane) { return other < lane; });
    count(last, size, [](int32_t, int32_t) { return false; });
    for (uint32_t i = first; i < last; ++i) {
      const uint32_t to = start + ranks[i - first];
      if (out.keys) out.keys[to] = static_cast<uint32_t>(keys[i]) ^ kSign;
      out.values[to] = input.value(start + i);
    }
  }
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
      work(static_cast<uint32_t>(start + begin), static_cast<uint32_t>(start + end), begin / grain);
    });
  };

  Ranking from = kPasses % 2 ? spare : out;
  Ranking to = kPasses % 2 ? out : spare;
  for_runs([&](uint32_t begin, uint32_t end, int64_t) {
    input.read_keys(begin, end - begin, from.keys + begin);
    for (uint32_t i = begin; i < end; ++i) from.values[i] = input.value(i);
  });
  std::vector<uint32_t> places(size_t{kDigits} * threads);
  for (int shift = 0; shift < 32; shift += kBits) {
    std::fill(places.begin(), places.end(), 0);
    for_runs([&places, from, shift](uint32_t begin, uint32_t end, int64_t run) {
      uint32_t* __restrict counts = &places[run * kDigits];
      for (uint32_t i = begin; i < end; ++i) ++counts[(from.keys[i] >> shift) % kDigits];
    });
    uint32_t next = start;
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

void CpuBackend::rank_rows(const RankInput& input, Ranking out, Scratch& scratch) {
  const QueriesView& queries = input.queries;
  if (queries.count == 0) return;
  const uint32_t positions = queries.starts[queries.count];
  const Scratch::Frame frame(scratch);
  Ranking spare = {};
  if (queries_up_to(queries, kMostCounted) < queries.count) {
    spare = {scratch.take<uint32_t>(positions), scratch.take<uint32_t>(positions)};
    if (!out.keys) out.keys = scratch.take<uint32_t>(positions);
  }
  const auto sort_query = [&](int32_t query, int threads) {
    constexpr uint32_t kMostForSmallDigits = 4096;
    const uint32_t start = queries.starts[query], size = queries.size(query);
    if (size <= kMostCounted) {
      sort_by_counting(input, start, size, out);
    } else if (size <= kMostForSmallDigits) {
      sort_by_radix<8>(input, start, size, out, spare, threads);
    } else {
      sort_by_radix<11>(input, start, size, out, spare, threads);
    }
  };

  // A query is shared among threads only if one thread alone would hold the others up.
  const auto most_alone =
      static_cast<uint32_t>(std::max<int64_t>(4 * kRowGrain, positions / (2 * threads_)));
  for (int32_t i = queries_up_to(queries, most_alone); i < queries.count; ++i) {
    const int32_t query = queries.by_size[i];
    sort_query(query,
               static_cast<int>(std::min<int64_t>(threads_, queries.size(query) / kRowGrain)));
  }
  parallel_ranges(threads_, positions, kRowGrain / 4, [&](int64_t begin, int64_t end, int) {
    visit_spans(queries, begin, end, [&](int32_t query, uint32_t first, uint32_t) {
      if (first == queries.starts[query] && queries.size(query) <= most_alone) sort_query(query, 1);
    });
  });
}

}  // namespace isoboost::cpu
