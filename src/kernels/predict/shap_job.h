// What a back end is given to explain predictions.
#pragma once

#include "kernels/data/row_source.h"
#include "kernels/predict/forest_walk.h"

namespace isoboost {

// Goes with the PackedNode of the same index. A column is a feature that some tree uses.
struct ShapNode {
  uint32_t parent;
  int32_t column;
  int32_t earlier;   // 2 * level + side of the last turn above on the same column, or -1
  float left_share;  // of the node's cover
  float reach;       // the product of the shares of the turns above on the same column
};

// A tree is walked once for every so many points of its quadrature rule.
constexpr int kShapPoints = 4;

struct alignas(16) ShapPoints {
  float place[kShapPoints];  // in (0, 1)
  float weight[kShapPoints];
  float inverse_square[kShapPoints];  // of the place
};

struct ShapTree {
  int64_t first_mean;  // of [node][output]
  int32_t first_pass;  // among the ShapPoints
  int32_t passes;
};

struct ShapView {
  const ShapTree* trees;
  const ShapNode* nodes;
  const float* means;  // of the leaves below each node, by cover
  const ShapPoints* points;
  const int32_t* features;  // of each column
  int32_t columns;
  int32_t depth;  // the greatest
};

struct ShapJob {
  ForestView forest;
  ShapView shap;
  RowSource rows;
  RowSource background;  // without rows, a feature that is left out follows the covers
  int32_t features;
  int32_t outputs;
  bool interactions;
  bool approximate;
  const float* start;  // the rows' output-major margins before any tree
  const float* means;  // of each output's sum of leaves

  int64_t first;  // the rows to explain
  int64_t count;
  float* out;  // zeroed, from row `first` on: [row][output][features + 1], or the square of that
};

}  // namespace isoboost
