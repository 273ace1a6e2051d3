// Sums nodes' gradients by bin.
#pragma once

#include "backend/cpu/tree/partition.h"

namespace isoboost::cpu {

// One tree's gradients.
struct TreeGradients {
  TreeScale scale;
  const Gradient* floats;
  const NarrowGradient* narrow;  // set only in the narrow tier
  bool sampled;                  // many are zero
};

struct HistogramRequest {
  std::span<const RowRun> runs;
  int64_t rows;
  TreeGradients gradients;
  GradSum* out;              // overwritten
  const uint32_t* features;  // the set that is needed, or null for all; others may be left zero
};

void build_histograms(const TrainingBins& bins, std::span<const HistogramRequest> requests,
                      Scratch& scratch, int threads);

}  // namespace isoboost::cpu
