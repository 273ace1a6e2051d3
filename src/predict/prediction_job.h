// A prediction with all that it needs of a booster, which is then free to train or load.
#pragma once

#include <array>

#include "data/alignment.h"
#include "linear/device_weights.h"
#include "matrix/matrix.h"
#include "predict/margins.h"
#include "predict/staged_margins.h"

namespace isoboost {

inline bool is_interaction(int32_t kind) {
  return kind == ISO_PREDICT_INTERACTIONS || kind == ISO_PREDICT_APPROX_INTERACTIONS;
}

inline bool is_approximate(int32_t kind) {
  return kind == ISO_PREDICT_APPROX_CONTRIBUTIONS || kind == ISO_PREDICT_APPROX_INTERACTIONS;
}

inline bool is_explanation(int32_t kind) {
  return kind == ISO_PREDICT_CONTRIBUTIONS || is_interaction(kind) || is_approximate(kind);
}

inline bool is_margin(int32_t kind) {
  return kind == ISO_PREDICT_MARGIN || kind == ISO_PREDICT_TRAINING_MARGIN;
}

// Such a prediction leaves out the trees that dropout will drop in the next round.
inline bool is_for_training(int32_t kind) {
  return kind == ISO_PREDICT_TRAINING_VALUE || kind == ISO_PREDICT_TRAINING_MARGIN;
}

inline bool is_prediction_kind(int32_t kind) {
  return kind == ISO_PREDICT_VALUE || kind == ISO_PREDICT_LEAF || is_margin(kind) ||
         is_for_training(kind) || is_explanation(kind);
}

// What is predicted for each row.
struct PredictionShape {
  int32_t dimensions;
  std::array<int64_t, 3> sizes;  // 1 beyond the dimensions

  int64_t width() const { return sizes[0] * sizes[1] * sizes[2]; }
};

struct PredictionJob {
  std::shared_ptr<Backend> backend;
  int threads;
  int32_t kind;
  Link link;
  int32_t features;
  std::vector<float> intercepts;  // as margins
  Alignment alignment;
  std::vector<ForestPart> forests;         // in tree order; just one for leaves and explanations
  std::shared_ptr<const ShapForest> shap;  // for explanations
  std::shared_ptr<const DeviceWeights> linear;  // in place of those two
  int32_t first_tree;
  int32_t end_tree;
  const Matrix* background = nullptr;
  Alignment background_alignment;
  // For staged prediction: the margins before `first_tree`, and where to leave the new ones.
  std::shared_ptr<const Stage> start;
  std::shared_ptr<LatestStage> latest;
};

// Lets a job for a matrix's values or margins, from tree 0 on, start at the latest stage and leave
// its own. That needs all rows in one batch.
void resume_from(std::shared_ptr<LatestStage> latest, const Matrix& matrix, PredictionJob& job);

// `out` has the right shape, and is complete on return. `base_margin` may be null.
void run_prediction(const PredictionJob& job, const Matrix& matrix, const ArrayView& out);
void run_prediction(const PredictionJob& job, const Table& table, const ArrayView* base_margin,
                    const ArrayView& out);

}  // namespace isoboost
