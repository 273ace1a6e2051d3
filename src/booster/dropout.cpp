#include "booster/dropout.h"

#include <algorithm>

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

}  // namespace

DroppedTrees draw_dropped_trees(const Model& model, const Params& params) {
  if (!uses_dropout(params)) return {};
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
  DroppedTrees dropped(count);
  for (size_t i = 0; i < count; ++i)
    dropped[i] = uniform(i, kEachTree) < params.rate_drop * shares[i];
  if (std::count(dropped.begin(), dropped.end(), true) > 0) return dropped;
  if (!params.one_drop) return {};
  dropped[tree_at(shares, uniform(0, kAtLeastOne) * static_cast<double>(count))] = true;
  return dropped;
}

std::vector<WeightedTree> kept_trees(const Model& model, const DroppedTrees& dropped) {
  std::vector<WeightedTree> kept;
  for (size_t i = 0; i < model.trees.size(); ++i) {
    if (!dropped[i]) kept.push_back({&model.trees[i], model.trees[i].weight});
  }
  return kept;
}

void normalise_weights(Model& model, const Params& params, const DroppedTrees& dropped) {
  // The dropped trees count as one, or each as much as a new one.
  const double peers = params.normalize_type == DropoutNormalisation::kForest
                           ? 1
                           : static_cast<double>(std::count(dropped.begin(), dropped.end(), true));
  for (size_t i = 0; i < model.trees.size(); ++i) {
    float& weight = model.trees[i].weight;
    if (i >= dropped.size()) {
      weight = static_cast<float>(1 / (peers + params.eta));
    } else if (dropped[i]) {
      weight = static_cast<float>(weight * peers / (peers + params.eta));
    }
  }
}

}  // namespace isoboost
