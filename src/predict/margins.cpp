#include "predict/margins.h"

#include "base/error.h"
#include "objective/objective.h"

namespace isoboost {

void check_base_margins(BaseMargins base, int64_t rows, int64_t outputs) {
  if (static_cast<int64_t>(base.size) == rows * outputs) return;
  throw InvalidArgument("base_margin has ", base.size, " values, but ", rows, " rows of ", outputs,
                        " outputs need ", rows * outputs);
}

std::vector<float> intercepts_of(const Model& model) {
  std::vector<float> margins = base_margins(find_objective(model.objective.name), model.base_score);
  if (model.linear && !model.linear->weights.empty())
    margins.assign(margins.size(), float{margins[0]});
  return margins;
}

void start_margins(Backend& backend, const Model& model, BaseMargins base, int64_t rows,
                   float* margins) {
  start_margins(backend, intercepts_of(model), base, rows, margins);
}

void start_margins(Backend& backend, std::span<const float> intercepts, BaseMargins base,
                   int64_t rows, float* margins) {
  const int64_t outputs = std::ssize(intercepts);
  if (!base.data) {
    for (int64_t k = 0; k < outputs; ++k) backend.fill(margins + k * rows, rows, intercepts[k]);
    return;
  }
  check_base_margins(base, rows, outputs);
  backend.to_float(dense_array(base.data, ISO_FLOAT32, rows, outputs, backend.device()),
                   math::nan(), {margins, 1, rows});
}

ForestView ForestCache::get(Memory& memory, const Model& model, int32_t first_tree,
                            int32_t end_tree) {
  const std::pair range = {first_tree, end_tree};
  if (!forest_ || range_ != range || forest_->device() != memory.device()) {
    forest_ = std::make_unique<PackedForest>(
        memory, std::span(model.trees).subspan(first_tree, end_tree - first_tree));
    range_ = range;
  }
  return forest_->view();
}

std::shared_ptr<const ShapForest> SharedForests::shap(Memory& memory, const Model& model) {
  Forms& forms = by_device_[memory.device()];
  if (!forms.shap || forms.shap_trees != model.trees.size()) {
    const auto host = open_cpu(1);
    const auto packed = pieces(*host).whole(*host, model.trees);
    forms.shap = std::make_shared<ShapForest>(memory, model.trees, packed->view());
    forms.shap_trees = model.trees.size();
  }
  return forms.shap;
}

}  // namespace isoboost
