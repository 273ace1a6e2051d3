// One query of a LambdaMART job: its fixed-point scales, and its documents by rank.
#pragma once

#include "kernels/objective/lambdamart/job.h"
#include "kernels/objective/lambdamart/pair.h"
#include "kernels/objective/ndcg.h"

namespace isoboost {

// Returns how many bits each of `count` terms may have, if their sum is to fit in an int64_t.
HOST_DEVICE int term_bits(double count) {
  return math::min(kPairTermBits, 62 - math::exponent_above(count));
}

// A sum of 1 / rank over a query is below 2 to this power.
constexpr int kHarmonicBits = 5;

// The facts about a query that do not change between rounds. Its positions start at `start`.
struct LabelledQuery {
  int32_t number;
  uint32_t start;
  uint32_t size;

  HOST_DEVICE LabelledQuery(const LambdaMartJob& job, int32_t query)
      : number(query), start(job.queries.starts[query]), size(job.queries.size(query)) {}

  // The fixed-point steps that make 1 in the query's entry of `ideals`.
  HOST_DEVICE float ideal_unit() const { return math::pow2f(term_bits(size)); }

  // A relevant row counts 1 in the bits from here up, and 1 / rank as a fraction below, so that one
  // running sum over all queries serves both. It may wrap: only differences within a query matter.
  HOST_DEVICE int hit_shift() const { return 64 - math::exponent_above(size); }
  HOST_DEVICE double harmonic_unit() const { return math::pow2(hit_shift() - kHarmonicBits); }
};

HOST_DEVICE float row_gain(const LambdaMartJob& job, uint32_t row) {
  const bool exponential =
      job.settings.weight == PairWeight::kNdcg && job.settings.exponential_gain;
  return ndcg_gain(job.labels[row], exponential);
}

// The power of two that brings a query's gains below 1.
HOST_DEVICE float gain_scale(float max_gain) {
  return math::pow2f(-math::exponent_above(math::max(max_gain, 0x1p-126f)));
}

// A query as this round's scores rank it. A weight of 1 is 2^unit_exponent fixed-point steps, which
// is as many as keeps every sum over its pairs from overflowing.
struct RankedQuery : LabelledQuery {
  float scale = 1;  // of its gains
  int unit_exponent;
  PairRule rule;

  HOST_DEVICE RankedQuery(const LambdaMartJob& job, int32_t query) : LabelledQuery(job, query) {
    const LambdaMartSettings& settings = job.settings;
    const bool equal = settings.weight == PairWeight::kEqual;
    const bool by_gap =
        settings.by_gap && job.scores[row(job, 0)] != job.scores[row(job, size - 1)];
    if (!equal) scale = gain_scale(job.max_gains[query]);
    const uint32_t partners = settings.drawn ? settings.pairs : settings.atomic_ranks(size);
    unit_exponent = term_bits(static_cast<double>(size) * partners) - (by_gap ? kGapBits : 0) -
                    (settings.weight == PairWeight::kMap ? kHarmonicBits : 0) -
                    (job.bias.positions ? *job.bias.headroom : 0);
    rule = {math::pow2f(unit_exponent), equal ? 1.0f : 0.0f, by_gap ? 1.0f : 0.0f,
            by_gap ? kGapOffset : 1.0f};
  }

  // Returns what one fixed-point step of a pair's weight is worth in the metric, or 0 if no row is
  // relevant.
  HOST_DEVICE float step_value(const LambdaMartJob& job) const {
    const float step = math::pow2f(-unit_exponent);
    if (job.settings.weight == PairWeight::kEqual) return step;
    const int64_t ideal = job.ideals[number];
    return ideal > 0 ? step * ideal_unit() / static_cast<float>(ideal) : 0.0f;
  }

  HOST_DEVICE uint32_t row(const LambdaMartJob& job, uint32_t rank) const {
    return job.order[start + rank];
  }

  HOST_DEVICE GradSum* atomic_sums(const LambdaMartJob& job, uint32_t rank) const {
    return job.atomic_sums + job.first_atomic[number] + rank;
  }

  // The row at a rank, with the factors by which its rank enters the metric.
  HOST_DEVICE Document document(const LambdaMartJob& job, uint32_t rank) const {
    const uint32_t at = row(job, rank);
    Document document = {job.scores[at], row_gain(job, at) * scale, 1, 0};
    if (job.settings.weight == PairWeight::kNdcg) {
      document.above = document.below = job.discounts[rank];
    } else if (job.settings.weight == PairWeight::kMap) {
      // Moving a relevant row between two ranks changes its own precision, and that of each
      // relevant row in between by 1 / rank. Both parts are differences between the two ranks.
      const uint64_t before = job.hits[start + rank] - job.hits[start];
      const uint64_t count = before >> hit_shift();
      const double harmonic =
          static_cast<double>(before - (count << hit_shift())) / harmonic_unit();
      const double share = 1 / (rank + 1.0);
      const double without = static_cast<double>(count) * share - harmonic;
      const bool relevant = document.gain > 0;
      document.above = static_cast<float>(relevant ? without : without + share);
      document.below = static_cast<float>(relevant ? without + share : without);
    }
    return document;
  }
};

}  // namespace isoboost
