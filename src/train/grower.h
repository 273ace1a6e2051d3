// The depthwise tree grower, for every back end and any number of shards.
#pragma once

#include "backend.h"
#include "collective/collective.h"

namespace isoboost {

struct GrowthPlan {
  SplitRule rule;
  int32_t max_depth;  // 0: unlimited
  int32_t max_histograms;
};

// The trees of outputs first_output, first_output + 1 and so on.
struct GrownGroup {
  int32_t first_output;
  int32_t trees;
  GrownTrees grown;
};

// Grows one tree for each output and adds its leaves to the margins. Gradients and margins are
// output-major. Every shard gets the same trees.
std::vector<GrownGroup> grow_round(Backend& backend, Collective& shards, Scratch& scratch,
                                   const TrainingBins& bins, const GrowthPlan& plan,
                                   int32_t outputs, const Gradient* gradients, float* margins);

}  // namespace isoboost
