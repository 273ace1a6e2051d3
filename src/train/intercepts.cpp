#include "train/intercepts.h"

#include <algorithm>

#include "base/error.h"
#include "math/selection.h"
#include "train/gradients.h"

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
float newton_step(ScoredMatrix rows, const Params& params, Derive* derive, float start = 0) {
  positive_total_weight(rows);
  const int64_t size = rows.scored.rows;
  const Scratch::Frame frame(rows.scratch);
  auto* values = rows.scratch.take<float>(size);
  auto* gradients = rows.scratch.take<Gradient>(size);
  rows.backend.fill(values, size, start);
  rows.scored.margins = values;
  rows.scored.outputs = 1;
  std::optional<LambdaPlan> plan;
  Buffer<float> biases;
  RowOrder by_time;
  derive(rows, params, {0, {}, plan, biases, by_time}, gradients);
  const auto total = [&](int half) {
    if (size > 0) {
      rows.backend.to_float({reinterpret_cast<const float*>(gradients) + half, ISO_FLOAT32,
                             rows.backend.device(), size, 1, sizeof(Gradient)},
                            math::nan(), {values, 1, 1});
    }
    return plain_sum(rows, values);
  };
  const double g = total(0), h = total(1);
  return h > 0 ? static_cast<float>(start - g / h) : start;
}

// Radix selection among the labels of all shards, by weight.
class LabelSelector {
 public:
  LabelSelector(const ScoredMatrix& rows, double scale) : rows_(rows), scale_(scale) {}

  int64_t total_mass() {
    int64_t total = 0;
    for (const int64_t mass : masses(0, 32 - kDigitBits)) total += mass;
    return total;
  }

  // The least label that, with all below it, has more than this mass, which is below the total.
  float above(int64_t mass) {
    uint32_t key = 0;
    for (int shift = 32 - kDigitBits; shift >= 0; shift -= kDigitBits) {
      const std::vector<int64_t>& of_digit = masses(key, shift);
      uint32_t digit = 0;
      while (mass >= of_digit[digit]) mass -= of_digit[digit++];
      key |= digit << shift;
    }
    return math::from_ordered_key(key);
  }

 private:
  // Nearby quantiles share their first digits.
  const std::vector<int64_t>& masses(uint32_t prefix, int shift) {
    std::vector<int64_t>& known = known_[{prefix, shift}];
    if (known.empty()) {
      known = rows_.backend.count_digits({rows_.scored, scale_, prefix, shift});
      rows_.shards.sum(known);
    }
    return known;
  }

  const ScoredMatrix& rows_;
  double scale_;
  std::map<std::pair<uint32_t, int>, std::vector<int64_t>> known_;
};

// Without weights, interpolated at the place alpha (n + 1); with them, one of the labels.
std::vector<float> label_quantiles(const ScoredMatrix& rows, const std::vector<float>& alphas) {
  const double weight = positive_total_weight(rows);
  const bool weighted = rows.shards.max(rows.scored.weights != nullptr) != 0;
  LabelSelector labels(rows, weighted ? 0x1p61 * unit_scale(weight) : 1);
  const int64_t total = labels.total_mass();
  std::vector<float> quantiles;
  for (const double alpha : alphas) {
    if (weighted) {
      // Rounded as alpha was, so that 0.7 of ten equal weights is seven of them.
      const auto mass =
          static_cast<int64_t>(static_cast<float>(alpha * static_cast<double>(total)));
      quantiles.push_back(labels.above(std::min(mass, total - 1)));
      continue;
    }
    const double place = std::clamp(alpha * (weight + 1) - 1, 0.0, weight - 1);
    const auto rank = static_cast<int64_t>(place);
    const double low = labels.above(rank), high = labels.above(std::min(rank + 1, total - 1));
    const double between = low + (place - static_cast<double>(rank)) * (high - low);
    quantiles.push_back(static_cast<float>(between));
  }
  return quantiles;
}

// With reweighted classes XGBoost takes a Newton step from a margin of 0, which has a closed form.
float reweighted_logit(const ScoredMatrix& rows, const Params& params) {
  return static_cast<float>(4 * mean_label(rows, params.scale_pos_weight) - 2);
}

}  // namespace

std::vector<float> mean_intercept(const ScoredMatrix& rows, const Params& params) {
  return {static_cast<float>(mean_label(rows, params.scale_pos_weight))};
}

std::vector<float> probability_intercept(const ScoredMatrix& rows, const Params& params) {
  if (params.scale_pos_weight != 1) return {math::sigmoid(reweighted_logit(rows, params))};
  return {clamp_share(static_cast<float>(mean_label(rows)))};
}

// XGBoost takes the mean for a margin, although it is a probability.
std::vector<float> raw_logit_intercept(const ScoredMatrix& rows, const Params& params) {
  if (params.scale_pos_weight != 1) return {reweighted_logit(rows, params)};
  return mean_intercept(rows, params);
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

std::vector<float> squared_log_intercept(const ScoredMatrix& rows, const Params& params) {
  return {newton_step(rows, params, squared_log_gradients)};
}

// Far from the labels the hessians vanish, and the step lands so far beyond them that no tree could
// bring it back.
std::vector<float> pseudo_huber_intercept(const ScoredMatrix& rows, const Params& params) {
  const float step = newton_step(rows, params, pseudo_huber_gradients);
  const double largest =
      rows.backend.largest_term(plain_terms(rows.scored.labels, rows.scored.rows));
  if (step != 0 && magnitude_bits(step) <= rows.shards.max(magnitude_bits(largest))) return {step};
  return label_quantiles(rows, {0.5f});
}

std::vector<float> absolute_intercept(const ScoredMatrix& rows, const Params& params) {
  return {newton_step(rows, params, absolute_gradients, static_cast<float>(mean_label(rows)))};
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

std::vector<float> hinge_intercept(const ScoredMatrix& rows, const Params& params) {
  return {apply_link(Link::kStep, newton_step(rows, params, hinge_gradients))};
}

std::vector<float> count_intercept(const ScoredMatrix& rows, const Params& /*params*/) {
  return {static_cast<float>(mean_label(rows))};
}

std::vector<float> gamma_intercept(const ScoredMatrix& rows, const Params& params) {
  if (params.scale_pos_weight == 1) return count_intercept(rows, params);
  return {math::exp(newton_step(rows, params, gamma_gradients))};
}

// Only ratios of hazards matter, and without weights the gradients sum to 0.
std::vector<float> hazard_intercept(const ScoredMatrix& rows, const Params& params) {
  if (rows.shards.max(rows.scored.weights != nullptr) == 0) return {1};
  return {math::exp(newton_step(rows, params, hazard_gradients))};
}

// Only differences between scores matter.
std::vector<float> zero_intercept(const ScoredMatrix& /*rows*/, const Params& /*params*/) {
  return {0};
}

std::vector<float> default_intercept(const ScoredMatrix& rows, const Params& /*params*/) {
  positive_total_weight(rows);
  return {kDefaultBaseScore};
}

}  // namespace isoboost
