// What any prediction starts from, in training or after it: margins, and packed trees.
#pragma once

#include <map>

#include "backend/backend.h"
#include "predict/forest_pieces.h"
#include "predict/packed_forest.h"
#include "predict/shap_forest.h"

namespace isoboost {

// Row-major base margins in a back end's memory; null if there are none.
struct BaseMargins {
  const float* data = nullptr;
  size_t size = 0;
};

void check_base_margins(BaseMargins base, int64_t rows, int64_t outputs);

// Each output's margin before any tree.
std::vector<float> intercepts_of(const Model& model);

// Sets output-major margins to the base margins or, without them, to the model's intercepts.
void start_margins(Backend& backend, const Model& model, BaseMargins base, int64_t rows,
                   float* margins);
void start_margins(Backend& backend, std::span<const float> intercepts, BaseMargins base,
                   int64_t rows, float* margins);

// Keeps the packed form of the trees last asked for.
class ForestCache {
 public:
  // The range identifies the trees, so whoever changes their weights must clear the cache.
  ForestView get(Memory& memory, const Model& model, int32_t first_tree, int32_t end_tree);

 private:
  std::unique_ptr<PackedForest> forest_;
  std::pair<int32_t, int32_t> range_;
};

// A model's packed forms, each made on its first use on a device. They allow for new trees, but
// whatever changes a tree in place must discard them.
class SharedForests {
 public:
  ForestPieces& pieces(const Memory& memory) { return by_device_[memory.device()].pieces; }
  // Its nodes are parallel to those of ForestPieces::whole.
  std::shared_ptr<const ShapForest> shap(Memory& memory, const Model& model);

 private:
  struct Forms {
    ForestPieces pieces;
    std::shared_ptr<const ShapForest> shap;
    size_t shap_trees = 0;
  };

  std::map<Device, Forms> by_device_;
};

}  // namespace isoboost
