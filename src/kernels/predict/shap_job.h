// The arguments of PredictOps::explain. tree_shap.h describes the algorithm.
#pragma once

#include "kernels/data/row_source.h"
#include "kernels/predict/forest_walk.h"

namespace isoboost {

// What TreeSHAP needs of the PackedNode with the same index. Columns number the features that some
// tree uses. A turn is the step from an ancestor to its left (side 0) or right (side 1) child.
struct ShapNode {
  uint32_t parent;
  int32_t column;
  int32_t earlier;   // 2 * level + side of the last turn above on the same column, or -1
  float left_share;  // the fraction of the node's cover that goes left
  float reach;       // the product of the cover fractions of the turns above on the same column
};

// One walk of a tree, called a pass, evaluates this many points of its quadrature rule.
constexpr int kShapPoints = 4;

// The Gauss-Legendre points and weights of one pass.
struct alignas(16) ShapPoints {
  float place[kShapPoints];  // in (0, 1)
  float weight[kShapPoints];
  float inverse_square[kShapPoints];  // 1 / place^2
  float inverse_rest[kShapPoints];    // 1 / (1 - place)
};

struct ShapTree {
  int64_t first_mean;  // where its [node][output] array starts in ShapView::means
  int32_t first_pass;  // an index into ShapView::points
  int32_t passes;
};

struct ShapView {
  const ShapTree* trees;
  const ShapNode* nodes;
  const float* means;  // the cover-weighted mean of the leaves below each node
  const ShapPoints* points;
  const int32_t* features;  // each column's feature
  int32_t columns;
  int32_t depth;  // of the deepest tree
};

struct ShapJob {
  ForestView forest;
  ShapView shap;
  RowSource rows;
  // The rows that supply the values of unknown features. If there are none, an unknown feature
  // sends a row down both sides in proportion to their covers.
  RowSource background;
  int32_t features;
  int32_t outputs;
  bool interactions;
  bool approximate;
  const float* start;      // [output][row]: the margins before any tree
  const float* means;      // each output's expected sum of leaves
  const double* ceilings;  // for each output, over twice the size of any sum of a row's terms

  int64_t first;  // the rows to explain
  int64_t count;
  // Must start as zeros. It is [row - first][output][features + 1], with the bias last, or [row -
  // first][output][features + 1][features + 1] for interactions.
  float* out;
};

}  // namespace isoboost
