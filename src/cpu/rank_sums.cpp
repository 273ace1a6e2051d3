// Totals and sums along a ranking. Tiles are runs of positions, whatever queries they cut through.
#include <functional>
#include <numeric>

#include "cpu/cpu_backend.h"
#include "math/atomic.h"

namespace isoboost::cpu {
namespace {

VECTORISED void total_tile(MassItems items, int64_t begin, int64_t size,
                           uint64_t* __restrict totals) {
  const auto write = [&](const MassItems& masses) {
    for (int64_t i = 0; i < size; ++i) totals[i] = masses[begin + i];
  };
  // The commonest rules are spelt out, so that their loops have no tests and vectorise.
  if (const MassRule labels = {Mass::kLabel, items.rule.scale}; items.rule == labels) {
    write({labels, items.values});
  } else if (const MassRule gains = {Mass::kExponentialGain, labels.scale}; items.rule == gains) {
    write({gains, items.values});
  } else if (items.rule.tops) {
    visit_spans(items.queries, begin, begin + size, [&](int32_t query, int64_t at, int64_t end) {
      const MassRule own = items.rule.in_query(query);
      for (; at < end; ++at) totals[at - begin] = own.of(items.values[at]);
    });
  } else {
    write(items);
  }
  std::partial_sum(totals, totals + size, totals);
}

// What sum_positions gives, but with the ties listed first and without branches, so that their
// logarithms vectorise.
VECTORISED LongSum sum_pr_steps(RankTerms terms, Stretch query, Stretch part, double scale) {
  constexpr uint32_t kBatch = 256;
  const uint32_t* keys = terms.rows.ranking.keys;
  uint32_t firsts[kBatch + 1];
  PrStep steps[kBatch];
  LongSum sum;
  for (uint32_t begin = part.begin; begin < part.end; begin += kBatch) {
    uint32_t ties = 0;
    for (uint32_t at = begin; at < std::min(part.end, begin + kBatch); ++at) {
      firsts[ties] = at;
      ties += at == query.begin || keys[at] != keys[at - 1] ? 1 : 0;
    }
    if (ties == 0) continue;
    const uint32_t last = firsts[ties - 1];
    firsts[ties] = alike(last, {last, query.end}, [keys](uint32_t at) { return keys[at]; }).end;

    size_t count = 0;
    for (uint32_t i = 0; i < ties; ++i) {
      const Stretch tie = {firsts[i], firsts[i + 1]};
      steps[count] = pr_step(terms, query.begin, tie);
      count += terms.rows.mass(tie) > 0 ? 1 : 0;
    }
    for (size_t i = 0; i < count; ++i) sum.add(steps[i].area() * scale);
  }
  return sum;
}

template <RankTerm kTerm>
void sum_tile(const RankTerms& terms, Stretch tile, QuerySum* sums) {
  visit_counted_ranks(terms, tile, [&](int32_t number, Stretch query, Stretch part) {
    const double scale = open_query<kTerm>(terms, number, query, part, sums[number]);
    if (scale == 0) return;
    if constexpr (kTerm == RankTerm::kPrStep) {
      add_shared(&sums[number].sum, sum_pr_steps(terms, query, part, scale));
    } else {
      add_shared(&sums[number].sum, sum_positions<kTerm>(terms, query, part, 1, scale));
    }
  });
}

}  // namespace

void CpuBackend::find_tops(const QueriesView& queries, const float* labels, uint32_t positions,
                           uint32_t* tops) {
  parallel_ranges(threads_, positions, kRowGrain, [&](int64_t begin, int64_t end, int) {
    raise_tops(queries, labels, begin, end, tops);
  });
}

void CpuBackend::total_masses(const MassItems& items, uint32_t size, uint64_t* totals,
                              Scratch& /*scratch*/) {
  *totals++ = 0;
  std::vector<uint64_t> before(math::ceil_div<int64_t>(size, kRowGrain) + 1);
  parallel_ranges(threads_, size, kRowGrain, [&](int64_t begin, int64_t end, int) {
    total_tile(items, begin, end - begin, totals + begin);
    before[begin / kRowGrain + 1] = totals[end - 1];
  });
  std::partial_sum(before.begin(), before.end(), before.begin());
  parallel_ranges(threads_, size, kRowGrain, [&](int64_t begin, int64_t end, int) {
    const uint64_t offset = before[begin / kRowGrain];
    for (int64_t i = begin; i < end; ++i) totals[i] += offset;
  });
}

void CpuBackend::sum_rank_terms(const RankTerms& terms, QuerySum* sums) {
  visit_rank_term(terms.term, [&](auto term) {
    parallel_ranges(threads_, terms.rows.positions, kRowGrain,
                    [&](int64_t begin, int64_t end, int) {
                      sum_tile<decltype(term)::value>(
                          terms, {static_cast<uint32_t>(begin), static_cast<uint32_t>(end)}, sums);
                    });
  });
}

void CpuBackend::read_sums(const QuerySum* sums, int32_t count, double* values) {
  for (int32_t query = 0; query < count; ++query) values[query] = sums[query].sum.value();
}

void CpuBackend::split_by_mass(const RankedRows& rows, const uint32_t* from, uint32_t* to) {
  parallel_ranges(threads_, rows.positions, kRowGrain, [&](int64_t begin, int64_t end, int) {
    visit_spans(rows.queries, begin, end, [&](int32_t number, uint32_t first, uint32_t last) {
      const Stretch query = rows.stretch(number);
      for (uint32_t position = first; position < last; ++position) {
        to[split_position(rows, query, position)] = from[position];
      }
    });
  });
}

QueryMean CpuBackend::average_queries(const QueryValues& queries, Scratch& /*scratch*/) {
  const auto add_range = [&](int64_t begin, int64_t end) {
    QueryMean mean;
    for (int64_t query = begin; query < end; ++query)
      mean.add(queries, static_cast<int32_t>(query));
    return mean;
  };
  return parallel_reduce(threads_, queries.count, kRowGrain, QueryMean{}, add_range, std::plus());
}

}  // namespace isoboost::cpu
