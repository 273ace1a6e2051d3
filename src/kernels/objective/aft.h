// The accelerated failure time model: log(time) = margin + scale * z, where z follows an
// AftDistribution. A row's time is known to lie between two bounds.
#pragma once

#include "kernels/objective/loss.h"
#include "math/fixed_point.h"
#include "math/special.h"

namespace isoboost {

// A negative log likelihood, with its first and second derivatives with respect to z.
struct Likelihood {
  double loss;
  double slope;
  double curvature;
};

namespace detail {

// Returns e^z, with z clamped so that the square of the result is finite and nonzero.
HOST_DEVICE double bounded_exp(double z) {
  return math::exp(math::min(math::max(z, -300.0), 300.0));
}

// The distribution's tail above z if `side` is 1, or that of its mirror image if `side` is -1.
HOST_DEVICE math::Tail aft_tail(AftDistribution distribution, double side, double z) {
  if (distribution == AftDistribution::kNormal) return math::normal_tail(z);
  if (distribution == AftDistribution::kLogistic) {
    const double e = math::exp(-math::abs(z));
    return {math::max(z, 0.0) + math::log1p(e), (z >= 0 ? 1 : e) / (1 + e),
            e / ((1 + e) * (1 + e))};
  }
  const double w = bounded_exp(side * z);
  if (side > 0) return {w, w, w};
  const double probability = -math::expm1(-w);
  const double hazard = w * math::exp(-w) / probability;
  const double cumulative_hazard = z > 0 ? z - math::log(probability / w) : -math::log(probability);
  return {cumulative_hazard, hazard, hazard * (hazard + w - 1)};
}

// The likelihood of an exact observation, which is the density at z.
HOST_DEVICE Likelihood aft_point(AftDistribution distribution, double z) {
  if (distribution == AftDistribution::kNormal) return {z * z / 2 + math::kLogRootTwoPi, z, 1};
  if (distribution == AftDistribution::kLogistic) {
    const math::Tail tail = aft_tail(AftDistribution::kLogistic, 1, z);
    return {2 * tail.cumulative_hazard - z, 2 * tail.hazard - 1, 2 * tail.curvature};
  }
  const double w = bounded_exp(z);
  return {w - z, w - 1, w};
}

// The likelihood that z lies between `low` and `high`. It is computed from the tail in which the
// interval lies, whose two probabilities do not both round to 1.
HOST_DEVICE Likelihood aft_interval(AftDistribution distribution, double low, double high) {
  constexpr double kNarrow = 0x1p-20;  // below this, the density at the middle is the more exact
  const double side = low + high > 0 ? 1 : -1;
  const double from = side > 0 ? low : -high, to = side > 0 ? high : -low;
  if (from == -math::infinity()) return {0, 0, 0};
  const math::Tail near = aft_tail(distribution, side, from);
  if (to == math::infinity()) return {near.cumulative_hazard, side * near.hazard, near.curvature};
  const math::Tail far = aft_tail(distribution, side, to);
  const double gap = far.cumulative_hazard - near.cumulative_hazard;
  if (to - from < kNarrow || !(gap > 0)) {
    const Likelihood middle = aft_point(distribution, (low + high) / 2);
    return {middle.loss - math::log(to - from), middle.slope, middle.curvature};
  }
  const double odds = 1 / math::expm1(gap);  // of lying beyond the interval rather than in it
  const double rise = far.hazard - near.hazard;
  return {
      near.cumulative_hazard + math::log1p(odds), side * (near.hazard - odds * rise),
      near.curvature - odds * (far.curvature - near.curvature) + odds * (1 + odds) * rise * rise};
}

}  // namespace detail

// The likelihood of a row whose time lies between the bounds, which are equal for an exact time. A
// lower bound of 0 or less is no bound, and an upper bound of 0 counts as the least positive float.
HOST_DEVICE Likelihood aft_likelihood(AftDistribution distribution, double scale, float margin,
                                      float lower, float upper) {
  const double log_upper = math::log(math::max<double>(upper, 0x1p-149));
  const double high = (log_upper - margin) / scale;
  if (lower == upper) {
    const Likelihood point = detail::aft_point(distribution, high);
    return {point.loss + math::log(scale) + log_upper, point.slope, point.curvature};
  }
  const double low = (math::log(math::max<double>(lower, 0)) - margin) / scale;
  return detail::aft_interval(distribution, low, high);
}

// XGBoost's limits on the derivatives and the loss.
constexpr double kLargestAftDerivative = 15;
constexpr double kLargestAftLoss = 27.631021115928547;  // -log(1e-12)

// Turns derivatives with respect to z into clamped ones with respect to the margin.
HOST_DEVICE Gradient aft_gradient(Likelihood likelihood, double scale) {
  const double g = math::max(-likelihood.slope / scale, -kLargestAftDerivative);
  const double h = math::max<double>(likelihood.curvature / (scale * scale), kLeastHessian);
  return {static_cast<float>(math::min(g, kLargestAftDerivative)),
          static_cast<float>(math::min(h, kLargestAftDerivative))};
}

}  // namespace isoboost
