// Passes over all rows in one order, for Cox's partial likelihood and the approximate median
// significance. Tied rows always count together, so their order among themselves cannot matter.
//
// Running sums are exact: a value is cut into limbs of 32 bits, and each limb is summed as an
// integer. So a sum of small values keeps its precision beside sums of far larger ones.
#pragma once

#include "kernels/objective/scored_rows.h"
#include "math/fixed_point.h"
#include "math/special.h"

namespace isoboost {

constexpr int kLimbBits = 32;
// Hazards and their squares must be finite as doubles.
constexpr float kLargestLogRisk = 150;

// What each row adds to a running sum.
enum class Summand : uint8_t {
  kRisk,           // weight e^margin, over the rows that last at least as long
  kHazard,         // for an event, weight / (the sum of kRisk), over the events up to a row's time
  kHazardSquared,  // the same, with the sum squared
  kSignal,         // the weight of a positive row, over the rows that score at least as high
  kBackground,     // and that of a negative one
};

enum class OrderedPass : uint8_t {
  kTimes,         // by row: values = |label|
  kTies,          // first and end, from `keys`
  kCut,           // limbs, from the summand
  kCollect,       // adds to `out` what the limbs sum to
  kGradients,     // Cox's, from the sums of kHazard and kHazardSquared
  kLosses,        // by row: values = Cox's, from the sum of kRisk
  kSignificance,  // values, from the sums of kSignal and kBackground
};

// XGBoost's regularisation of the background is that of the Higgs challenge.
HOST_DEVICE double significance(double signal, double background) {
  background += 10;
  const double half_square = (signal + background) * math::log1p(signal / background) - signal;
  return ::sqrt(2 * math::max(half_square, 0.0));
}

// Arrays have an entry for each position, unless they are by row.
struct OrderedJob {
  ScoredRows scored;
  const uint32_t* order;  // the row at each position, by falling key
  uint32_t* first;        // the positions that tie with this one
  uint32_t* end;

  const float* keys = nullptr;  // by row
  Summand summand = Summand::kRisk;
  int exponent = 0;           // of the limb's lowest bit
  uint64_t* limbs = nullptr;  // one more than the positions; kCollect needs the sum before each
  double* out = nullptr;
  const double* sums[2] = {};
  float* values = nullptr;
  Gradient* gradients = nullptr;  // by row

  HOST_DEVICE bool is_event(uint32_t row) const {
    return scored.labels[row] > 0 && scored.weight(row) > 0;
  }
  HOST_DEVICE double log_risk(uint32_t row) const {
    return math::min(math::max(-kLargestLogRisk, scored.margins[row]), kLargestLogRisk);
  }

  HOST_DEVICE double term(int64_t position) const {
    const uint32_t row = order[position];
    const double weight = scored.weight(row);
    if (summand == Summand::kRisk) return weight * math::exp(log_risk(row));
    if (summand == Summand::kSignal || summand == Summand::kBackground) {
      return (scored.labels[row] > 0.5f) == (summand == Summand::kSignal) ? weight : 0;
    }
    const double hazard = is_event(row) ? 1 / sums[0][position] : 0;
    return weight * (summand == Summand::kHazard ? hazard : hazard * hazard);
  }
};

HOST_DEVICE uint64_t limb_of(double value, int exponent) {
  // From 2^84 on the limb is 0, and the product may be infinite.
  const double upper = ::floor(math::min(value * math::pow2(-exponent), 0x1p84));
  return static_cast<uint64_t>(upper - ::floor(upper * 0x1p-32) * 0x1p32);
}

HOST_DEVICE void find_ties(const OrderedJob& job, uint32_t position) {
  const auto key_at = [&](uint32_t at) { return math::ordered_key(job.keys[job.order[at]]); };
  const uint32_t key = key_at(position), next = position + 1;
  const uint32_t later = static_cast<uint32_t>(job.scored.rows) - next;
  // Most rows tie with none, and need no search.
  job.first[position] =
      position > 0 && key_at(position - 1) == key
          ? math::partition_point(position, [&](uint32_t at) { return key_at(at) > key; })
          : position;
  job.end[position] =
      later > 0 && key_at(next) == key
          ? next + math::partition_point(later, [&](uint32_t i) { return key_at(next + i) == key; })
          : next;
}

HOST_DEVICE void run_ordered_item(OrderedPass pass, const OrderedJob& job, int64_t i) {
  const int64_t rows = job.scored.rows;
  switch (pass) {
    case OrderedPass::kTimes:
      job.values[i] = math::abs(job.scored.labels[i]);
      return;
    case OrderedPass::kTies:
      return find_ties(job, static_cast<uint32_t>(i));
    case OrderedPass::kCut:
      job.limbs[i] = limb_of(job.term(i), job.exponent);
      if (i == 0) job.limbs[rows] = 0;
      return;
    case OrderedPass::kCollect: {
      const bool later = job.summand == Summand::kHazard || job.summand == Summand::kHazardSquared;
      const uint64_t sum =
          later ? job.limbs[rows] - job.limbs[job.first[i]] : job.limbs[job.end[i]];
      job.out[i] += static_cast<double>(sum) * math::pow2(job.exponent);
      return;
    }
    case OrderedPass::kGradients: {
      const uint32_t row = job.order[i];
      const double risk = math::exp(job.log_risk(row)), expected = risk * job.sums[0][i];
      // A weight above 1 stands for so many rows, each with its own share of the risk.
      const double weight = job.scored.weight(row), own = math::min(weight, 1.0) * risk;
      const double h = math::max(expected - own * risk * job.sums[1][i], 0.0);
      const double g = job.is_event(row) ? expected - 1 : expected;
      job.gradients[row] = {static_cast<float>(weight * g), static_cast<float>(weight * h)};
      return;
    }
    case OrderedPass::kLosses: {
      const uint32_t row = job.order[i];
      const double loss = job.is_event(row) ? math::log(job.sums[0][i]) - job.log_risk(row) : 0;
      job.values[row] = static_cast<float>(loss);
      return;
    }
    case OrderedPass::kSignificance:
      // A threshold must leave some row out.
      job.values[i] =
          job.end[i] < rows ? static_cast<float>(significance(job.sums[0][i], job.sums[1][i])) : 0;
      return;
  }
}

}  // namespace isoboost
