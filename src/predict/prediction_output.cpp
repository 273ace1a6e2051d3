#include "predict/prediction_output.h"

#include "base/error.h"

namespace isoboost {

void check_output(const ArrayView& out, int64_t rows, int64_t width) {
  constexpr int64_t kBytes = sizeof(float);
  const bool contiguous = rows == 0 || width == 0 ||
                          ((rows == 1 || out.row_stride == width * kBytes) &&
                           (width == 1 || out.column_stride == kBytes));
  if (out.type != ISO_FLOAT32 || out.rows != rows || out.columns != width || !contiguous) {
    throw InvalidArgument("out has shape (", out.rows, ", ", out.columns,
                          "), but it must be contiguous row-major float32 of shape (", rows, ", ",
                          width, ")");
  }
}

void carry_out(Backend& backend, const float* values, const ArrayView& out) {
  backend.wait();
  const auto carrier = open_backend(out.device.is_cpu() ? backend.device() : out.device, 1);
  if (out.device.is_gpu()) carrier->follow_stream(out.stream);
  carrier->transfer(const_cast<void*>(out.data), values, out.rows * out.columns * sizeof(float));
}

void deliver_predictions(Backend& backend, Link link, const ScoredRows& scored,
                         const ArrayView& out) {
  write_out(backend, out, out.rows, [&](int64_t /*first*/, int64_t /*count*/, float* data) {
    backend.write_predictions(link, scored, data);
  });
}

}  // namespace isoboost
