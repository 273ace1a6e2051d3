#include "objective/gradients.h"

#include <cfloat>

#include "base/error.h"
#include "kernels/objective/gradients.h"
#include "objective/cox.h"
#include "objective/loss_params.h"

namespace isoboost {
namespace {

// The factor on a loss that keeps a typical hessian at the least.
double factor_for(double typical_hessian) {
  return std::max(1.0, kLeastTypicalHessian / typical_hessian);
}

void derive(const ScoredMatrix& rows, const LossSpec& loss, Gradient* out) {
  rows.backend.compute_gradients(loss, rows.scored, out);
}

// The width over which the absolute and quantile losses are smoothed: a typical residual, which a
// few huge ones move little.
float residual_scale(const ScoredMatrix& rows) {
  const double root = weighted_mean(rows, Term::kRootError);
  return static_cast<float>(root * root);
}

// Hessians fall with the square of the prediction, so rows far above the rest stall on their way
// up. While most high rows are predicted too low, the factor is theirs. To keep it always would
// leave the low rows without regularisation.
double squared_log_factor(const ScoredMatrix& rows) {
  const double typical = math::exp(weighted_mean(rows, Term::kLog1pLabel));
  const double usual = factor_for(1 / (typical * typical));
  const auto sum_over_high = [&](Term term) {
    return weighted_sum(rows, term, Link::kIdentity, static_cast<float>(1.25 * typical - 1));
  };
  const double high = sum_over_high(Term::kPredictedPositive);
  if (high == 0 || sum_over_high(Term::kHighButTooLow) <= 0.75 * high) return usual;
  const double level = 1 + sum_over_high(Term::kHighPrediction) / high;
  return usual < kLeastTypicalHessian * level * level ? level * level / 4 : usual;
}

// The hessians of the gaps between expectiles fall with the labels' variance.
float gap_factor(const ScoredMatrix& rows) {
  if (rows.scored.outputs == 1) return 1;
  const double variance = label_moments(rows).variance, deviation = std::sqrt(variance);
  if (variance == 0 || variance >= kLeastTypicalHessian) return 1;
  if (deviation >= 10 * kLeastExpectileGap) return static_cast<float>(1 / variance);
  throw InvalidArgument("label has a standard deviation of ", deviation,
                        ", but a model's expectiles lie at least ", kLeastExpectileGap,
                        " apart. Scale up label, or train a model for each expectile_alpha");
}

ArrayView as_rows(ArrayView values, std::string_view name, const ScoredRows& scored) {
  if (values.columns == 1 && scored.outputs > 1 && values.rows == scored.rows * scored.outputs) {
    values.column_stride = values.row_stride;
    values.row_stride *= scored.outputs;
    values.rows = scored.rows;
    values.columns = scored.outputs;
  }
  if (values.rows != scored.rows || values.columns != scored.outputs) {
    throw InvalidArgument(name, " has shape (", values.rows, ", ", values.columns,
                          "), but it must have shape (", scored.rows, ", ", scored.outputs,
                          "): the rows of dtrain by the model's outputs, which num_class, "
                          "num_target or the columns of label set");
  }
  return values;
}

void copy_values(Backend& backend, const ArrayView& values, int threads, FloatSink out) {
  if (values.device == backend.device()) {
    backend.follow_stream(values.stream);
    backend.to_float(values, math::nan(), out);
    return;
  }
  const Buffer<float> here = copy_to(backend, copy_array(values, threads));
  backend.to_float(
      dense_array(here.data(), ISO_FLOAT32, values.rows, values.columns, backend.device()),
      math::nan(), out);
}

}  // namespace

void squared_gradients(const ScoredMatrix& rows, const Params& /*params*/,
                       const RoundState& /*state*/, Gradient* out) {
  derive(rows, {Loss::kSquared}, out);
}

void logistic_gradients(const ScoredMatrix& rows, const Params& params, const RoundState& /*state*/,
                        Gradient* out) {
  derive(rows, {.kind = Loss::kLogistic, .positive_weight = params.scale_pos_weight}, out);
}

void softmax_gradients(const ScoredMatrix& rows, const Params& /*params*/,
                       const RoundState& /*state*/, Gradient* out) {
  derive(rows, {Loss::kSoftmax}, out);
}

void squared_log_gradients(const ScoredMatrix& rows, const Params& /*params*/,
                           const RoundState& /*state*/, Gradient* out) {
  const double factor = squared_log_factor(rows);
  derive(rows, {.kind = Loss::kSquaredLog, .scale = static_cast<float>(std::sqrt(factor))}, out);
}

void squared_log1p_gradients(const ScoredMatrix& rows, const Params& /*params*/,
                             const RoundState& /*state*/, Gradient* out) {
  derive(rows, {Loss::kSquaredLog1p}, out);
}

void pseudo_huber_gradients(const ScoredMatrix& rows, const Params& params,
                            const RoundState& /*state*/, Gradient* out) {
  const float slope = huber_slope(params);
  const auto factor = static_cast<float>(factor_for(damping(residual_scale(rows), slope)));
  derive(rows, {.kind = Loss::kPseudoHuber, .scale = slope, .factor = factor}, out);
}

void absolute_gradients(const ScoredMatrix& rows, const Params& /*params*/,
                        const RoundState& /*state*/, Gradient* out) {
  derive(rows, {.kind = Loss::kAbsolute, .scale = residual_scale(rows)}, out);
}

void quantile_gradients(const ScoredMatrix& rows, const Params& params, const RoundState& /*state*/,
                        Gradient* out) {
  for (int32_t k = 0; k < rows.scored.outputs; ++k) {
    const ScoredMatrix column = rows.column(k);
    derive(column, {Loss::kQuantile, params.quantile_alpha[k], residual_scale(column)},
           out + k * rows.scored.rows);
  }
}

void expectile_gradients(const ScoredMatrix& rows, const Params& params,
                         const RoundState& /*state*/, Gradient* out) {
  const Buffer<float> alphas = upload(rows.backend, params.expectile_alpha);
  derive(rows, {.kind = Loss::kExpectile, .factor = gap_factor(rows), .alphas = alphas.data()},
         out);
}

void hinge_gradients(const ScoredMatrix& rows, const Params& /*params*/,
                     const RoundState& /*state*/, Gradient* out) {
  derive(rows, {Loss::kHinge}, out);
}

void poisson_gradients(const ScoredMatrix& rows, const Params& /*params*/,
                       const RoundState& /*state*/, Gradient* out) {
  derive(rows, {Loss::kPoisson}, out);
}

void gamma_gradients(const ScoredMatrix& rows, const Params& /*params*/,
                     const RoundState& /*state*/, Gradient* out) {
  derive(rows, {Loss::kGamma}, out);
}

void tweedie_gradients(const ScoredMatrix& rows, const Params& params, const RoundState& /*state*/,
                       Gradient* out) {
  derive(rows, {Loss::kTweedie, tweedie_power(params)}, out);
}

Moments label_moments(const ScoredMatrix& rows) {
  const auto mean = static_cast<float>(weighted_mean(rows, Term::kLabel));
  const double variance = weighted_mean(rows, Term::kSquaredDeviation, mean);
  return {mean, variance, FLT_EPSILON * (variance > 0 ? std::min(variance, 1.0) : 1)};
}

void normal_gradients(const ScoredMatrix& rows, const Params& params, const RoundState& /*state*/,
                      Gradient* out) {
  const Moments labels = label_moments(rows);
  const double factor = factor_for(1 / (labels.variance + labels.least_variance));
  // In a shared tree the two gains add, so both outputs need the same factor.
  const double shared = has_vector_leaves(params) ? std::min(factor, 0x1p100) : 1;
  derive(rows,
         {.kind = Loss::kNormal,
          .parameter = static_cast<float>(std::sqrt(labels.least_variance)),
          .scale = static_cast<float>(std::sqrt(factor)),
          .factor = static_cast<float>(shared)},
         out);
}

void cox_gradients(const ScoredMatrix& rows, const Params& /*params*/, const RoundState& state,
                   Gradient* out) {
  cox_gradients(rows, state.by_time, out);
}

void aft_gradients(const ScoredMatrix& rows, const Params& params, const RoundState& /*state*/,
                   Gradient* out) {
  derive(with_bounds(rows),
         {.kind = Loss::kAft,
          .scale = aft_scale(params),
          .distribution = params.aft_loss_distribution},
         out);
}

void odds_counts(const ScoredMatrix& rows, const Params& params, const RoundState& /*state*/,
                 Gradient* out) {
  derive(rows, {.kind = Loss::kLogisticCounts, .positive_weight = params.scale_pos_weight}, out);
}

void softmax_counts(const ScoredMatrix& rows, const Params& /*params*/, const RoundState& /*state*/,
                    Gradient* out) {
  derive(rows, {Loss::kSoftmaxCounts}, out);
}

void poisson_counts(const ScoredMatrix& rows, const Params& /*params*/, const RoundState& /*state*/,
                    Gradient* out) {
  derive(rows, {Loss::kLogLinkCounts, 1}, out);
}

void gamma_counts(const ScoredMatrix& rows, const Params& /*params*/, const RoundState& /*state*/,
                  Gradient* out) {
  derive(rows, {Loss::kLogLinkCounts, 2}, out);
}

void tweedie_counts(const ScoredMatrix& rows, const Params& params, const RoundState& /*state*/,
                    Gradient* out) {
  derive(rows, {Loss::kLogLinkCounts, tweedie_power(params)}, out);
}

const float* gradient_part(const ScoredMatrix& rows, const Gradient* gradients,
                           float Gradient::*part) {
  const int64_t size = rows.scored.rows;
  auto* values = rows.scratch.take<float>(size);
  if (size == 0) return values;
  const float* first = reinterpret_cast<const float*>(gradients) + (part == &Gradient::h ? 1 : 0);
  rows.backend.to_float({first, ISO_FLOAT32, rows.backend.device(), size, 1, sizeof(Gradient)},
                        math::nan(), {values, 1, 1});
  return values;
}

GivenGradients shaped(const GivenGradients& given, const ScoredRows& scored) {
  return {as_rows(given.grad, "grad", scored), as_rows(given.hess, "hess", scored)};
}

void read_gradients(const GivenGradients& given, const ScoredMatrix& rows, int threads,
                    Gradient* out) {
  const ScoredRows& scored = rows.scored;
  const auto [grad, hess] = shaped(given, scored);
  if (scored.rows == 0) return;
  auto* values = reinterpret_cast<float*>(out);
  copy_values(rows.backend, grad, threads, {values, 2, 2 * scored.rows});
  copy_values(rows.backend, hess, threads, {values + 1, 2, 2 * scored.rows});
  const int64_t size = 2 * scored.rows * scored.outputs;
  const int64_t at = rows.backend.find_invalid(values, size, {});
  if (at == size) return;
  throw InvalidArgument(
      at % 2 == 0 ? "grad[" : "hess[", rows.row_numbers().read(rows.backend, at / 2 % scored.rows),
      scored.outputs > 1 ? concat(", ", at / 2 / scored.rows) : "", "] is ",
      download(rows.backend, values + at, 1)[0], ", but it must be finite as a float32");
}

}  // namespace isoboost
