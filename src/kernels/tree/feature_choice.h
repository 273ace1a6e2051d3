// Which features a node may split on: column sampling, then interaction constraints.
//
// Sampling has three stages, for the tree, the level and the node. Each gives every feature a
// random rank and keeps the lowest among those that the stage before kept.
#pragma once

#include "kernels/tree/node.h"
#include "math/elementary.h"

namespace isoboost {

enum SamplingStage : int { kTreeStage, kLevelStage, kNodeStage, kStages };

// The settings that restrict a node's features. A set of features is a bit set of words() words.
struct FeatureChoice {
  int32_t features = 0;              // 0: every node may use them all
  int32_t kept[kStages] = {};        // the number of features that each stage keeps
  const float* weights = nullptr;    // each feature's sampling weight; null if equal
  const uint32_t* groups = nullptr;  // the sets of features that may share a path
  int32_t group_count = 0;
  uint32_t round = 0;
  uint64_t seed = 0;

  HOST_DEVICE int32_t words() const { return math::ceil_div(features, 32); }

  HOST_DEVICE bool samples(int stage) const {
    return kept[stage] < (stage == kTreeStage ? features : kept[stage - 1]);
  }

  // One word of the set that holds every feature.
  HOST_DEVICE uint32_t full_word(int32_t word) const {
    const int32_t left = features - 32 * word;
    return left >= 32 ? ~0U : (1U << left) - 1;
  }

  // The random number from which a stage ranks the features for this tree, level or node.
  HOST_DEVICE uint64_t draw(int stage, uint32_t tree, int32_t depth, uint64_t path) const {
    const Purpose purpose = stage == kTreeStage    ? Purpose::kTreeFeatures
                            : stage == kLevelStage ? Purpose::kLevelFeatures
                                                   : Purpose::kNodeFeatures;
    const uint64_t item = stage == kTreeStage ? 0 : stage == kLevelStage ? depth : path >> 8;
    return RandomSource{seed, round, purpose}.draw(item, tree).wide();
  }

  // A feature's random rank; no two features have the same. With weights, a rank is an exponential
  // variate divided by the weight, so the lowest ranks are a weighted sample without replacement.
  // Features of weight zero come last.
  HOST_DEVICE uint64_t rank(uint64_t draw, int32_t feature) const {
    auto bits = static_cast<uint32_t>(scramble(draw + feature) >> 32);
    if (weights && weights[feature] > 0) {
      const double time = -math::log((bits + 0.5) * 0x1p-32) / weights[feature];
      bits = static_cast<uint32_t>(math::bit_cast<uint64_t>(time) >> 32);
    } else if (weights) {
      bits |= 1U << 31;
    }
    return uint64_t{bits} << 32 | static_cast<uint32_t>(feature);
  }

  // One word of the set that interaction constraints allow at a node. Below the root, that set is
  // the features on the node's path, and those of each group that holds the whole path.
  HOST_DEVICE uint32_t interacting_word(int32_t word, const GrowingNode* nodes,
                                        int32_t node) const {
    const int32_t parent = nodes[node].parent;
    if (group_count == 0 || parent < 0) return ~0U;
    uint32_t bits = 0;
    for (int32_t at = parent; at >= 0; at = nodes[at].parent) {
      if (nodes[at].feature / 32 == word) bits |= 1U << nodes[at].feature % 32;
    }
    for (int64_t index = 0; index < group_count; ++index) {
      const uint32_t* group = groups + index * words();
      if ((group[word] & ~bits) == 0) continue;
      int32_t at = parent;
      while (at >= 0 && math::bit_at(group, nodes[at].feature)) at = nodes[at].parent;
      if (at < 0) bits |= group[word];
    }
    return bits;
  }
};

// The set of allowed features for each node of a batch. In a multi-output tree, only the entry of a
// node's first output has a set.
struct AllowedFeatures {
  const uint32_t* sets = nullptr;  // [node][word]; null if every feature is allowed
  int64_t words = 0;

  HOST_DEVICE const uint32_t* set(int32_t index) const {
    return sets ? sets + index * words : nullptr;
  }
  HOST_DEVICE bool has(int32_t index, int32_t feature) const {
    return !sets || math::bit_at(set(index), feature);
  }
};

}  // namespace isoboost
