// Running sums over all rows in descending order of a key, for Cox's partial likelihood and the
// approximate median significance. Tied rows always count together, so their order among themselves
// cannot matter.
//
// The sums are exact: a summand is cut into limbs of 32 bits, and each limb is summed as an
// integer. So a sum of small values keeps its precision beside sums of far larger ones.
#pragma once

#include "kernels/metric/ams.h"
#include "kernels/objective/cox.h"
#include "kernels/objective/scored_rows.h"
#include "math/fixed_point.h"

namespace isoboost {

constexpr int kLimbBits = 32;

// What each row adds to a running sum.
enum class Summand : uint8_t {
  kRisk,           // weight e^margin, over the rows that last at least as long
  kHazard,         // for an event, weight / (the sum of kRisk), over the events up to a row's time
  kHazardSquared,  // as kHazard, but divided by the square of that sum
  kSignal,         // the weight of a positive row, over the rows that score at least as high
  kBackground,     // the weight of a negative row, over the same rows
};

// What a pass reads from a SortedScan, and what it writes.
enum class ScanPass : uint8_t {
  kTies,          // writes `first` and `end` from `keys`
  kLimbs,         // writes to `limbs` the limb at `exponent` of each position's summand
  kCollect,       // adds each position's running sum of limbs, times 2^exponent, to `out`
  kCoxTimes,      // writes |label| to `values`, by row
  kCoxGradients,  // writes `gradients`; `sums` holds those of kHazard and kHazardSquared
  kCoxTerms,      // writes cox_term to `values`, by row; sums[0] holds those of kRisk
  kSignificance,  // writes `values`; `sums` holds those of kSignal and kBackground
};

// The arguments of every ScanPass. A position is a place in `order`. Arrays have an entry for each
// position, unless they are said to be by row.
struct SortedScan {
  ScoredRows scored;
  const uint32_t* order;  // the row at each position, by descending key
  uint32_t* first;        // the positions from `first` up to `end` tie with this one
  uint32_t* end;

  const float* keys = nullptr;  // by row
  Summand summand = Summand::kRisk;
  int exponent = 0;           // of the limb's lowest bit
  uint64_t* limbs = nullptr;  // one more than the positions; kCollect needs the sum before each
  double* out = nullptr;
  const double* sums[2] = {};
  float* values = nullptr;
  Gradient* gradients = nullptr;  // by row

  // The summand of the row at a position.
  HOST_DEVICE double term(int64_t position) const {
    const uint32_t row = order[position];
    const double weight = scored.weight(row);
    if (summand == Summand::kRisk) return weight * math::exp(log_risk(scored, row));
    if (summand == Summand::kSignal || summand == Summand::kBackground) {
      return (scored.labels[row] > 0.5f) == (summand == Summand::kSignal) ? weight : 0;
    }
    const double hazard = is_event(scored, row) ? 1 / sums[0][position] : 0;
    return weight * (summand == Summand::kHazard ? hazard : hazard * hazard);
  }
};

// Returns the 32 bits of a non-negative value from 2^exponent upwards.
HOST_DEVICE uint64_t limb_of(double value, int exponent) {
  // From 2^84 on the limb is 0, and the product may be infinite.
  const double upper = ::floor(math::min(value * math::pow2(-exponent), 0x1p84));
  return static_cast<uint64_t>(upper - ::floor(upper * 0x1p-32) * 0x1p32);
}

// Writes the range of positions whose keys equal the key at this position.
HOST_DEVICE void find_ties(const SortedScan& job, uint32_t position) {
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

// Runs a pass for item i, which is a row for kCoxTimes and otherwise a position.
HOST_DEVICE void run_scan_item(ScanPass pass, const SortedScan& job, int64_t i) {
  const int64_t rows = job.scored.rows;
  switch (pass) {
    case ScanPass::kCoxTimes:
      job.values[i] = math::abs(job.scored.labels[i]);
      return;
    case ScanPass::kTies:
      return find_ties(job, static_cast<uint32_t>(i));
    case ScanPass::kLimbs:
      job.limbs[i] = limb_of(job.term(i), job.exponent);
      if (i == 0) job.limbs[rows] = 0;
      return;
    case ScanPass::kCollect: {
      const bool later = job.summand == Summand::kHazard || job.summand == Summand::kHazardSquared;
      const uint64_t sum =
          later ? job.limbs[rows] - job.limbs[job.first[i]] : job.limbs[job.end[i]];
      job.out[i] += static_cast<double>(sum) * math::pow2(job.exponent);
      return;
    }
    case ScanPass::kCoxGradients: {
      const uint32_t row = job.order[i];
      job.gradients[row] = cox_gradient(job.scored, row, job.sums[0][i], job.sums[1][i]);
      return;
    }
    case ScanPass::kCoxTerms: {
      const uint32_t row = job.order[i];
      job.values[row] = static_cast<float>(cox_term(job.scored, row, job.sums[0][i]));
      return;
    }
    case ScanPass::kSignificance:
      // A threshold must leave some row out.
      job.values[i] =
          job.end[i] < rows ? static_cast<float>(significance(job.sums[0][i], job.sums[1][i])) : 0;
      return;
  }
}

}  // namespace isoboost
