// The derivatives of the row-wise losses other than the three of losses.h.
#pragma once

#include "kernels/objective/survival_time.h"

namespace isoboost {

enum class Regression : uint8_t {
  kSquaredLog,
  kSquaredLog1p,
  kPseudoHuber,
  kAbsolute,
  kQuantile,
  kExpectile,
  kHinge,
  kPoisson,
  kGamma,
  kTweedie,
  kSurvivalTime,
  kNormal,
};

struct RegressionLoss {
  Regression kind;
  float parameter = 0;  // the quantile, Tweedie's power or the least standard deviation
  float scale = 1;      // of the labels, of the residuals or of the noise
  float factor = 1;     // on the derivatives of the pseudo-Huber loss or of a log variance
  AftDistribution noise = AftDistribution::kNormal;
  const float* alphas = nullptr;  // an expectile for each output
};

// Of the loss times scale^2. Beyond an error of 1/2 the true curvature would send the prediction
// below -1, so the hessian rises again from there.
HOST_DEVICE Gradient squared_log_gradient(float margin, float label, float scale) {
  const float prediction = math::max(margin, -1 + 1e-6f);
  const float error = math::log1p(prediction) - math::log1p(label);
  const float slope = scale / (1 + prediction);
  return {error * slope * scale, math::max(1 - error, error) * slope * slope};
}

// scale / hypot(scale, residual), without a square that overflows.
HOST_DEVICE float damping(float residual, float scale) {
  const float z = residual == 0 ? 0 : math::abs(residual) / scale;
  return 1 / (z < 0x1p30f ? ::sqrtf(1 + z * z) : z);
}

// The hessian is that of the parabola that touches the loss from above, so no step overshoots.
HOST_DEVICE Gradient pseudo_huber_gradient(float residual, float slope, float factor) {
  const float h = factor * damping(residual, slope);
  return {residual * h, h};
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

// For a gradient of push - pull under a log link, with the variance's power from 1 to 2. Unlike the
// true curvature, this hessian bounds the step however far the prediction is from the label.
HOST_DEVICE Gradient log_link_gradient(float push, float pull, float power) {
  return {push - pull, power / 3 * pull + (3 - power) / 3 * push};
}

HOST_DEVICE Gradient poisson_gradient(float margin, float label) {
  return log_link_gradient(math::exp(margin), label, 1);
}

HOST_DEVICE Gradient gamma_gradient(float margin, float label) {
  return log_link_gradient(1, label / math::exp(margin), 2);
}

HOST_DEVICE Gradient tweedie_gradient(float margin, float label, float power) {
  const float pull = label == 0 ? 0 : label * math::exp((1 - power) * margin);
  return log_link_gradient(math::exp((2 - power) * margin), pull, power);
}

// The margins are a mean and a log variance. The first's derivatives are those of the loss times
// scale^2. The second's are half those of a gamma regression on the squared residual.
HOST_DEVICE void write_normal_gradients(const RegressionLoss& loss, const ScoredRows& scored,
                                        int64_t row, Gradient* out) {
  constexpr float kLargest = 0x1p30f;  // so that squares stay finite
  const float residual = scored.margin(row) - scored.labels[row];
  const float per_deviation = math::exp(math::min(-scored.margin(row, 1) / 2, 88.0f));
  const auto standard_square = [&](float distance) {
    const float z = math::min(math::abs(distance) * per_deviation, kLargest);
    return z * z;
  };
  const float precision = standard_square(loss.scale);
  out[row] = {residual * precision, precision};
  const float ratio = standard_square(residual) + standard_square(loss.parameter);
  out[scored.rows + row] = weighted(log_link_gradient(1, ratio, 2), loss.factor / 2);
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
      return each([&](float m, float y) { return squared_log_gradient(m, y, loss.scale); });
    case Regression::kSquaredLog1p:
      return each([](float m, float y) { return squared_gradient(m, math::log1p(y)); });
    case Regression::kPseudoHuber:
      return each(
          [&](float m, float y) { return pseudo_huber_gradient(m - y, loss.scale, loss.factor); });
    case Regression::kAbsolute:
      return each([&](float m, float y) { return pseudo_huber_gradient(m - y, loss.scale, 1); });
    case Regression::kQuantile:
      return each(
          [&](float m, float y) { return quantile_gradient(m - y, loss.parameter, loss.scale); });
    case Regression::kHinge:
      return each([](float m, float y) { return hinge_gradient(m, y); });
    case Regression::kPoisson:
      return each([](float m, float y) { return poisson_gradient(m, y); });
    case Regression::kGamma:
      return each([](float m, float y) { return gamma_gradient(m, y); });
    case Regression::kTweedie:
      return each([&](float m, float y) { return tweedie_gradient(m, y, loss.parameter); });
    case Regression::kExpectile:
      return use([&](int64_t row) { write_expectile_gradients(scored, loss.alphas, row, out); });
    case Regression::kNormal:
      return use([&](int64_t row) { write_normal_gradients(loss, scored, row, out); });
    case Regression::kSurvivalTime:
      return use([&](int64_t row) {
        out[row] = time_gradient(time_likelihood(loss.noise, loss.scale, scored.margins[row],
                                                 scored.labels[row], scored.upper_bounds[row]),
                                 loss.scale);
      });
  }
}

}  // namespace isoboost
