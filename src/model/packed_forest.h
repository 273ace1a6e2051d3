// Trees laid out for prediction.
#pragma once

#include "base/memory.h"
#include "math/forest_walk.h"
#include "model/model.h"

namespace isoboost {

class PackedForest {
 public:
  PackedForest(Memory& memory, std::span<const Tree> trees);

  int device() const { return trees_.memory().device(); }
  ForestView view() const {
    return {trees_.data(), static_cast<int32_t>(trees_.size()), nodes_.data(), words_.data()};
  }

 private:
  Buffer<PackedTree> trees_;
  Buffer<PackedNode> nodes_;
  Buffer<uint32_t> words_;
};

}  // namespace isoboost
