// The derivatives of the row-wise losses other than the three of losses.h.
#pragma once

#include "math/survival_time.h"

namespace isoboost {

enum class Regression : uint8_t {
  kSquaredLog,
  kPseudoHuber,
  kAbsolute,
  kQuantile,
  kExpectile,
  kHinge,
  kPoisson,
  kGamma,
  kTweedie,
  kSurvivalTime,
};

struct RegressionLoss {
  Regression kind;
  float parameter = 0;  // the quantile, Poisson's max_delta_step or Tweedie's power
  float scale = 1;      // of the residuals or of the noise
  float positive_weight = 1;
  Noise noise = Noise::kNormal;
  const float* alphas = nullptr;  // an expectile for each output; no other loss has several
};

// The two floors are XGBoost's.
HOST_DEVICE Gradient squared_log_gradient(float margin, float label) {
  const float prediction = math::max(margin, -1 + 1e-6f);
  const float error = math::log1p(prediction) - math::log1p(label), base = 1 + prediction;
  return {error / base, math::max((1 - error) / (base * base), 1e-6f)};
}

// scale / hypot(scale, residual), without a square that overflows.
HOST_DEVICE float damping(float residual, float scale) {
  const float z = residual == 0 ? 0 : math::abs(residual) / scale;
  return 1 / (z < 0x1p30f ? ::sqrtf(1 + z * z) : z);
}

HOST_DEVICE Gradient pseudo_huber_gradient(float residual, float slope) {
  const float factor = damping(residual, slope);
  return {residual * factor, factor * factor * factor};
}

HOST_DEVICE Gradient absolute_gradient(float residual, float scale) {
  const float factor = damping(residual, scale);
  return {residual * factor, factor};
}

// The pinball loss with its corner rounded over a small share of the residuals' scale.
HOST_DEVICE Gradient quantile_gradient(float residual, float alpha, float scale) {
  constexpr float kWidth = 0.04f, kLeastRatio = 3e-4f;
  const float z = residual == 0 ? 0 : residual / (kWidth * scale);
  const float tanh = math::tanh(z);
  return {scale / 2 * (tanh + (1 - 2 * alpha)),
          0.5f / kWidth * math::max(z == 0 ? 1 : tanh / z, kLeastRatio)};
}

HOST_DEVICE Gradient hinge_gradient(float margin, float label) {
  const float sign = 2 * label - 1;
  const bool inside = margin * sign < 1;
  return {inside ? -sign : 0, inside ? 1.0f : 0};
}

HOST_DEVICE Gradient poisson_gradient(float margin, float label, float max_delta_step) {
  return {math::exp(margin) - label, math::exp(margin + max_delta_step)};
}

HOST_DEVICE Gradient gamma_gradient(float margin, float label) {
  const float ratio = label / math::exp(margin);
  return {1 - ratio, ratio};
}

HOST_DEVICE Gradient tweedie_gradient(float margin, float label, float power) {
  const float pull = label == 0 ? 0 : label * math::exp((1 - power) * margin);
  const float push = math::exp((2 - power) * margin);
  return {push - pull, (power - 1) * pull + (2 - power) * push};
}

// A margin moves its own expectile and all higher ones, so their derivatives add up. The hessian
// leaves out the link's own curvature, which could make it negative.
HOST_DEVICE void write_expectile_gradients(const ScoredRows& scored, const float* alphas,
                                           int64_t row, Gradient* out) {
  float prediction = 0;
  for (int32_t k = 0; k < scored.outputs; ++k) {
    prediction = next_expectile(prediction, scored.margin(row, k), k);
    const float residual = prediction - scored.labels[row];
    const float side = expectile_side(residual, alphas[k]);
    out[k * scored.rows + row] = {side * residual, side};
  }
  Gradient total = {0, 0};
  for (int32_t k = scored.outputs - 1; k >= 0; --k) {
    Gradient& own = out[k * scored.rows + row];
    total = {total.g + own.g, total.h + own.h};
    const float slope = k == 0 ? 1 : math::sigmoid(scored.margin(row, k));
    own = {slope * total.g, slope * slope * total.h};
  }
}

// Calls use(write), where write(row) sets that row's gradients before its weight. A CPU loops
// inside `use` and so gets a vector loop for each loss; a GPU has one kernel for them all.
template <class Use>
HOST_DEVICE void visit_regression(RegressionLoss loss, ScoredRows scored, Gradient* out, Use use) {
  const auto each = [&](auto derive) {
    use([&](int64_t row) { out[row] = derive(scored.margins[row], scored.labels[row]); });
  };
  switch (loss.kind) {
    case Regression::kSquaredLog:
      return each([](float m, float y) { return squared_log_gradient(m, y); });
    case Regression::kPseudoHuber:
      return each([&](float m, float y) { return pseudo_huber_gradient(m - y, loss.scale); });
    case Regression::kAbsolute:
      return each([&](float m, float y) { return absolute_gradient(m - y, loss.scale); });
    case Regression::kQuantile:
      return each(
          [&](float m, float y) { return quantile_gradient(m - y, loss.parameter, loss.scale); });
    case Regression::kHinge:
      return each([](float m, float y) { return hinge_gradient(m, y); });
    case Regression::kPoisson:
      return each([&](float m, float y) { return poisson_gradient(m, y, loss.parameter); });
    case Regression::kGamma:
      return each([](float m, float y) { return gamma_gradient(m, y); });
    case Regression::kTweedie:
      return each([&](float m, float y) { return tweedie_gradient(m, y, loss.parameter); });
    case Regression::kExpectile:
      return use([&](int64_t row) { write_expectile_gradients(scored, loss.alphas, row, out); });
    case Regression::kSurvivalTime:
      return use([&](int64_t row) {
        out[row] = time_gradient(time_likelihood(loss.noise, loss.scale, scored.margins[row],
                                                 scored.labels[row], scored.upper_bounds[row]),
                                 loss.scale);
      });
  }
}

HOST_DEVICE float row_weight(const RegressionLoss& loss, float weight, float label) {
  return weight * class_weight(label, loss.positive_weight);
}

}  // namespace isoboost
