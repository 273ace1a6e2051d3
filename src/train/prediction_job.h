// A prediction with all that it needs of a booster, which is then free to train or load.
#pragma once

#include <map>

#include "data/alignment.h"
#include "data/matrix.h"
#include "model/shap_forest.h"
#include "train/predictor.h"

namespace isoboost {

// A whole model's packed forms, each made on its first use on a device. They last until the model
// gains trees, so whatever changes a tree in place must discard them.
class SharedForests {
 public:
  std::shared_ptr<const PackedForest> packed(Memory& memory, const Model& model);
  std::shared_ptr<const ShapForest> shap(Memory& memory, const Model& model);

 private:
  struct Forms {
    std::shared_ptr<const PackedForest> packed;
    std::shared_ptr<const ShapForest> shap;
  };

  Forms& forms(const Memory& memory, const Model& model);

  size_t trees_ = 0;
  std::map<int, Forms> by_device_;
};

inline bool is_explanation(int32_t kind) {
  return kind >= ISO_PREDICT_CONTRIBUTIONS && kind <= ISO_PREDICT_APPROX_INTERACTIONS;
}

inline bool is_interaction(int32_t kind) {
  return kind == ISO_PREDICT_INTERACTIONS || kind == ISO_PREDICT_APPROX_INTERACTIONS;
}

inline bool is_approximate(int32_t kind) {
  return kind == ISO_PREDICT_APPROX_CONTRIBUTIONS || kind == ISO_PREDICT_APPROX_INTERACTIONS;
}

struct PredictionJob {
  std::shared_ptr<Backend> backend;
  int threads;
  int32_t kind;
  Link link;
  int32_t features;
  std::vector<float> intercepts;  // as margins
  Alignment alignment;
  std::shared_ptr<const PackedForest> forest;
  std::shared_ptr<const ShapForest> shap;  // for explanations
  int32_t first_tree;
  int32_t end_tree;
  const Matrix* background = nullptr;
  Alignment background_alignment;
};

// `out` has the right shape, and is complete on return. `base_margin` may be null.
void run_prediction(const PredictionJob& job, const Matrix& matrix, const ArrayView& out);
void run_prediction(const PredictionJob& job, const Table& table, const ArrayView* base_margin,
                    const ArrayView& out);

}  // namespace isoboost
