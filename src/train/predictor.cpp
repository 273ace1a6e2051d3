#include "train/predictor.h"

#include "base/error.h"
#include "train/objective.h"

namespace isoboost {

void check_base_margins(BaseMargins base, int64_t rows, int64_t outputs) {
  if (static_cast<int64_t>(base.size) == rows * outputs) return;
  throw InvalidArgument("base_margin has ", base.size, " values, but ", rows, " rows of ", outputs,
                        " outputs need ", rows * outputs);
}

std::vector<float> intercepts_of(const Model& model) {
  return base_margins(find_objective(model.objective.name), model.base_score);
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

void carry_out(Backend& backend, const float* values, const ArrayView& out) {
  backend.wait();
  const auto carrier = open_backend(out.device == kHost ? backend.device() : out.device, 1);
  if (out.device != kHost) carrier->follow_stream(out.stream);
  carrier->transfer(const_cast<void*>(out.data), values, out.rows * out.columns * sizeof(float));
}

void deliver_predictions(Backend& backend, Link link, const ScoredRows& scored,
                         const ArrayView& out) {
  auto* data = static_cast<float*>(const_cast<void*>(out.data));
  if (out.device == backend.device()) {
    backend.follow_stream(out.stream);
    backend.write_predictions(link, scored, data);
    backend.wait();
    return;
  }
  const Buffer<float> staged(backend, out.rows * out.columns);
  backend.write_predictions(link, scored, staged.data());
  carry_out(backend, staged.data(), out);
}

void check_output(const ArrayView& out, int64_t rows, int64_t width) {
  constexpr int64_t kBytes = sizeof(float);
  const bool contiguous = rows == 0 || ((rows == 1 || out.row_stride == width * kBytes) &&
                                        (width == 1 || out.column_stride == kBytes));
  if (out.type != ISO_FLOAT32 || out.rows != rows || out.columns != width || !contiguous) {
    throw InvalidArgument("out has shape (", out.rows, ", ", out.columns,
                          "), but it must be contiguous row-major float32 of shape (", rows, ", ",
                          width, ")");
  }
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

}  // namespace isoboost
