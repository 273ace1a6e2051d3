#include "booster/revised_round.h"

#include <algorithm>

#include "base/error.h"
#include "booster/later_rows.h"
#include "data/alignment.h"
#include "tree/node_weights.h"
#include "tree/revision.h"

namespace isoboost {
namespace {

LeafSums sum_by_leaf(const ScoredMatrix& rows, const RowSource& values, const Tree& tree,
                     const Gradient* gradients) {
  Scratch& scratch = rows.scratch;
  const Scratch::Frame frame(scratch);
  const int64_t height = rows.scored.rows, nodes = std::ssize(tree.nodes);
  auto* leaves = scratch.take<int32_t>(height);
  const PackedForest packed(rows.backend, std::span(&tree, 1));
  rows.backend.route_rows(packed.view(), values, leaves);
  const LeafFit fit = {.gradients = {gradients + tree.output * height, height, tree.width()},
                       .leaves = leaves,
                       .nodes = static_cast<int32_t>(nodes),
                       .magnitudes = scratch.take_zeroed<GradientMagnitudes>(tree.width()),
                       .scales = scratch.take_zeroed<TreeScale>(tree.width()),
                       .sums = scratch.take_zeroed<GradSum>(nodes * tree.width())};
  sum_leaves(rows.backend, rows.shards, fit);
  return {download(rows.backend, fit.sums, nodes * tree.width()),
          download(rows.backend, fit.scales, tree.width())};
}

}  // namespace

std::vector<Tree> revised_round(const ScoredMatrix& rows, const Dataset& data, const Params& params,
                                const Model& original, int32_t round, const Gradient* gradients) {
  const int32_t first = original.round_starts[round], end = original.round_starts[round + 1];
  require_thresholds_between_bins(original, first, end, rows.matrix, true);
  std::vector<Tree> trees(original.trees.begin() + first, original.trees.begin() + end);
  std::vector<int32_t> parallel_trees(original.outputs());
  for (const Tree& tree : trees) ++parallel_trees[tree.output];
  const auto directions = monotone_directions(params, original.schema, original.features);

  for (Tree& tree : trees) {
    const SplitParams rule = {.lambda = data.scale->lambda(params),
                              .alpha = params.alpha,
                              .gamma = params.gamma,
                              .eta = params.eta / static_cast<float>(parallel_trees[tree.output]),
                              .max_delta_step = params.max_delta_step.value_or(0)};
    for (const Updater updater : params.updaters) {
      if (updater == Updater::kPrune) prune_tree(tree, rule, params.max_depth);
      if (updater != Updater::kRefresh) continue;
      LeafSums sums = sum_by_leaf(rows, data.features->source(rows.backend), tree, gradients);
      if (!std::ranges::all_of(sums.scales, &TreeScale::finite)) refuse_overflow(round);
      refresh_tree(tree, std::move(sums), rule, directions, params.refresh_leaf);
    }
    if (!is_finite(tree)) refuse_overflow(round);
    if (const TreeNode* split = split_against(tree, directions)) {
      throw InvalidArgument("monotone_constraints is set for column ",
                            column_label(original.schema, split->feature), ", but round ", round,
                            " would break that. End updater with 'refresh' under refresh_leaf=1, "
                            "or remove the constraint");
    }
  }
  return trees;
}

}  // namespace isoboost
