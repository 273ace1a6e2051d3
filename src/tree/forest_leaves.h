// The leaves of a random forest.
//
// A boosted leaf takes one Newton step, and later rounds mend its error. A forest has no later
// round, so each tree's leaves are moved on to the minimum of the loss over their rows. The rows
// are summed as integers and the host takes the steps, so every device and shard gets the same.
#pragma once

#include <span>
#include <vector>

#include "model/model.h"
#include "objective/row_scale.h"
#include "tree/grower.h"

namespace isoboost {

// One output's part of a tree.
struct OutputLeaves {
  const int32_t* leaves;  // each row's leaf, as a node's number
  int32_t nodes;
  const Tree* outline;  // its splits, which only monotone constraints need
};

// Its memory comes from the open frame of the rows' scratch. Every shard must make the same calls.
class ForestLeaves {
 public:
  // `gradients` are those of the rows' margins, before sampling, and must not change.
  ForestLeaves(const ScoredMatrix& rows, const Params& params, const RoundState& state,
               const SplitParams& rule, const RowScale& scale, const Gradient* gradients);

  // Takes a tree for each output. Adds its leaves to `margins`, and returns them as [output][node].
  std::vector<std::vector<float>> fit(std::span<const OutputLeaves> trees, float* margins);

 private:
  struct Sums {
    double g;
    double h;
  };
  struct Leaf;

  std::vector<Sums> sum_by_leaf(const OutputLeaves& tree, const Gradient* column) const;
  void add_to(float* column, const OutputLeaves& tree, const std::vector<float>& values) const;
  double ratio_step(Sums counts, int32_t output, bool is_first) const;
  double newton_step(Sums sums, const Leaf& leaf) const;
  // Takes a step in every leaf, and returns whether that was next to none.
  bool advance(std::span<Leaf> leaves, std::span<const Sums> sums, int32_t output,
               bool is_first) const;
  // Writes the terms of the next step to `terms_`.
  void score(std::span<const OutputLeaves> trees, std::span<const std::vector<Leaf>> leaves);
  // Applies the penalties, the constraints and eta.
  std::vector<float> finish(const OutputLeaves& tree, std::span<const Leaf> leaves) const;

  ScoredMatrix rows_;  // with a copy of the margins before the round
  const Params& params_;
  const RoundState& state_;
  const SplitParams& rule_;
  const Objective& objective_;
  double weight_unit_;
  const Gradient* gradients_;
  const Gradient* first_counts_ = nullptr;
  std::vector<Sums> half_events_;  // for each output, half of a typical row's nonzero counts
  bool one_step_is_exact_ = false;
  float* trial_margins_ = nullptr;
  Gradient* terms_ = nullptr;
};

}  // namespace isoboost
