// The terms that share one GPU kernel. Their `margins` must hold predictions, as they ignore the
// link; only the survival terms take true margins.
#pragma once

#include "kernels/metric/terms.h"
#include "kernels/objective/aft.h"
#include "kernels/objective/gradients.h"
#include "math/special.h"

namespace isoboost {

// Returns (log1p(prediction) - log1p(label))^2. A sum of trees can fall to -1 on a rare row, which
// must not make the whole metric NaN.
HOST_DEVICE double squared_log_term(float prediction, float label) {
  const double error =
      math::log1p<double>(prediction <= -1 ? -1 + 1e-6 : prediction) - math::log1p<double>(label);
  return error * error;
}

// Returns slope^2 (sqrt(1 + (residual / slope)^2) - 1), in a form that does not cancel.
HOST_DEVICE double pseudo_huber_term(double residual, double slope) {
  const double z = residual / slope;
  return residual * residual / (::sqrt(1 + z * z) + 1);
}

// XGBoost's floors on predictions, applied only where a logarithm would not be finite without them.
HOST_DEVICE double positive_or(double value, double floor) { return value <= 0 ? floor : value; }

// The negative log likelihood of the label under a Poisson distribution with the predicted mean.
HOST_DEVICE double poisson_term(float prediction, float label) {
  const double mean = positive_or(prediction, 1e-16);
  return math::log_factorial(label) + mean - label * math::log(mean);
}

// Returns 2 (r - 1 - log(r)) for r = label / prediction, with both shifted if either is not
// positive.
HOST_DEVICE double gamma_deviance_term(float prediction, float label) {
  const double shift = math::min(prediction, label) > 0 ? 0 : 1e-6;
  const double ratio = (label + shift) / (prediction + shift);
  return 2 * (ratio - 1 - math::log(ratio));
}

// The negative log likelihood of the label under a gamma distribution of shape 1.
HOST_DEVICE double gamma_term(float prediction, float label) {
  const double mean = positive_or(prediction, 1e-6);
  return label / mean + math::log(mean);
}

// Returns mean^(2 - power) / (2 - power) - label mean^(1 - power) / (1 - power). At a power of 1
// the second part is label log(mean).
HOST_DEVICE double tweedie_term(float prediction, float label, double power) {
  const double mean = positive_or(prediction, 1e-16), log_mean = math::log(mean);
  const double factor = math::exp((1 - power) * log_mean);
  return mean * factor / (2 - power) - label * (power == 1 ? log_mean : factor / (1 - power));
}

// The negative log density of the label under a normal distribution.
HOST_DEVICE double normal_term(double mean, double log_variance, double label) {
  constexpr double kLogTwoPi = 1.8378770664093454836;
  const double z = mean == label ? 0 : (label - mean) * math::exp(-log_variance / 2);
  return (kLogTwoPi + log_variance + z * z) / 2;
}

HOST_DEVICE bool is_time(float bound) { return bound > 0 && bound < math::infinity(); }

// The mean logarithm of the bounds that are neither 0 nor infinite, or 0 if there is none.
HOST_DEVICE double log_time_term(float lower, float upper) {
  const double low = is_time(lower) ? lower : is_time(upper) ? upper : 1.0f;
  return math::log(low * (is_time(upper) ? double{upper} : low)) / 2;
}

// Whether all of a row's predictions are right. Each output has its own column of labels, and a
// fractional label is the chance that the row is positive.
HOST_DEVICE double all_right_term(const ScoredRows& scored, int64_t row, float threshold) {
  double chance = 1;
  for (int32_t k = 0; k < scored.outputs; ++k) {
    const double label = scored.labels[k * scored.rows + row];
    chance *= scored.margin(row, k) > threshold ? label : 1 - label;
  }
  return chance;
}

// Calls use(term), where term(row) returns that row's term before its weight. A CPU loops inside
// `use`, and so gets a vector loop for each term. A GPU thread calls `term` once.
template <class Use>
HOST_DEVICE void visit_rare_term(RowTerms terms, Use use) {
  const ScoredRows& scored = terms.scored;
  const float parameter = terms.parameter;
  const auto each = [&](auto term) {
    use([&](int64_t row) -> double { return term(scored.margins[row], scored.labels[row]); });
  };
  switch (terms.term) {
    case Term::kSquaredLogError:
      return each([](float p, float y) { return squared_log_term(p, y); });
    case Term::kRelativeError:
      return each([](double p, double y) { return p == y ? 0 : math::abs((y - p) / y); });
    case Term::kPseudoHuber:
      return each([&](double p, double y) { return pseudo_huber_term(p - y, parameter); });
    case Term::kPinball:
      return each(
          [&](double p, double y) { return expectile_side(p - y, parameter) * math::abs(p - y); });
    case Term::kExpectile:
      return each(
          [&](double p, double y) { return expectile_side(p - y, parameter) * (p - y) * (p - y); });
    case Term::kPoisson:
      return each([](float p, float y) { return poisson_term(p, y); });
    case Term::kGammaDeviance:
      return each([](float p, float y) { return gamma_deviance_term(p, y); });
    case Term::kGamma:
      return each([](float p, float y) { return gamma_term(p, y); });
    case Term::kTweedie:
      return each([&](float p, float y) { return tweedie_term(p, y, parameter); });
    case Term::kAft:
      return use([&](int64_t row) {
        return math::min(aft_likelihood(terms.distribution, parameter, scored.margins[row],
                                        scored.labels[row], scored.upper_bounds[row])
                             .loss,
                         kLargestAftLoss);
      });
    case Term::kInInterval:
      return use([&](int64_t row) {
        const float time = math::exp(scored.margins[row]);
        return time >= scored.labels[row] && time <= scored.upper_bounds[row] ? 1.0 : 0.0;
      });
    case Term::kIsPositive:
      return use([&](int64_t row) { return scored.labels[row] > 0 ? 1.0 : 0.0; });
    case Term::kInverseLabel:
      return use([&](int64_t row) {
        const double label = scored.labels[row];
        return label == 0 ? 0.0 : 1 / label;
      });
    case Term::kLog1pLabel:
      return use([&](int64_t row) { return math::log1p<double>(scored.labels[row]); });
    case Term::kHighPrediction:
      return each([&](float p, float /*y*/) { return p > parameter ? p : 0.0f; });
    case Term::kHighButTooLow:
      return each([&](float p, float y) { return p > parameter && p < y ? 1.0f : 0.0f; });
    case Term::kSquaredDeviation:
      return use([&](int64_t row) {
        const double deviation = double{scored.labels[row]} - parameter;
        return deviation * deviation;
      });
    case Term::kHasTime:
      return use([&](int64_t row) {
        return is_time(scored.labels[row]) || is_time(scored.upper_bounds[row]) ? 1.0 : 0.0;
      });
    case Term::kLogTime:
      return use(
          [&](int64_t row) { return log_time_term(scored.labels[row], scored.upper_bounds[row]); });
    case Term::kNormal:
      return use([&](int64_t row) {
        return normal_term(scored.margin(row), scored.margin(row, 1), scored.labels[row]);
      });
    case Term::kRootError:
      return each([](float p, float y) { return ::sqrtf(math::abs(p - y)); });
    case Term::kPredictedPositive:
      return each([&](float p, float /*y*/) { return p > parameter ? 1.0f : 0.0f; });
    case Term::kTruePositive:
      return each([&](float p, float y) { return p > parameter ? y : 0.0f; });
    case Term::kAllRight:
      return use([&](int64_t row) { return all_right_term(scored, row, parameter); });
    case Term::kEqual:
      return each([](float p, float y) { return p == y ? 1.0f : 0.0f; });
    case Term::kPredictedClass:
      return each([&](float p, float /*y*/) { return p == parameter ? 1.0f : 0.0f; });
    case Term::kTrueClass:
      return each([&](float p, float y) { return p == parameter && y == parameter ? 1.0f : 0.0f; });
    case Term::kSquaredClassError:
      return each([&](double p, float y) {
        const double error = y == parameter ? 1 - p : p;
        return error * error;
      });
    // Not rare. Without a default, the compiler reports a new term that has no case.
    case Term::kOne:
    case Term::kLabel:
    case Term::kIsClass:
    case Term::kSquaredError:
    case Term::kAbsoluteError:
    case Term::kLogLoss:
    case Term::kError:
    case Term::kClassLogLoss:
    case Term::kClassError:
    case Term::kRare:
      return;
  }
}

}  // namespace isoboost
