// Dropout (Rashmi and Gilad-Bachrach, 2015): a round fits the margins of the trees that it keeps,
// and its new trees then share their weight with those that it dropped.
#include <algorithm>

#include "booster/booster.h"
#include "math/philox.h"

namespace isoboost {
namespace {

enum Draw : uint32_t { kEachTree, kSkip, kAtLeastOne };

// The tree in whose stretch of the total a point falls.
size_t tree_at(const std::vector<double>& shares, double point) {
  size_t tree = 0;
  while (tree + 1 < shares.size() && point >= shares[tree]) point -= shares[tree++];
  return tree;
}

// A flag for each tree, or an empty list if none is dropped.
std::vector<bool> draw_dropped(const Model& model, const Params& params) {
  const RandomSource source = random_source(params.seed, model.rounds(), Purpose::kDropout);
  const auto uniform = [&](size_t tree, Draw draw) {
    return source.draw(tree, draw).word[0] * 0x1p-32;
  };
  const size_t count = model.trees.size();
  if (count == 0 || uniform(0, kSkip) < params.skip_drop) return {};

  std::vector<double> shares(count, 1);  // their mean is 1
  double total = 0;
  for (const Tree& tree : model.trees) total += tree.weight;
  if (params.sample_type == DropoutSampling::kWeighted && total > 0) {
    std::ranges::transform(model.trees, shares.begin(), [&](const Tree& tree) {
      return static_cast<double>(count) * tree.weight / total;
    });
  }
  std::vector<bool> dropped(count);
  for (size_t i = 0; i < count; ++i)
    dropped[i] = uniform(i, kEachTree) < params.rate_drop * shares[i];
  if (std::count(dropped.begin(), dropped.end(), true) > 0) return dropped;
  if (!params.one_drop) return {};
  dropped[tree_at(shares, uniform(0, kAtLeastOne) * static_cast<double>(count))] = true;
  return dropped;
}

std::vector<WeightedTree> kept_trees(const Model& model, const std::vector<bool>& dropped) {
  std::vector<WeightedTree> kept;
  for (size_t i = 0; i < model.trees.size(); ++i) {
    if (dropped.empty() || !dropped[i]) kept.push_back({&model.trees[i], model.trees[i].weight});
  }
  return kept;
}

}  // namespace

std::vector<bool> Booster::trees_to_drop() {
  if (params_.rate_drop == 0 && !params_.one_drop) return {};  // without waiting for queued rounds
  return draw_dropped(model(), params_);
}

std::vector<WeightedTree> Booster::trees_for_training() {
  return kept_trees(model(), trees_to_drop());
}

// Subtracting the dropped trees would round differently from adding the kept ones, and the result
// would depend on the margins' history.
Dataset& Booster::dataset_without(const std::shared_ptr<const Matrix>& matrix,
                                  const std::vector<bool>& dropped) {
  if (dropped.empty()) return current_dataset(matrix);
  Workspace& workspace = workspace_for(*matrix);
  Backend& backend = workspace.backend();
  Dataset& data = workspace.open(matrix, model_);
  workspace.restart(data, model_);
  data.rounds = Dataset::kOutdated;
  const std::vector<WeightedTree> kept = kept_trees(model_, dropped);
  const PackedForest forest(backend, kept);
  backend.add_leaves(forest.view(), data.features->source(backend), data.margins.data());
  return data;
}

void Booster::share_weight(const std::vector<bool>& dropped) {
  if (dropped.empty()) return;
  settle();
  workspace_->outdate_margins();
  forest_ = {};
  // The dropped trees count as one, or each as much as a new one.
  const double peers = params_.normalize_type == DropoutNormalisation::kForest
                           ? 1
                           : static_cast<double>(std::count(dropped.begin(), dropped.end(), true));
  for (size_t i = 0; i < model_.trees.size(); ++i) {
    float& weight = model_.trees[i].weight;
    if (i >= dropped.size()) {
      weight = static_cast<float>(1 / (peers + params_.eta));
    } else if (dropped[i]) {
      weight = static_cast<float>(weight * peers / (peers + params_.eta));
    }
  }
}

}  // namespace isoboost
