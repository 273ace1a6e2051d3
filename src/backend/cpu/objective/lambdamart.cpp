#include "backend/cpu/cpu_backend.h"
#include "kernels/objective/lambdamart/passes.h"

namespace isoboost::cpu {
namespace {

constexpr int64_t kTilesPerTask = 128;

// Ranks `begin` up to `end` of one query.
struct RankRange {
  int32_t query;
  uint32_t begin;
  uint32_t end;
  bool alone;  // they are the whole query
};

// Calls work(range) in parallel for ranges that cover all queries. Large queries are cut up.
template <class Work>
void for_rank_ranges(int threads, const LambdaMartJob& job, Work work) {
  parallel_ranges(threads, job.tile_count, kTilesPerTask, [&](int64_t tile, int64_t last, int) {
    while (tile < last) {
      const auto [query, begin] = job.tiles[tile];
      const uint32_t size = job.queries.size(query);
      const auto room = static_cast<uint32_t>(last - tile) * RankTile::kSize;
      const uint32_t count = std::min(size - begin, room);
      work(RankRange{query, begin, begin + count, count == size});
      tile += math::ceil_div(count, RankTile::kSize);
    }
  });
}

template <class Pass>
void run_on_ranks(const LambdaMartJob& job, const RankRange& range) {
  const typename Pass::Query query(job, range.query);
  int64_t total = 0;
  for (uint32_t rank = range.begin; rank < range.end; ++rank) {
    total += Pass::run(job, query, rank, range.alone);
  }
  if (total != 0) atomic_add(Pass::totals(job) + range.query, total, range.alone);
}

// Consecutive ranks as the lower sides of pairs, a field to an array. Pairs are taken in whole
// vectors of kLanes, and those that do not exist get no weight.
struct alignas(64) Lowers {
  static constexpr int32_t kLanes = 16;
  static constexpr int32_t kCapacity = 512;

  float score[kCapacity];
  float gain[kCapacity];
  float below[kCapacity];
  int64_t g[kCapacity];
  int64_t h[kCapacity];
  uint32_t position[kCapacity];
  int32_t count;

  int32_t padded() const { return math::ceil_div(count, kLanes) * kLanes; }
  Document document(int32_t i) const { return {score[i], gain[i], 0, below[i]}; }
};

struct UpperSums {
  GradSum sums;
  int64_t abs_lambdas;
};

// Pairs `upper` with the lowers from `first` on. adjust(pair, i) may change a pair's weight.
template <class Adjust>
HOST_DEVICE UpperSums pair_with_lowers(const Document upper, const PairRule rule, int32_t first,
                                       Lowers& lowers, Adjust adjust) {
  int64_t g = 0, h = 0, abs_lambdas = 0;
  const int32_t count = lowers.count, padded = lowers.padded();
  for (int32_t i = first / Lowers::kLanes * Lowers::kLanes; i < padded; ++i) {
    Pair pair = make_pair(upper, lowers.document(i), rule);
    // A mask, since GCC 13 turns a choice into a conditional sum and then cannot vectorise.
    const auto exists = static_cast<uint32_t>(((first - 1 - i) & (i - count)) >> 31);
    pair.weight = math::bit_cast<float>(math::bit_cast<uint32_t>(pair.weight) & exists);
    pair.gap = math::bit_cast<float>(math::bit_cast<uint32_t>(pair.gap) & exists);
    const GradSum sums = pair_sums(adjust(pair, i));
    g += sums.g;
    h += sums.h;
    abs_lambdas += abs_lambda(sums);
    lowers.g[i] += mirrored(sums).g;
    lowers.h[i] += mirrored(sums).h;
  }
  return {{g, h}, abs_lambdas};
}

VECTORISED UpperSums pair_plainly(Document upper, PairRule rule, int32_t first, Lowers& lowers) {
  return pair_with_lowers(upper, rule, first, lowers, [](Pair pair, int32_t) { return pair; });
}

void load_lowers(const LambdaMartJob& job, const RankedQuery& query, uint32_t begin, uint32_t end,
                 Lowers& lowers) {
  lowers.count = static_cast<int32_t>(end - begin);
  for (int32_t i = 0; i < lowers.padded(); ++i) {
    const uint32_t rank = std::min(begin + i, end - 1);
    const Document document = query.document(job, rank);
    lowers.score[i] = document.score;
    lowers.gain[i] = document.gain;
    lowers.below[i] = document.below;
    lowers.g[i] = lowers.h[i] = 0;
    if (job.bias.positions) lowers.position[i] = display_position(job, query, rank);
  }
}

// Forms the pairs whose lower rank is in the range.
void pair_with_top_k(const LambdaMartJob& job, const RankRange& range) {
  const RankedQuery query(job, range.query);
  Lowers lowers;
  int64_t abs_lambdas = 0;
  for (uint32_t begin = range.begin; begin < range.end; begin += Lowers::kCapacity) {
    const uint32_t end = std::min(range.end, begin + Lowers::kCapacity);
    load_lowers(job, query, begin, end, lowers);
    for (uint32_t rank = 0; rank < std::min(job.settings.pairs, end - 1); ++rank) {
      const Document upper = query.document(job, rank);
      const auto first = static_cast<int32_t>(std::max(rank + 1, begin) - begin);
      const uint32_t position = job.bias.positions ? display_position(job, query, rank) : 0;
      const auto debiased = [&](Pair pair, int32_t i) {
        return debias(job, query, pair, position, lowers.position[i]);
      };
      const UpperSums found = position < job.bias.positions
                                  ? pair_with_lowers(upper, query.rule, first, lowers, debiased)
                                  : WIDEST(pair_plainly)(upper, query.rule, first, lowers);
      atomic_add(query.atomic_sums(job, rank), found.sums, range.alone);
      abs_lambdas += found.abs_lambdas;
    }
    for (int32_t i = 0; i < lowers.count; ++i) {
      keep_lower_sums(job, query, begin + i, {lowers.g[i], lowers.h[i]}, range.alone);
    }
  }
  atomic_add(job.abs_lambdas + range.query, abs_lambdas, range.alone);
}

}  // namespace

void CpuBackend::run_lambdamart_pass(LambdaMartPass pass, const LambdaMartJob& job) {
  visit_pass(pass, [&]<class Pass>(Pass) {
    if constexpr (Pass::kOverRanks) {
      for_rank_ranges(threads_, job, [&](RankRange range) { run_on_ranks<Pass>(job, range); });
    } else {
      parallel_ranges(threads_, Pass::items(job), kRowGrain, [&](int64_t begin, int64_t end, int) {
        for (int64_t item = begin; item < end; ++item) Pass::run(job, static_cast<uint32_t>(item));
      });
    }
  });
}

void CpuBackend::add_top_k_pairs(const LambdaMartJob& job) {
  for_rank_ranges(threads_, job, [&](RankRange range) { pair_with_top_k(job, range); });
}

}  // namespace isoboost::cpu
