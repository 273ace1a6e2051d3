#include <numeric>

#include "cpu/parallel.h"
#include "cpu/splits.h"

namespace isoboost::cpu {
namespace {

// The features that one stage keeps of those given, in no order.
std::vector<int32_t> sample(const FeatureChoice& choice, int stage, uint64_t draw,
                            std::vector<int32_t> features) {
  if (!choice.samples(stage)) return features;
  std::vector<uint64_t> ranks(features.size());
  for (size_t i = 0; i < ranks.size(); ++i) ranks[i] = choice.rank(draw, features[i]);
  features.resize(choice.kept[stage]);
  std::nth_element(ranks.begin(), ranks.begin() + std::ssize(features), ranks.end());
  for (size_t i = 0; i < features.size(); ++i) features[i] = static_cast<int32_t>(ranks[i]);
  return features;
}

}  // namespace

std::vector<uint32_t> choose_features(const TreeJob& job, int32_t depth, const GrowingNode* nodes,
                                      int32_t first, int32_t count, int threads) {
  const FeatureChoice& choice = job.choice;
  if (choice.features == 0) return {};
  if (int64_t{count} * choice.features < 16384) threads = 1;
  std::vector<std::vector<int32_t>> levels(job.trees / job.copies());
  parallel_for(threads, std::ssize(levels), [&](int64_t tree, int /*thread*/) {
    std::vector<int32_t> kept(choice.features);
    std::iota(kept.begin(), kept.end(), 0);
    const uint32_t number = job.tree_number(static_cast<int32_t>(tree));
    for (const int stage : {kTreeStage, kLevelStage}) {
      kept = sample(choice, stage, choice.draw(stage, number, depth, 0), std::move(kept));
    }
    levels[tree] = std::move(kept);
  });

  std::vector<uint32_t> sets(int64_t{count} * choice.words());
  parallel_for(threads, count, [&](int64_t index, int /*thread*/) {
    const auto id = static_cast<int32_t>(first + index);
    const GrowingNode& node = nodes[id];
    if (node.tree >= std::ssize(levels)) return;  // a later copy
    uint32_t* set = sets.data() + index * choice.words();
    const uint64_t draw = choice.draw(kNodeStage, job.tree_number(node.tree), depth, node.path);
    for (const int32_t feature : sample(choice, kNodeStage, draw, levels[node.tree])) {
      set[feature / 32] |= 1U << feature % 32;
    }
    for (int32_t word = 0; word < choice.words(); ++word) {
      set[word] &= choice.interacting_word(word, nodes, id);
    }
  });
  return sets;
}

}  // namespace isoboost::cpu
