// Trees laid out for prediction.
#pragma once

#include "base/memory.h"
#include "kernels/predict/forest_walk.h"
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

  Device device() const { return device_; }
  ForestView view() const { return view_; }

 private:
  Device device_;
  Buffer<std::byte> arrays_;
  ForestView view_ = {};
};

}  // namespace isoboost
