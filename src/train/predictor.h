// From rows to margins, and from margins to a caller's array.
#pragma once

#include <array>

#include "backend.h"
#include "data/input.h"
#include "model/packed_forest.h"

namespace isoboost {

// Row-major base margins in a back end's memory; null if there are none.
struct BaseMargins {
  const float* data = nullptr;
  size_t size = 0;
};

// What is predicted for each row.
struct PredictionShape {
  int32_t dimensions;
  std::array<int64_t, 3> sizes;  // 1 beyond the dimensions

  int64_t width() const { return sizes[0] * sizes[1] * sizes[2]; }
};

void check_base_margins(BaseMargins base, int64_t rows, int64_t outputs);

// Each output's margin before any tree.
std::vector<float> intercepts_of(const Model& model);

// Sets output-major margins to the base margins or, without them, to the model's intercepts.
void start_margins(Backend& backend, const Model& model, BaseMargins base, int64_t rows,
                   float* margins);
void start_margins(Backend& backend, std::span<const float> intercepts, BaseMargins base,
                   int64_t rows, float* margins);

// Copies finished values to a caller's array on another device.
void carry_out(Backend& backend, const float* values, const ArrayView& out);

// Applies the link and delivers the result, which is complete on return.
void deliver_predictions(Backend& backend, Link link, const ScoredRows& scored,
                         const ArrayView& out);

// Throws unless `out` is contiguous float32 of this shape.
void check_output(const ArrayView& out, int64_t rows, int64_t width);

// Keeps the packed form of the trees last asked for.
class ForestCache {
 public:
  // The range identifies the trees, so whoever changes their weights must clear the cache.
  ForestView get(Memory& memory, const Model& model, int32_t first_tree, int32_t end_tree);

 private:
  std::unique_ptr<PackedForest> forest_;
  std::pair<int32_t, int32_t> range_;
};

}  // namespace isoboost
