// Ranks wide scores by their float32 roundings, and then sorts only the rows that those tie.
#include "kernels/metric/wide_scores.h"

#include <algorithm>

#include "backend/cpu/cpu_backend.h"

namespace isoboost::cpu {
namespace {

struct KeyedRow {
  uint64_t key;
  uint32_t row;
};

void untie_run(const ArrayView& exact, const uint32_t* rows, Range run, float* scores,
               std::vector<KeyedRow>& sorted) {
  if (run.size() == 1) return set_score_by_position(scores[rows[run.begin]], run.begin);
  sorted.clear();
  for (uint32_t i = run.begin; i < run.end; ++i) {
    sorted.push_back({wide_falling_key(exact, rows[i]), rows[i]});
  }
  const auto by_key = [](const KeyedRow& a, const KeyedRow& b) { return a.key < b.key; };
  if (!std::ranges::is_sorted(sorted, by_key)) std::ranges::sort(sorted, by_key);
  for (uint32_t i = 0, first = 0; i < sorted.size(); ++i) {
    if (sorted[i].key != sorted[first].key) first = i;
    set_score_by_position(scores[sorted[i].row], run.begin + first);
  }
}

}  // namespace

void CpuBackend::untie_scores(const QueriesView& queries, const ArrayView& exact, float* scores,
                              Scratch& scratch) {
  const auto size = static_cast<uint32_t>(exact.rows);
  const Scratch::Frame frame(scratch);
  const Ranking ranking = {scratch.take<uint32_t>(size), scratch.take<uint32_t>(size)};
  rank_rows({queries, scores}, ranking, scratch);
  const uint32_t* keys = ranking.keys;
  // A task takes the runs that start in its range. A run may span queries, as sorting it keeps the
  // order within each.
  parallel_ranges(threads_, size, kRowGrain, [&](int64_t begin, int64_t end, int /*thread*/) {
    std::vector<KeyedRow> sorted;
    auto first = static_cast<uint32_t>(begin);
    while (first > 0 && first < end && keys[first] == keys[first - 1]) ++first;
    while (first < end) {
      uint32_t last = first + 1;
      while (last < size && keys[last] == keys[first]) ++last;
      untie_run(exact, ranking.values, {first, last}, scores, sorted);
      first = last;
    }
  });
}

void CpuBackend::shift_values(const ShiftedValues& values) {
  parallel_ranges(threads_, values.exact.rows, kRowGrain,
                  [&](int64_t begin, int64_t end, int /*thread*/) {
                    for (int64_t row = begin; row < end; ++row) values.write_row(row);
                  });
}

}  // namespace isoboost::cpu
