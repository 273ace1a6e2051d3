// What each rank adds to its query's metric. A tie is a run of rows with equal scores, and a hit is
// a relevant row. A term needs only the prefix sums of gains at the ends of its tie, so all ranks
// can be summed at once and in any order.
#pragma once

#include "kernels/constant.h"
#include "kernels/metric/rank_gains.h"
#include "math/fixed_point.h"

namespace isoboost {

constexpr uint32_t kWholeList = UINT32_MAX;  // in place of a cut-off
constexpr uint32_t kLargestTopK = 128;       // the largest that Backend::sum_top_ranks takes

enum class RankTerm : uint8_t {
  // One for each rank above the cut-off: its expected value over all orders of its tie.
  kHit,
  kDiscountedGain,
  kPrecisionAtHit,
  kFirstHit,  // 1 / rank for the first positive
  // One for each tie.
  kRocStep,
  kPrStep,
  kUnequalPairs,     // pairs of rows with different scores
  kConcordantPairs,  // concordant pairs whose labels' codes first differ in the rule's bit
};

// The fixed-point weights of some rows on a ROC or precision-recall curve: that of the positives,
// and that of all the rows.
struct CurveWeights {
  int64_t positive = 0;
  int64_t all = 0;

  bool operator==(const CurveWeights&) const = default;

  HOST_DEVICE CurveWeights operator+(CurveWeights other) const {
    return {positive + other.positive, all + other.all};
  }
};

// The weights of a curve's rows that other shards hold: those ranked above this shard's rows, and
// all of them. None ties with a row of this shard.
struct OtherRows {
  CurveWeights above;
  CurveWeights total;

  bool operator==(const OtherRows&) const = default;
};

// Specifies a sum for each query: of `term` over its first `cutoff` ranks, or over its ties.
struct RankSum {
  RankTerm term;
  // For kConcordantPairs, its parameter is the highest bit that any label's code has.
  GainRule rule;
  uint32_t cutoff = kWholeList;
  // Set for exponential gains, whose gains are exact without a unit for each query.
  const uint32_t* max_grades = nullptr;
  OtherRows others = {};
  bool merge_ties = true;    // for the terms of ranks; those of ties always do
  bool all_or_none = false;  // as in GainItems

  bool operator==(const RankSum&) const = default;

  // Returns the factor that brings the terms of a query's ranks below 1.
  HOST_DEVICE double rank_scale(int32_t query) const {
    return max_grades ? gain_unit(max_grades[query], true) / 2 : 0.5;
  }
  // Converts a fixed-point gain back to a real number. The scale is a power of two, so this is
  // exact.
  HOST_DEVICE double unscaled(int64_t gain) const {
    return static_cast<double>(gain) * (1 / rule.scale);
  }
};

// A RankSum, with the ranking that it runs along.
struct RankTerms : RankSum {
  RankedRows rows;
  // The total weight before each even position, which halves their memory. Null: all rows weigh 1.
  const uint64_t* weights = nullptr;

  HOST_DEVICE uint64_t weight_before(uint32_t position) const {
    return weights[position / 2] +
           (position % 2 ? rule.whole_rows().of(rows.ranking.values[position - 1]) : 0);
  }
  HOST_DEVICE int64_t weight(Range of) const {
    return weights ? static_cast<int64_t>(weight_before(of.end) - weight_before(of.begin))
                   : of.size() * static_cast<int64_t>(rule.scale);
  }
  HOST_DEVICE CurveWeights curve_weights(Range of) const { return {rows.gain(of), weight(of)}; }
  // Returns the weights of the rows from position `first` up to the tie, and of other shards' rows
  // above them.
  HOST_DEVICE CurveWeights above(uint32_t first, Range tie) const {
    return curve_weights({first, tie.begin}) + others.above;
  }
};

// One query's result. Its metric is the sum over the divisor, or over the sum in the ideal order.
struct QuerySum {
  LongSum sum;
  double divisor;  // of the sum, where no ideal order is needed for that; 0: undefined
  int64_t nan_scores;
};

// Exponential search: returns the most steps, up to `most`, for which holds(steps) is true. The
// predicate must be true up to some point and false after it. The cost is logarithmic in the
// answer, which is mostly 0.
template <class Predicate>
HOST_DEVICE uint32_t gallop(uint32_t most, Predicate holds) {
  uint32_t known = 0, stride = 1;
  for (; stride <= most - known && holds(known + stride); stride *= 2) known += stride;
  return known + math::partition_point(math::min(stride - 1, most - known),
                                       [&](uint32_t i) { return holds(known + 1 + i); });
}

// Returns the positions in `within` whose mark equals mark(position). They must be consecutive.
template <class Mark>
HOST_DEVICE Range equal_range(uint32_t position, Range within, Mark mark) {
  const auto own = mark(position);
  const auto before = [&](uint32_t steps) { return mark(position - steps) == own; };
  const auto after = [&](uint32_t steps) { return mark(position + steps) == own; };
  return {position - gallop(position - within.begin, before),
          position + 1 + gallop(within.end - position - 1, after)};
}

// The logarithm of (size - drawn)! (size - hits)! / (size! (size - drawn - hits)!) by Stirling's
// series, arranged so that nothing large cancels.
HOST_DEVICE double log_chance_of_no_hit(double size, double hits, double drawn) {
  const double all = size + 1, rest = all - drawn - hits;
  return (rest - 0.5) * math::log1p(drawn * hits / (all * rest)) +
         hits * math::log1p(-drawn / all) + drawn * math::log1p(-hits / all) +
         (1 / (all - drawn) + 1 / (all - hits) - 1 / all - 1 / rest) / 12;
}

// The chance that the first `drawn` of `size` shuffled rows hold none of their `hits`.
HOST_DEVICE double chance_of_no_hit(double size, double hits, double drawn) {
  constexpr double kNegligible = 45;  // no sum can hold exp(-45)
  constexpr uint32_t kMostFactors = 64;
  // The chance is at most exp(-drawn * hits / size).
  if (drawn + hits > size || drawn * hits > kNegligible * size) return 0;
  const auto factors = static_cast<uint32_t>(math::min(drawn, hits));
  if (factors > kMostFactors) {
    const double exponent = log_chance_of_no_hit(size, hits, drawn);
    if (exponent < -kNegligible) return 0;
    // One step of Newton's method doubles the digits of the float exponential.
    const double rough = math::exp(static_cast<float>(exponent));
    return rough * (1 + (exponent - math::log(rough)));
  }
  double chance = 1;
  for (uint32_t i = 0; i < factors; ++i) chance *= 1 - math::max(drawn, hits) / (size - i);
  return chance;
}

// A rank and the tie that holds it. Ranks and places count from 0.
struct TiedRank {
  uint32_t rank;
  uint32_t place;  // within the tie
  uint32_t size;
  double hits;   // or gains, in the whole tie
  double above;  // the hits or gains of the rows above the tie
};

// Returns a rank's term, averaged over all orders of its tie.
template <RankTerm kTerm>
HOST_DEVICE double term_of_rank(TiedRank at) {
  const double size = at.size, place = at.place, mean = at.hits / size;
  if constexpr (kTerm == RankTerm::kHit) {
    return mean;
  } else if constexpr (kTerm == RankTerm::kDiscountedGain) {
    return mean * ndcg_discount<double>(at.rank);
  } else if constexpr (kTerm == RankTerm::kPrecisionAtHit) {
    // Given a hit here, the tie's other hits spread evenly over its other places.
    const double tied_above = place > 0 ? place * (at.hits - 1) / (size - 1) : 0;
    return mean * (at.above + tied_above + 1) / (at.rank + 1);
  } else {
    if (at.hits == 0 || at.above > 0) return 0;
    return chance_of_no_hit(size, at.hits, place) * at.hits / (size - place) / (at.rank + 1);
  }
}

// Returns a tie's area under the unnormalised ROC curve: the weight of the pairs that its negatives
// make with the positives above them, plus half that of the pairs within the tie.
HOST_DEVICE double roc_step(CurveWeights tie, CurveWeights above) {
  return static_cast<double>(tie.all - tie.positive) *
         (static_cast<double>(above.positive) + static_cast<double>(tie.positive) / 2);
}

// A tie's step on the precision-recall curve: its own weights, and those of the rows above it.
struct PrStep {
  double positive;
  double all;
  double positive_above;
  double all_above;

  // The integral of precision over the tie's positives, as they arrive evenly mixed with its
  // negatives. There must be some.
  HOST_DEVICE double area() const {
    const double share = positive / all;
    // With no rows above, the logarithm's factor is 0.
    const double growth = math::log1p(all / math::max(all_above, 1.0));
    return share * (positive + (positive_above - share * all_above) * growth);
  }
};

HOST_DEVICE PrStep pr_step(CurveWeights tie, CurveWeights above) {
  return {static_cast<double>(tie.positive), static_cast<double>(tie.all),
          static_cast<double>(above.positive), static_cast<double>(above.all)};
}

HOST_DEVICE constexpr bool is_of_curve(RankTerm term) {
  return term == RankTerm::kRocStep || term == RankTerm::kPrStep;
}

// Whether a tie's step on the curve has any width.
HOST_DEVICE bool adds_area(RankTerm term, CurveWeights tie) {
  return term == RankTerm::kRocStep ? tie.all != tie.positive : tie.positive > 0;
}

// Returns the area under a tie's step, for which adds_area must hold.
HOST_DEVICE double step_area(RankTerm term, CurveWeights tie, CurveWeights above) {
  return term == RankTerm::kRocStep ? roc_step(tie, above) : pr_step(tie, above).area();
}

// Returns the sum of a curve's steps under a perfect ranking, or 0 if the curve is undefined.
HOST_DEVICE double best_area(RankTerm term, CurveWeights total) {
  const auto negative = static_cast<double>(total.all - total.positive);
  if (negative == 0) return 0;
  return static_cast<double>(total.positive) * (term == RankTerm::kRocStep ? negative : 1);
}

// Returns the factor that brings the terms of ties below 1, given a bound on their sum.
HOST_DEVICE double tie_scale(double best) { return unit_scale(2 * best); }

// Whether there is a term for each rank, rather than for each tie.
HOST_DEVICE constexpr bool is_of_ranks(RankTerm term) {
  return term == RankTerm::kHit || term == RankTerm::kDiscountedGain ||
         term == RankTerm::kPrecisionAtHit || term == RankTerm::kFirstHit;
}

// Returns the divisor of a sum over a query's first `ranks`, for metrics that are not divided by
// the sum in the ideal order.
HOST_DEVICE double rank_divisor(RankTerm term, uint32_t ranks) {
  return term == RankTerm::kHit ? ranks : 1;
}

// Returns the divisor of a query's sum, for any term. For the terms of ties it also bounds the sum.
template <RankTerm kTerm>
HOST_DEVICE double best_sum(const RankTerms& terms, Range query) {
  if constexpr (is_of_ranks(kTerm)) {
    return rank_divisor(kTerm, math::min(query.size(), terms.cutoff));
  } else if constexpr (is_of_curve(kTerm)) {
    return best_area(kTerm, terms.curve_weights(query) + terms.others.total);
  } else {
    return static_cast<double>(query.size()) * query.size();
  }
}

// Returns the factor on a query's terms, or 0 if it has none to add. The caller whose `part` starts
// the query also writes the divisor and the NaN flag of `out`.
template <RankTerm kTerm>
HOST_DEVICE double open_query(const RankTerms& terms, int32_t number, Range query, Range part,
                              QuerySum& out) {
  const double best = best_sum<kTerm>(terms, query);
  const double scale = is_of_ranks(kTerm) ? terms.rank_scale(number) : tie_scale(best);
  if (part.begin == query.begin) {
    out.divisor = best * scale;
    if (terms.rows.ranking.keys[query.begin] == kNanKey) out.nan_scores = 1;
  }
  return best > 0 ? scale : 0;
}

// Sums the terms at every `step`th position of `part`, which lies above the cut-off of the query.
template <RankTerm kTerm>
HOST_DEVICE LongSum sum_positions(const RankTerms& terms, Range query, Range part, uint32_t step,
                                  double scale) {
  const uint32_t* keys = terms.rows.ranking.keys;
  const auto key = [keys](uint32_t position) { return keys[position]; };
  LongSum sum;
  Range tie = {};
  // The rows that may be paired with each other.
  Range list = kTerm == RankTerm::kConcordantPairs ? Range{} : query;
  for (uint32_t position = part.begin; position < part.end; position += step) {
    if constexpr (is_of_ranks(kTerm)) {
      if (position >= tie.end) {
        tie = terms.merge_ties ? equal_range(position, query, key) : Range{position, position + 1};
      }
      const TiedRank at = {position - query.begin, position - tie.begin, tie.size(),
                           terms.unscaled(terms.rows.gain(tie)),
                           terms.unscaled(terms.rows.gain({query.begin, tie.begin}))};
      if (at.hits != 0) sum.add(term_of_rank<kTerm>(at) * scale);
    } else {
      if (kTerm == RankTerm::kConcordantPairs && position >= list.end) {
        list = equal_range(position, query, [&](uint32_t other) {
          const auto label = math::bit_cast<float>(terms.rows.ranking.values[other]);
          return terms.rule.code(label) >> terms.rule.parameter >> 1;
        });
      }
      if (position > list.begin && keys[position - 1] == keys[position]) continue;
      tie = equal_range(position, {position, list.end}, key);
      if constexpr (kTerm == RankTerm::kUnequalPairs) {
        sum.add(static_cast<double>(tie.size()) * (tie.begin - list.begin) * scale);
      } else if constexpr (kTerm == RankTerm::kPrStep) {
        const CurveWeights own = terms.curve_weights(tie);
        if (adds_area(kTerm, own))
          sum.add(pr_step(own, terms.above(list.begin, tie)).area() * scale);
      } else {
        sum.add(roc_step(terms.curve_weights(tie), terms.above(list.begin, tie)) * scale);
      }
    }
  }
  return sum;
}

// Calls visit(number, query, part) for each query's ranks above the cut-off within `tile`.
template <class Visit>
HOST_DEVICE void visit_counted_ranks(const RankTerms& terms, Range tile, Visit visit) {
  visit_spans(terms.rows.queries, tile.begin, tile.end,
              [&](int32_t number, uint32_t begin, uint32_t end) {
                const Range query = terms.rows.range(number);
                end = math::min(end, query.begin + math::min(query.size(), terms.cutoff));
                if (begin < end) visit(number, query, Range{begin, end});
              });
}

// Calls visit(Constant<term>{}), so that a loop over ranks is compiled for each term.
template <class Visit>
void visit_rank_term(RankTerm term, Visit visit) {
  switch (term) {  // clang-format off
    case RankTerm::kHit: return visit(Constant<RankTerm::kHit>{});
    case RankTerm::kDiscountedGain: return visit(Constant<RankTerm::kDiscountedGain>{});
    case RankTerm::kPrecisionAtHit: return visit(Constant<RankTerm::kPrecisionAtHit>{});
    case RankTerm::kFirstHit: return visit(Constant<RankTerm::kFirstHit>{});
    case RankTerm::kRocStep: return visit(Constant<RankTerm::kRocStep>{});
    case RankTerm::kPrStep: return visit(Constant<RankTerm::kPrStep>{});
    case RankTerm::kUnequalPairs: return visit(Constant<RankTerm::kUnequalPairs>{});
    case RankTerm::kConcordantPairs: return visit(Constant<RankTerm::kConcordantPairs>{});
  }  // clang-format on
}

}  // namespace isoboost
