// Position debiasing (Hu et al., "Unbiased LambdaMART", WWW 2019). A row's display position is its
// place among its query's rows in the input.
#pragma once

#include "kernels/objective/lambdamart/query.h"
#include "math/atomic.h"

namespace isoboost {

// Smaller biases count as this, which bounds how far one pair can outweigh the others.
constexpr float kLeastBias = 0x1p-10f;

// Returns 1 / bias, or 0 if the position has had no evidence.
HOST_DEVICE float inverse_bias(float bias) {
  return bias > 0 ? 1 / math::max(bias, kLeastBias) : 0.0f;
}

// Returns the display position of the row at a rank. The result is `bias.positions` or more if that
// position has no bias.
HOST_DEVICE uint32_t display_position(const LambdaMartJob& job, const RankedQuery& query,
                                      uint32_t rank) {
  const uint32_t row = query.row(job, rank);
  if (!job.queries.rows) return row - query.start;
  const uint32_t* rows = job.queries.rows + query.start;
  return math::partition_point(math::min(query.size, job.bias.positions),
                               [&](uint32_t position) { return rows[position] < row; });
}

// Records the pair's cost as evidence, and returns the pair with its positions' biases divided out.
HOST_DEVICE Pair debias(const LambdaMartJob& job, const RankedQuery& query, Pair pair,
                        uint32_t upper_position, uint32_t lower_position) {
  const PositionBias& bias = job.bias;
  if (math::max(upper_position, lower_position) >= bias.positions || pair.weight == 0) return pair;
  const uint32_t click = pair.concordant() ? upper_position : lower_position;
  const uint32_t skip = bias.positions + (pair.concordant() ? lower_position : upper_position);
  const float per_click = inverse_bias(bias.values[click]);
  const float per_skip = inverse_bias(bias.values[skip]);

  // In the metric's units a cost is below 2^kGapBits, whether or not it is divided by the gap.
  const double most_terms = static_cast<double>(job.all_queries) * bias.positions *
                            (job.settings.drawn ? job.settings.pairs : 1);
  const float unit = math::pow2f(term_bits(most_terms) - kGapBits - *bias.headroom);
  const float cost = pair_cost(pair) * query.step_value(job) * unit;
  int64_t* costs = bias.costs + size_t{2} * bias.positions * (query.number % bias.copies);
  atomic_add(costs + click, to_steps(cost * per_skip));
  atomic_add(costs + skip, to_steps(cost * per_click));

  if (per_click > 0 && per_skip > 0) pair.weight *= per_click * per_skip;
  return pair;
}

// Writes `bias.headroom`: an exponent of 2 that bounds the factor by which debias can enlarge a
// pair's weight.
HOST_DEVICE void find_headroom(const PositionBias& bias) {
  float per_click = 1, per_skip = 1;
  for (uint32_t position = 0; position < bias.positions; ++position) {
    per_click = math::max(per_click, inverse_bias(bias.values[position]));
    per_skip = math::max(per_skip, inverse_bias(bias.values[bias.positions + position]));
  }
  *bias.headroom = math::exponent_above(per_click * per_skip);
}

// Sets one entry of `bias.values` to (its cost / the first position's cost)^(1 / (1 + norm)). The
// entry is left alone if the first position had no cost.
HOST_DEVICE void update_bias(const PositionBias& bias, uint32_t entry, float norm) {
  const uint32_t first_entry = entry < bias.positions ? 0 : bias.positions;
  int64_t cost = 0, first_cost = 0;
  for (uint32_t copy = 0; copy < bias.copies; ++copy) {
    const int64_t* costs = bias.costs + size_t{2} * bias.positions * copy;
    cost += costs[entry];
    first_cost += costs[first_entry];
  }
  if (first_cost == 0) return;
  const float ratio = static_cast<float>(cost) / static_cast<float>(first_cost);
  bias.values[entry] = cost == 0 ? 0.0f : math::exp(math::log(ratio) / (1 + norm));
}

}  // namespace isoboost
