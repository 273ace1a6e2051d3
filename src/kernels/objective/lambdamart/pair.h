// What one pair of documents adds to LambdaMART's gradients. Nothing here branches, so that a CPU
// loop over pairs vectorises.
#pragma once

#include "math/elementary.h"
#include "math/fixed_point.h"

namespace isoboost {

// A row at its current rank. If two of them changed places, their query's metric would move in
// proportion to (upper.gain - lower.gain) (upper.above - lower.below).
struct Document {
  float score;
  float gain;
  float above;
  float below;
};

// How a query weighs its pairs. The choices are numbers rather than flags, which would keep GCC
// from vectorising.
struct PairRule {
  float unit;            // the fixed-point steps that make 1
  float least_gain_gap;  // unequal gains count as at least this far apart, and at most 1
  float gap_factor;      // a pair's weight is divided by its gap in score times this,
  float gap_offset;      // plus this
};

constexpr float kGapOffset = 0.01f;
constexpr int kGapBits = 7;  // 1 / kGapOffset is below 2 to this power

// Two documents of a query. The upper one has the better rank, and so at least the other's score.
struct Pair {
  float gap;       // between the scores
  float weight;    // in fixed-point steps; 0 for equal gains
  float gain_gap;  // the upper gain less the lower

  // Whether the pair is ranked in the order of its gains.
  HOST_DEVICE bool concordant() const { return gain_gap > 0; }
};

// A pair's weight is the change in the metric if its documents were swapped, divided as the rule
// says by their gap in score.
HOST_DEVICE Pair make_pair(const Document& upper, const Document& lower, const PairRule& rule) {
  // In this order the bound also replaces a NaN, which two infinite scores would give.
  const float gap = math::min(0x1p100f, upper.score - lower.score);
  const float gain_gap = upper.gain - lower.gain;
  const float apart = math::min(math::max(math::abs(gain_gap), rule.least_gain_gap), 1.0f);
  const float change = (gain_gap != 0 ? apart : 0.0f) * math::abs(upper.above - lower.below);
  // A GPU is quicker at a reciprocal than at a quotient, above all of zero.
  const float damping = 1 / (gap * rule.gap_factor + rule.gap_offset);
  return {gap, change * rule.unit * damping, gain_gap};
}

// Beyond this gap the smaller probability is far below one step. Stopping here avoids subnormals.
constexpr float kSaturatedGap = 48;

// A term may be up to 2 to this power, in steps.
constexpr int kPairTermBits = 50;

// Rounds a term, already scaled to fixed-point steps, to the nearest integer, with ties to even.
HOST_DEVICE int64_t to_steps(float term) {
#ifdef __CUDA_ARCH__
  return __float2ll_rn(term);
#else
  // Before AVX-512 no vector instruction converts to 64 bits. This addition leaves the integer in
  // the low bits.
  constexpr double kRounder = 0x1.8p52;
  return math::bit_cast<int64_t>(term + kRounder) - math::bit_cast<int64_t>(kRounder);
#endif
}

// Returns what the pair adds to its upper document. With p the logistic probability that the
// document of smaller gain wins, |g| = p * weight and h = 2 p (1 - p) * weight.
HOST_DEVICE GradSum pair_sums(const Pair& pair) {
  const float odds = math::exp(-math::min(pair.gap, kSaturatedGap));
  const float upper_wins = 1 / (1 + odds);
  const float lower_wins = odds * upper_wins;
  return {to_steps((pair.concordant() ? -lower_wins : upper_wins) * pair.weight),
          to_steps(2 * upper_wins * lower_wins * pair.weight)};
}

// The lower document of a pair gets the upper one's hessian and the opposite gradient.
HOST_DEVICE GradSum mirrored(GradSum upper) { return {-upper.g, upper.h}; }
HOST_DEVICE int64_t abs_lambda(GradSum sums) { return sums.g < 0 ? -sums.g : sums.g; }

// What XGBoost estimates position bias from: -log(1 - p), where p is the probability that the
// document of larger gain wins. Weighted, and in steps.
HOST_DEVICE float pair_cost(const Pair& pair) {
  const float gap = math::min(pair.gap, kSaturatedGap);
  return (math::log1p(math::exp(-gap)) + (pair.concordant() ? gap : 0.0f)) * pair.weight;
}

}  // namespace isoboost
