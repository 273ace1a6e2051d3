#include "linear/coordinate_descent.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/interrupt.h"
#include "collective/totals.h"
#include "objective/objective.h"

namespace isoboost {
namespace {

// The descent of one output's weights.
struct OutputDescent {
  const ScoredMatrix& rows;
  const LinearRound& round;
  int32_t features;
  int32_t number;  // of the round
  float* weights;  // with the model's outputs between one and the next
  Gradient* gradients;

  float& weight(int32_t feature) const { return weights[int64_t{feature} * rows.scored.outputs]; }
  int direction(int32_t feature) const {
    return feature < std::ssize(round.directions) ? round.directions[feature] : 0;
  }

  void require_finite(double value) const {
    if (std::isfinite(value)) return;
    throw InvalidArgument("round ", number,
                          " of the linear model has numbers that are not finite. ",
                          "Remove infinite features, or scale down the features, label, weight or "
                          "eta. The model keeps the earlier rounds");
  }

  // The sums over all shards. Each term is accurate to 2^-62 of the largest, in any units.
  Derivatives derivatives(int32_t feature) const {
    check_interrupt();
    const Coordinate coordinate = round.columns.coordinate(feature, gradients);
    const LargestTerms own = rows.backend.find_largest_terms(coordinate, rows.scratch);
    const auto scale_for = [&](uint64_t bits) {
      const auto largest = math::bit_cast<double>(rows.shards.all_reduce_max(bits));
      require_finite(largest);
      return unit_scale(largest);
    };
    const Derivatives scale = {scale_for(own.g), scale_for(own.h)};
    TermSums sums = rows.backend.sum_coordinate(coordinate, scale, rows.scratch);
    rows.shards.all_reduce(as_integers(&sums, 1));
    return {sums.g.value() / scale.g, sums.h.value() / scale.h};
  }

  // The weight w' that minimises G (w' - w) + H (w' - w)^2 / 2 + lambda w'^2 / 2 + alpha |w'|, less
  // the present weight w. The bias has no penalty.
  double newton_step(int32_t feature) const {
    const auto [g, h] = derivatives(feature);
    if (h <= 0) return 0;
    if (feature == features) return -g / h;
    const double lambda = round.params.lambda * round.total_weight;
    const double alpha = round.params.alpha * round.total_weight;
    const double pull = h * weight(feature) - g;
    const double size = direction(feature) * pull < 0 ? 0 : std::max(std::abs(pull) - alpha, 0.0);
    return std::copysign(size, pull) / (h + lambda) - weight(feature);
  }

  void take_step(int32_t feature, double step) const {
    float& own = weight(feature);
    auto next = static_cast<float>(own + round.params.eta * step);
    if (static_cast<float>(direction(feature)) * next < 0) next = 0;  // an eta above 1 overshoots
    require_finite(next);
    if (next == own) return;
    rows.backend.move_gradients(round.columns.coordinate(feature, gradients), next - own);
    own = next;
  }

  void update(int32_t feature) const { take_step(feature, newton_step(feature)); }

  std::vector<double> all_steps() const {
    std::vector<double> steps(features);
    for (int32_t feature = 0; feature < features; ++feature) steps[feature] = newton_step(feature);
    return steps;
  }

  int32_t top_count() const {
    return round.params.top_k > 0 ? std::min(round.params.top_k, features) : features;
  }

  // The features to update, under any selector but the greedy one.
  std::vector<int32_t> order() const {
    std::vector<int32_t> chosen(features);
    std::iota(chosen.begin(), chosen.end(), 0);
    const RandomSource source = random_source(round.params.seed, number, Purpose::kCoordinates);
    const FeatureSelector selector = round.params.feature_selector;
    if (selector == FeatureSelector::kRandom) {
      for (int32_t& feature : chosen) {
        feature = static_cast<int32_t>(source.draw(feature).below(features));
      }
    } else if (selector == FeatureSelector::kShuffle) {
      for (int32_t i = 1; i < features; ++i)
        std::swap(chosen[i], chosen[source.draw(i).below(i + 1)]);
    } else if (selector == FeatureSelector::kThrifty) {
      const std::vector<double> steps = all_steps();
      std::ranges::stable_sort(chosen, std::greater(),
                               [&](int32_t i) { return std::abs(steps[i]); });
      chosen.resize(top_count());
    }
    return chosen;
  }

  void run() const {
    update(features);
    if (round.params.feature_selector != FeatureSelector::kGreedy) {
      for (const int32_t feature : order()) update(feature);
      return;
    }
    for (int32_t i = 0; i < top_count(); ++i) {
      const std::vector<double> steps = all_steps();
      const auto longest =
          std::ranges::max_element(steps, {}, [](double x) { return std::abs(x); });
      take_step(static_cast<int32_t>(longest - steps.begin()), *longest);
    }
  }
};

// The biases take over the differences between the outputs' intercepts, unless the rows have an
// offset in place of those.
std::vector<float> first_weights(const ScoredMatrix& rows, const Model& model) {
  std::vector<float> weights(int64_t{model.features} * model.outputs());
  const bool has_offset =
      rows.shards.all_reduce_max(rows.matrix.field_size(Field::kBaseMargin) > 0);
  const std::vector<float> starts =
      base_margins(find_objective(model.objective.name), model.base_score);
  for (const float start : starts) weights.push_back(has_offset ? 0 : start - starts[0]);
  return weights;
}

}  // namespace

LinearModel descend(const ScoredMatrix& rows, const LinearRound& round, const Model& model,
                    Gradient* gradients) {
  LinearModel next = {model.linear->weights, model.rounds() + 1};
  if (next.weights.empty()) next.weights = first_weights(rows, model);
  const std::vector<float> before = next.weights;
  for (int32_t k = 0; k < model.outputs(); ++k) {
    OutputDescent{rows,
                  round,
                  model.features,
                  model.rounds(),
                  &next.weights[k],
                  gradients + k * rows.scored.rows}
        .run();
  }
  // A round within the tolerance is undone, so that a resumed fit needs no memory of having
  // stopped.
  const auto is_close = [&](float a, float b) { return std::abs(a - b) <= round.params.tolerance; };
  if (std::ranges::equal(before, next.weights, is_close)) next.weights = before;
  return next;
}

}  // namespace isoboost
