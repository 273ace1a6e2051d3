// Losses that are a function of one row: their links and derivatives.
#pragma once

#include "math/elementary.h"
#include "math/fixed_point.h"

namespace isoboost {

// Rows' margins with what they are compared against. Margins are output-major, as gradients are.
struct ScoredRows {
  int64_t rows;
  int32_t outputs;
  const float* margins;
  const float* labels;
  const float* weights;                 // null: all 1
  const float* upper_bounds = nullptr;  // of survival times, whose lower bounds are the labels

  HOST_DEVICE float margin(int64_t row, int32_t output = 0) const {
    return margins[output * rows + row];
  }
  HOST_DEVICE float weight(int64_t row) const { return weights ? weights[row] : 1.0f; }
};

// From margins to predictions.
enum class Link : uint8_t {
  // These act on each margin alone.
  kIdentity,
  kSigmoid,
  kLogit,  // the identity, on margins that metrics take for log odds
  kExp,
  kStep,  // 1 above 0
  // These need all of a row's margins.
  kSoftmax,
  kArgmax,
  kClassLogOdds,  // in the order of kSoftmax's probabilities, but without their rounding to 0 and 1
  kSorted,
  kCumulativeSoftplus,  // see next_expectile
  // This too acts on each margin alone, but is kept out of apply_link and so of metrics' loops.
  kExpm1,
};

enum class Loss : uint8_t { kSquared, kLogistic, kSoftmax };

// Keeps a leaf's weight finite where probabilities saturate and lambda is 0.
constexpr float kLeastHessian = 1e-16f;

// `positive_weight` is scale_pos_weight.
HOST_DEVICE float class_weight(float label, float positive_weight) {
  return label == 1 ? positive_weight : 1.0f;
}

HOST_DEVICE Gradient squared_gradient(float margin, float label) { return {margin - label, 1}; }

// Works from the smaller of the two probabilities, which keeps its precision far from zero.
HOST_DEVICE Gradient logistic_gradient(float margin, float label) {
  const float small = math::sigmoid(-math::abs(margin));
  return {margin >= 0 ? (1 - label) - small : small - label,
          math::max(small * (1 - small), kLeastHessian)};
}

// The first output with the largest margin.
HOST_DEVICE int32_t best_output(const ScoredRows& scored, int64_t row) {
  int32_t best = 0;
  float largest = scored.margin(row);
  for (int32_t k = 1; k < scored.outputs; ++k) {
    const float margin = scored.margin(row, k);
    best = margin > largest ? k : best;
    largest = math::max(largest, margin);
  }
  return best;
}

struct Softmax {
  float largest;
  float total;  // of exp(margin - largest)

  HOST_DEVICE Softmax(const ScoredRows& scored, int64_t row)
      : largest(scored.margin(row, best_output(scored, row))), total(0) {
    for (int32_t k = 0; k < scored.outputs; ++k)
      total += math::exp(scored.margin(row, k) - largest);
  }

  HOST_DEVICE float probability(float margin) const { return math::exp(margin - largest) / total; }
  HOST_DEVICE float log_loss(float margin) const { return math::log(total) + (largest - margin); }
};

// Writes the gradients of all of a row's outputs.
template <Loss kLoss>
HOST_DEVICE void write_gradients(const ScoredRows& scored, int64_t row, float weight,
                                 float positive_weight, Gradient* out) {
  const float label = scored.labels[row];
  weight *= class_weight(label, positive_weight);
  if constexpr (kLoss == Loss::kSquared) {
    out[row] = weighted(squared_gradient(scored.margin(row), label), weight);
  } else if constexpr (kLoss == Loss::kLogistic) {
    out[row] = weighted(logistic_gradient(scored.margin(row), label), weight);
  } else {
    const Softmax softmax(scored, row);
    for (int32_t k = 0; k < scored.outputs; ++k) {
      const float p = softmax.probability(scored.margin(row, k));
      const float g = static_cast<float>(k) == label ? p - 1 : p;
      // The true curvature vanishes for a rare class, whereas this one bounds every step by 1.
      const float h = math::max(math::abs(g), kLeastHessian);
      out[k * scored.rows + row] = weighted({g, h}, weight);
    }
  }
}

template <auto kValue>
struct Constant {
  static constexpr auto value = kValue;
};

// Calls visit(Constant<loss>{}), so that a loop over rows is compiled for each loss.
template <class Visit>
void visit_loss(Loss loss, Visit visit) {
  switch (loss) {  // clang-format off
    case Loss::kSquared: return visit(Constant<Loss::kSquared>{});
    case Loss::kLogistic: return visit(Constant<Loss::kLogistic>{});
    case Loss::kSoftmax: return visit(Constant<Loss::kSoftmax>{});
  }  // clang-format on
}

// For the links that act on each margin alone.
HOST_DEVICE float apply_link(Link link, float margin) {
  if (link == Link::kSigmoid) return math::sigmoid(margin);
  if (link == Link::kExp) return math::exp(margin);
  return link == Link::kStep ? static_cast<float>(margin > 0) : margin;
}

constexpr float kLeastExpectileGap = 1e-6f;  // what XGBoost's model files assume

// The first margin is the lowest expectile, and each later one gives a positive step to the next.
HOST_DEVICE float next_expectile(float previous, float margin, int32_t output) {
  if (output == 0) return margin;
  const float softplus = math::max(margin, 0.0f) + math::log1p(math::exp(-math::abs(margin)));
  return previous + (kLeastExpectileGap + softplus);
}

// The weight of a residual, prediction less label, in the quantile and expectile losses.
template <class Real>
HOST_DEVICE Real expectile_side(Real residual, float alpha) {
  return residual >= 0 ? 1 - Real{alpha} : Real{alpha};
}

HOST_DEVICE void write_class_log_odds(const ScoredRows& scored, int64_t row, float* out) {
  const Softmax softmax(scored, row);
  const int32_t best = best_output(scored, row);
  // The others' total would cancel for the best class, so it is summed from the runner-up.
  float second = -math::infinity(), others = 0;
  for (int32_t k = 0; k < scored.outputs; ++k) {
    if (k != best) second = math::max(second, scored.margin(row, k));
  }
  for (int32_t k = 0; k < scored.outputs; ++k) {
    if (k == best) continue;
    const float lag = scored.margin(row, k) - softmax.largest;
    others += math::exp(scored.margin(row, k) - second);
    out[k] = lag - math::log(softmax.total - math::exp(lag));
  }
  out[best] = (softmax.largest - second) - math::log(others);
}

// By insertion, since quantiles seldom cross.
HOST_DEVICE void write_sorted(const ScoredRows& scored, int64_t row, float* out) {
  for (int32_t k = 0; k < scored.outputs; ++k) {
    const float margin = scored.margin(row, k);
    int32_t place = k;
    for (; place > 0 && out[place - 1] > margin; --place) out[place] = out[place - 1];
    out[place] = margin;
  }
}

HOST_DEVICE int32_t prediction_width(Link link, int32_t outputs) {
  return link == Link::kArgmax ? 1 : outputs;
}

// Writes one row of a row-major array of predictions.
HOST_DEVICE void write_prediction(Link link, const ScoredRows& scored, int64_t row, float* out) {
  out += row * prediction_width(link, scored.outputs);
  if (link == Link::kArgmax) {
    *out = static_cast<float>(best_output(scored, row));
  } else if (link == Link::kSoftmax) {
    const Softmax softmax(scored, row);
    for (int32_t k = 0; k < scored.outputs; ++k)
      out[k] = softmax.probability(scored.margin(row, k));
  } else if (link == Link::kClassLogOdds) {
    write_class_log_odds(scored, row, out);
  } else if (link == Link::kSorted) {
    write_sorted(scored, row, out);
  } else if (link == Link::kCumulativeSoftplus) {
    float expectile = 0;
    for (int32_t k = 0; k < scored.outputs; ++k)
      out[k] = expectile = next_expectile(expectile, scored.margin(row, k), k);
  } else if (link == Link::kExpm1) {
    for (int32_t k = 0; k < scored.outputs; ++k) out[k] = math::expm1(scored.margin(row, k));
  } else {
    for (int32_t k = 0; k < scored.outputs; ++k) out[k] = apply_link(link, scored.margin(row, k));
  }
}

}  // namespace isoboost
