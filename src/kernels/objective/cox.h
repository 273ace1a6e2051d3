// Cox's partial likelihood, with Breslow's treatment of ties. A label is a time, which is negative
// if the row was censored then. A row's risk is exp(margin), and the risk set of a time is the rows
// that last at least as long. sorted_scan.h computes the sums over risk sets.
#pragma once

#include "kernels/objective/scored_rows.h"
#include "math/fixed_point.h"
#include "math/special.h"

namespace isoboost {

// Margins are clamped to this magnitude, since hazards and their squares must be finite as doubles.
constexpr float kLargestLogRisk = 150;

// Whether the row's time was observed rather than censored, and the row counts at all.
HOST_DEVICE bool is_event(const ScoredRows& scored, uint32_t row) {
  return scored.labels[row] > 0 && scored.weight(row) > 0;
}

HOST_DEVICE double log_risk(const ScoredRows& scored, uint32_t row) {
  return math::min(math::max(-kLargestLogRisk, scored.margins[row]), kLargestLogRisk);
}

// The row's weighted derivatives. With S the weighted risk of an event's risk set, `hazard` is the
// sum of weight / S over the events up to the row's time, and `hazard_squared` that of weight /
// S^2.
HOST_DEVICE Gradient cox_gradient(const ScoredRows& scored, uint32_t row, double hazard,
                                  double hazard_squared) {
  const double risk = math::exp(log_risk(scored, row)), expected = risk * hazard;
  // A weight above 1 stands for so many rows, each with its own share of the risk.
  const double weight = scored.weight(row), own = math::min(weight, 1.0) * risk;
  const double h = math::max(expected - own * risk * hazard_squared, 0.0);
  const double g = is_event(scored, row) ? expected - 1 : expected;
  return {static_cast<float>(weight * g), static_cast<float>(weight * h)};
}

// The row's negative log partial likelihood, before its weight. `risk_set` is S at the row's time.
HOST_DEVICE double cox_term(const ScoredRows& scored, uint32_t row, double risk_set) {
  return is_event(scored, row) ? math::log(risk_set) - log_risk(scored, row) : 0;
}

}  // namespace isoboost
