// Delivering results to a caller's array, which may be on any device.
#pragma once

#include <algorithm>

#include "backend/backend.h"

namespace isoboost {

// Throws unless `out` is contiguous float32 of this shape.
void check_output(const ArrayView& out, int64_t rows, int64_t width);

// Copies finished values to a caller's array on another device.
void carry_out(Backend& backend, const float* values, const ArrayView& out);

// Calls write(first, count, data) for all the rows of `out`, with `data` in the back end's memory.
// They cross to another device `step` at a time, and are complete on return.
template <class Write>
void write_out(Backend& backend, const ArrayView& out, int64_t step, Write write) {
  if (out.rows == 0 || out.columns == 0) return;
  if (out.device == backend.device()) {
    backend.follow_stream(out.stream);
    write(0, out.rows, static_cast<float*>(const_cast<void*>(out.data)));
    return backend.wait();
  }
  const Buffer<float> staged(backend, std::min(step, out.rows) * out.columns);
  for (int64_t first = 0; first < out.rows; first += step) {
    const ArrayView part = rows_of(out, first, std::min(step, out.rows - first));
    write(first, part.rows, staged.data());
    carry_out(backend, staged.data(), part);
  }
}

// Applies the link and writes out the result.
void deliver_predictions(Backend& backend, Link link, const ScoredRows& scored,
                         const ArrayView& out);

}  // namespace isoboost
