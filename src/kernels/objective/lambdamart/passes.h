// The passes of LambdaMART, except for the top-k pairs, which each back end arranges in its own
// way. A pass treats items, or the ranks of all queries, in any order and in parallel.
#pragma once

#include "kernels/objective/lambdamart/bias.h"
#include "kernels/objective/loss.h"

namespace isoboost {

// The base of passes over ranks. Their run() returns an integer for each rank, and the back end
// adds these to totals(job)[query] unless that is null. `alone` says that one thread has the whole
// query, and so needs no atomics.
struct RankPass {
  using Query = RankedQuery;
  static constexpr bool kOverRanks = true;
  static int64_t* totals(const LambdaMartJob& /*job*/) { return nullptr; }
};

// The base of passes whose run() is called for each number below items(job).
struct ItemPass {
  static constexpr bool kOverRanks = false;
};

// Writes NDCG's discount for each rank of the longest query.
struct DiscountPass : ItemPass {
  static int64_t items(const LambdaMartJob& job) {
    return job.queries.host_sorted_sizes[job.queries.count - 1];
  }
  HOST_DEVICE static void run(const LambdaMartJob& job, uint32_t rank) {
    job.discounts[rank] = ndcg_discount(rank);
  }
};

// Walks `by_label` to write each query's largest gain and each row's LabelRun. Sums into `ideals`
// the ideal DCG or, for MAP, the number of relevant rows.
struct LabelStatsPass : RankPass {
  using Query = LabelledQuery;
  static int64_t* totals(const LambdaMartJob& job) { return job.ideals; }

  HOST_DEVICE static int64_t run(const LambdaMartJob& job, const Query& query, uint32_t rank,
                                 bool) {
    const LambdaMartSettings& settings = job.settings;
    const uint32_t* rows = job.by_label + query.start;
    if (settings.drawn) {
      const float label = job.labels[rows[rank]];
      const uint32_t first = math::partition_point(
          query.size, [&](uint32_t other) { return job.labels[rows[other]] > label; });
      const uint32_t end = math::partition_point(
          query.size, [&](uint32_t other) { return job.labels[rows[other]] >= label; });
      job.label_runs[query.start + rank] = {first, end - first};
    }
    if (settings.weight == PairWeight::kEqual) return 0;

    const float max_gain = row_gain(job, rows[0]);
    if (rank == 0) job.max_gains[query.number] = max_gain;
    const float gain = row_gain(job, rows[rank]) * gain_scale(max_gain) * query.ideal_unit();
    if (settings.weight == PairWeight::kMap) return to_steps(gain);
    return settings.drawn || rank < settings.pairs ? to_steps(gain * job.discounts[rank]) : 0;
  }
};

// Runs find_headroom once.
struct HeadroomPass : ItemPass {
  static int64_t items(const LambdaMartJob& /*job*/) { return 1; }
  HOST_DEVICE static void run(const LambdaMartJob& job, uint32_t) { find_headroom(job.bias); }
};

// Writes each rank's term to `hits`, of which the caller then takes the prefix sums.
struct MarkHitsPass : RankPass {
  using Query = LabelledQuery;

  HOST_DEVICE static int64_t run(const LambdaMartJob& job, const Query& query, uint32_t rank,
                                 bool) {
    const uint32_t position = query.start + rank;
    const auto share = static_cast<uint64_t>(query.harmonic_unit() / (rank + 1.0));
    const bool relevant = job.labels[job.order[position]] > 0;
    job.hits[position] = relevant ? (uint64_t{1} << query.hit_shift()) + share : 0;
    return 0;
  }
};

// Writes `ranks`, the inverse of `order`.
struct InvertOrderPass : RankPass {
  using Query = LabelledQuery;

  HOST_DEVICE static int64_t run(const LambdaMartJob& job, const Query& query, uint32_t rank,
                                 bool) {
    job.ranks[job.order[query.start + rank]] = rank;
    return 0;
  }
};

// Pairs the row at one place of `by_label` with partners drawn from the query's other labels. Adds
// to both rows' `atomic_sums`, and returns the sum of the pairs' |lambda|.
struct DrawPairsPass : RankPass {
  static int64_t* totals(const LambdaMartJob& job) { return job.abs_lambdas; }

  HOST_DEVICE static int64_t run(const LambdaMartJob& job, const Query& query, uint32_t place,
                                 bool alone) {
    const LabelRun label_run = job.label_runs[query.start + place];
    if (label_run.count == query.size) return 0;
    const uint32_t* rows = job.by_label + query.start;
    const uint32_t rank = job.ranks[rows[place]];
    const int64_t number = job.numbers[rows[place]];
    GradSum own = {0, 0};
    int64_t abs_lambdas = 0;
    for (uint32_t draw = 0; draw < job.settings.pairs; ++draw) {
      const uint32_t drawn = job.random.draw(number, draw).below(query.size - label_run.count);
      const uint32_t partner =
          job.ranks[rows[drawn < label_run.first ? drawn : drawn + label_run.count]];
      const uint32_t upper = math::min(rank, partner), lower = math::max(rank, partner);
      Pair pair = make_pair(query.document(job, upper), query.document(job, lower), query.rule);
      if (job.bias.positions) {
        pair = debias(job, query, pair, display_position(job, query, upper),
                      display_position(job, query, lower));
      }
      const GradSum sums = rank == upper ? pair_sums(pair) : mirrored(pair_sums(pair));
      own += sums;
      abs_lambdas += abs_lambda(sums);
      atomic_add(query.atomic_sums(job, partner), mirrored(sums), alone);
    }
    atomic_add(query.atomic_sums(job, rank), own, alone);
    return abs_lambdas;
  }
};

// Converts sums to floats that still count fixed-point steps.
HOST_DEVICE Gradient in_steps(GradSum sums) {
  return {static_cast<float>(sums.g), static_cast<float>(sums.h)};
}

// Stores one rank's sums over the pairs in which it is the lower side. A rank below the top k has
// no other pairs, so its sums wait in `out` for FinishPass.
HOST_DEVICE void keep_lower_sums(const LambdaMartJob& job, const RankedQuery& query, uint32_t rank,
                                 GradSum sums, bool alone) {
  if (rank < job.settings.pairs) {
    atomic_add(query.atomic_sums(job, rank), sums, alone);
  } else {
    job.out[query.row(job, rank)] = in_steps(sums);
  }
}

// Writes each query's factor: the value of its fixed-point step, times its normalisation and its
// weight. With L twice the sum of |lambda|, top-k pairs are normalised by log2(1 + L) / L, and
// drawn pairs by 1 / draws.
struct FactorPass : ItemPass {
  static int64_t items(const LambdaMartJob& job) { return job.queries.count; }

  HOST_DEVICE static void run(const LambdaMartJob& job, uint32_t item) {
    const RankedQuery query(job, static_cast<int32_t>(item));
    double factor = query.step_value(job);
    const double abs_lambdas = 2 * static_cast<double>(job.abs_lambdas[item]) * factor;
    if (job.settings.normalise && job.settings.drawn) {
      factor /= job.settings.pairs;
    } else if (job.settings.normalise && abs_lambdas > 0) {
      factor *= math::log1p(abs_lambdas) / (math::kLn2 * abs_lambdas);
    }
    job.factors[item] =
        static_cast<float>(factor * job.queries.weight(query.number) * job.weight_scale);
  }
};

// Writes each row's gradient to `out`: its sums times its query's factor.
struct FinishPass : RankPass {
  using Query = LabelledQuery;

  HOST_DEVICE static int64_t run(const LambdaMartJob& job, const Query& query, uint32_t rank,
                                 bool) {
    Gradient& out = job.out[job.order[query.start + rank]];
    const bool atomic = rank < job.settings.atomic_ranks(query.size);
    Gradient sums = atomic ? in_steps(job.atomic_sums[job.first_atomic[query.number] + rank]) : out;
    // A pair that is hopelessly the wrong way round has a gradient, but a hessian that rounds to 0.
    sums.h = math::max(sums.h, 2 * kLeastHessian * math::abs(sums.g));
    out = weighted(sums, job.factors[query.number]);
    return 0;
  }
};

// Runs update_bias for the click and the skip bias of each position.
struct UpdateBiasPass : ItemPass {
  static int64_t items(const LambdaMartJob& job) { return int64_t{2} * job.bias.positions; }
  HOST_DEVICE static void run(const LambdaMartJob& job, uint32_t entry) {
    update_bias(job.bias, entry, job.settings.bias_norm);
  }
};

// Calls visit(Pass{}), so that a loop is compiled for each pass.
template <class Visit>
void visit_pass(LambdaMartPass pass, Visit visit) {
  switch (pass) {  // clang-format off
    case LambdaMartPass::kDiscounts: return visit(DiscountPass{});
    case LambdaMartPass::kLabelStats: return visit(LabelStatsPass{});
    case LambdaMartPass::kHeadroom: return visit(HeadroomPass{});
    case LambdaMartPass::kMarkHits: return visit(MarkHitsPass{});
    case LambdaMartPass::kInvertOrder: return visit(InvertOrderPass{});
    case LambdaMartPass::kDrawPairs: return visit(DrawPairsPass{});
    case LambdaMartPass::kFactors: return visit(FactorPass{});
    case LambdaMartPass::kFinish: return visit(FinishPass{});
    case LambdaMartPass::kUpdateBias: return visit(UpdateBiasPass{});
  }  // clang-format on
}

}  // namespace isoboost
