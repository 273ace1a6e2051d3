#include "backend/cpu/tree/splits.h"
#include "base/parallel.h"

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

std::vector<int32_t> listed(const FeatureChoice& choice, AllowedFeatures allowed, int32_t tree) {
  std::vector<int32_t> features;
  for (int32_t feature = 0; feature < choice.features; ++feature) {
    if (allowed.has(tree, feature)) features.push_back(feature);
  }
  return features;
}

void add_to_set(std::span<const int32_t> features, uint32_t* set) {
  for (const int32_t feature : features) set[feature / 32] |= 1U << feature % 32;
}

}  // namespace

std::vector<uint32_t> choose_tree_features(const TreeJob& job) {
  if (!job.choice.samples(kTreeStage)) return {};
  std::vector<uint32_t> sets(int64_t{job.trees} * job.choice.words());
  for (int32_t tree = 0; tree < job.trees; ++tree) {
    const uint64_t draw = job.choice.draw(kTreeStage, job.tree_number(tree), 0, 0);
    add_to_set(sample(job.choice, kTreeStage, draw, listed(job.choice, {}, tree)),
               &sets[int64_t{tree} * job.choice.words()]);
  }
  return sets;
}

std::vector<uint32_t> choose_features(const TreeJob& job, AllowedFeatures by_tree, int32_t depth,
                                      const GrowingNode* nodes, int32_t first, int32_t count,
                                      int threads) {
  const FeatureChoice& choice = job.choice;
  if (choice.features == 0) return {};
  if (int64_t{count} * choice.features < 16384) threads = 1;
  std::vector<std::vector<int32_t>> levels(job.trees / job.outputs_per_tree());
  parallel_for(threads, std::ssize(levels), [&](int64_t task, int /*thread*/) {
    const auto tree = static_cast<int32_t>(task);
    const uint64_t draw = choice.draw(kLevelStage, job.tree_number(tree), depth, 0);
    levels[tree] = sample(choice, kLevelStage, draw, listed(choice, by_tree, tree));
  });

  std::vector<uint32_t> sets(int64_t{count} * choice.words());
  parallel_for(threads, count, [&](int64_t index, int /*thread*/) {
    const auto id = static_cast<int32_t>(first + index);
    const GrowingNode& node = nodes[id];
    if (node.tree >= std::ssize(levels)) return;  // only the first output's entry has a set
    uint32_t* set = sets.data() + index * choice.words();
    const uint64_t draw = choice.draw(kNodeStage, job.tree_number(node.tree), depth, node.path);
    add_to_set(sample(choice, kNodeStage, draw, levels[node.tree]), set);
    for (int32_t word = 0; word < choice.words(); ++word) {
      set[word] &= choice.interacting_word(word, nodes, id);
    }
  });
  return sets;
}

}  // namespace isoboost::cpu
