// Trees laid out for prediction.
#pragma once

#include "base/memory.h"
#include "math/forest_walk.h"
#include "model/model.h"

namespace isoboost {

// A tree with a factor on its leaves, in place of its own Tree::weight.
struct WeightedTree {
  const Tree* tree;
  float weight;
};

// A leaf holds float(weight * value).
class PackedForest {
 public:
  PackedForest(Memory& memory, std::span<const Tree> trees);
  PackedForest(Memory& memory, std::span<const WeightedTree> trees);

  int device() const { return trees_.memory().device(); }
  ForestView view() const;

 private:
  Buffer<PackedTree> trees_;
  Buffer<PackedNode> nodes_;
  Buffer<uint32_t> words_;
  Buffer<float> vectors_;
  Buffer<int32_t> node_ids_;
};

}  // namespace isoboost
