#include "objective/intercepts.h"

#include <algorithm>
#include <cfloat>

#include "base/error.h"
#include "kernels/objective/selection.h"
#include "math/special.h"
#include "objective/gradients.h"

namespace isoboost {
namespace {

double positive_total_weight(const ScoredMatrix& rows) {
  const double weight = total_weight(rows);
  if (weight == 0) throw InvalidArgument("weight is 0 in every row, but some must be nonzero");
  return weight;
}

double mean_label(const ScoredMatrix& rows, float positive_weight = 1) {
  const double extra =
      positive_weight == 1
          ? 0
          : (positive_weight - 1.0) * weighted_sum(rows, Term::kIsClass, Link::kIdentity, 1);
  const double weight = positive_total_weight(rows) + extra;
  return weight > 0 ? (weighted_sum(rows, Term::kLabel) + extra) / weight : 0;
}

// One step of Newton's method, without regularisation, from the same margin in every row.
float newton_step(ScoredMatrix rows, const Params& params, GradientFunction* derive,
                  float start = 0) {
  positive_total_weight(rows);
  const int64_t size = rows.scored.rows;
  const Scratch::Frame frame(rows.scratch);
  auto* values = rows.scratch.take<float>(size);
  auto* gradients = rows.scratch.take<Gradient>(size);
  rows.backend.fill(values, size, start);
  rows.scored.margins = values;
  rows.scored.outputs = 1;
  std::optional<LambdaMartPlan> plan;
  Buffer<float> biases;
  RowOrder by_time;
  derive(rows, params, {0, {}, plan, biases, by_time}, gradients);
  const auto total = [&](float Gradient::*part) {
    const Scratch::Frame own(rows.scratch);
    return plain_sum(rows, gradient_part(rows, gradients, part));
  };
  const double g = total(&Gradient::g), h = total(&Gradient::h);
  return h > 0 ? static_cast<float>(start - g / h) : start;
}

// Radix selection among the labels of all shards, by weight.
class LabelSelector {
 public:
  LabelSelector(const ScoredMatrix& rows, double scale) : rows_(rows), scale_(scale) {}

  int64_t total_fixed_weight() {
    int64_t total = 0;
    for (const int64_t weight : histogram(0, 32 - kDigitBits)) total += weight;
    return total;
  }

  // The least label that, with all below it, has more than this weight, which is below the total.
  float above(int64_t weight) {
    uint32_t key = 0;
    for (int shift = 32 - kDigitBits; shift >= 0; shift -= kDigitBits) {
      const std::vector<int64_t>& of_digit = histogram(key, shift);
      uint32_t digit = 0;
      while (weight >= of_digit[digit]) weight -= of_digit[digit++];
      key |= digit << shift;
    }
    return math::from_ordered_key(key);
  }

 private:
  // Nearby quantiles share their first digits.
  const std::vector<int64_t>& histogram(uint32_t prefix, int shift) {
    std::vector<int64_t>& known = known_[{prefix, shift}];
    if (known.empty()) {
      known = rows_.backend.count_digits({rows_.scored, scale_, prefix, shift});
      rows_.shards.all_reduce(known);
    }
    return known;
  }

  const ScoredMatrix& rows_;
  double scale_;
  std::map<std::pair<uint32_t, int>, std::vector<int64_t>> known_;
};

// For each alpha, the least label that, with all below it, has that share of the weight.
std::vector<float> label_quantiles(const ScoredMatrix& rows, const std::vector<float>& alphas) {
  // The total is exact as a double, so equal weights give the same label as none.
  LabelSelector labels(rows, 0x1p52 * unit_scale(positive_total_weight(rows)));
  const auto total = static_cast<double>(labels.total_fixed_weight());
  std::vector<float> quantiles;
  quantiles.reserve(alphas.size());
  for (const double alpha : alphas) {
    quantiles.push_back(
        labels.above(static_cast<int64_t>(std::max(std::ceil(alpha * total), 1.0)) - 1));
  }
  return quantiles;
}

float positive_share(const ScoredMatrix& rows, const Params& params) {
  return clamp_share(static_cast<float>(mean_label(rows, params.scale_pos_weight)));
}

}  // namespace

std::vector<float> mean_intercept(const ScoredMatrix& rows, const Params& /*params*/) {
  return {static_cast<float>(mean_label(rows))};
}

std::vector<float> probability_intercept(const ScoredMatrix& rows, const Params& params) {
  return {positive_share(rows, params)};
}

std::vector<float> raw_logit_intercept(const ScoredMatrix& rows, const Params& params) {
  return {log_odds(positive_share(rows, params))};
}

std::vector<float> class_intercepts(const ScoredMatrix& rows, const Params& /*params*/) {
  const double weight = positive_total_weight(rows);
  std::vector<double> logs;
  double mean = 0;
  for (int32_t k = 0; k < rows.scored.outputs; ++k) {
    const double share =
        weighted_sum(rows, Term::kIsClass, Link::kIdentity, static_cast<float>(k)) / weight;
    mean += logs.emplace_back(math::log(share + kLeastShare)) / rows.scored.outputs;
  }
  std::vector<float> margins(logs.size());
  std::ranges::transform(logs, margins.begin(),
                         [&](double log) { return static_cast<float>(log - mean); });
  return margins;
}

std::vector<float> squared_log_intercept(const ScoredMatrix& rows, const Params& /*params*/) {
  const double weight = positive_total_weight(rows);
  const double mean = weighted_sum(rows, Term::kLog1pLabel) / weight;
  return {static_cast<float>(std::min<double>(math::expm1(mean), FLT_MAX))};
}

// The step gives a weighted mean of the labels, so it cannot land beyond them.
std::vector<float> pseudo_huber_intercept(const ScoredMatrix& rows, const Params& params) {
  return {newton_step(rows, params, pseudo_huber_gradients)};
}

std::vector<float> absolute_intercept(const ScoredMatrix& rows, const Params& /*params*/) {
  return label_quantiles(rows, {0.5f});
}

std::vector<float> quantile_intercepts(const ScoredMatrix& rows, const Params& params) {
  return label_quantiles(rows, params.quantile_alpha);
}

std::vector<float> expectile_intercepts(const ScoredMatrix& rows, const Params& params) {
  const auto mean = static_cast<float>(mean_label(rows));
  std::vector<float> scores;
  Params one = params;
  for (const float alpha : params.expectile_alpha) {
    one.expectile_alpha = {alpha};
    const float score = newton_step(rows, one, expectile_gradients, mean);
    scores.push_back(scores.empty() ? score : std::max(score, scores.back()));
  }
  return scores;
}

// The margin of the heavier class. That class has no gradients there, so a forest, which has only
// the one round, starts from 0.
std::vector<float> hinge_intercept(const ScoredMatrix& rows, const Params& params) {
  const double share = mean_label(rows);
  return {share == 0.5 || refits_leaves(params, 0) ? 0.0f : share > 0.5 ? 1.0f : -1.0f};
}

std::vector<float> normal_intercepts(const ScoredMatrix& rows, const Params& /*params*/) {
  positive_total_weight(rows);
  const Moments labels = label_moments(rows);
  return {labels.mean, static_cast<float>(math::log(labels.variance + labels.least_variance))};
}

// Only ratios of hazards matter.
std::vector<float> cox_intercept(const ScoredMatrix& rows, const Params& /*params*/) {
  positive_total_weight(rows);
  return {1};
}

// The geometric mean of the known times. Far from them the hessians vanish, and no tree splits.
std::vector<float> aft_intercept(const ScoredMatrix& rows, const Params& /*params*/) {
  positive_total_weight(rows);
  const ScoredMatrix bounds = with_bounds(rows);
  const double weight = weighted_sum(bounds, Term::kHasTime);
  if (weight == 0) return {kDefaultBaseScore};
  const double time = math::exp(weighted_sum(bounds, Term::kLogTime) / weight);
  return {static_cast<float>(std::clamp<double>(time, FLT_MIN, FLT_MAX))};
}

// Only differences between scores matter.
std::vector<float> zero_intercept(const ScoredMatrix& /*rows*/, const Params& /*params*/) {
  return {0};
}

}  // namespace isoboost
