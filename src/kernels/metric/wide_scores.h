// Scores of a type that float32 cannot hold. Metrics work in float32, so such scores are first
// replaced by float32 values that keep what the metric needs: their order, or their differences.
#pragma once

#include "kernels/data/array_view.h"

namespace isoboost {

// Whether float32 may round two values of this ISO_* type to one.
inline bool is_wide_type(int32_t type) { return type != ISO_FLOAT32 && element_bytes(type) >= 4; }

// Returns a sort key that rises as the score of the row falls. NaN ties with no number.
HOST_DEVICE uint64_t wide_falling_key(const ArrayView& scores, int64_t row) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  switch (scores.type) {  // clang-format off
    case ISO_INT32: return ~(static_cast<uint64_t>(int64_t{scores.at<int32_t>(row, 0)}) ^ kSign);
    case ISO_INT64: return ~(scores.at<uint64_t>(row, 0) ^ kSign);
    case ISO_UINT32: return ~uint64_t{scores.at<uint32_t>(row, 0)};
    case ISO_UINT64: return ~scores.at<uint64_t>(row, 0);
    default: break;
  }  // clang-format on
  const auto bits = math::bit_cast<uint64_t>(scores.at<double>(row, 0) + 0.0);
  return bits & kSign ? bits : ~(bits | kSign);
}

// Replaces a score with one that falls as `position` rises. NaN stays, for the metric to refuse.
HOST_DEVICE void set_score_by_position(float& score, uint32_t position) {
  constexpr uint32_t kLargestFloat = 0x7f7fffff;
  if (math::is_nan(score)) return;
  score = position <= kLargestFloat ? math::bit_cast<float>(kLargestFloat - position)
                                    : -math::bit_cast<float>(position - kLargestFloat);
}

// The arguments of MetricOps::shift_values. A value is rounded only after the origin is subtracted
// from it, so it stays on its side of the origin and keeps the digits of its distance.
struct ShiftedValues {
  ArrayView exact;  // of float32 or a wide type
  float* out;       // column-major; it may be the memory of `exact` if that has one column
  double origin = 0;
  bool from_row_maximum = false;  // each row's largest value is its origin

  HOST_DEVICE double value(int64_t row, int64_t column) const {
    switch (exact.type) {  // clang-format off
      case ISO_FLOAT32: return exact.at<float>(row, column);
      case ISO_INT32: return exact.at<int32_t>(row, column);
      case ISO_UINT32: return exact.at<uint32_t>(row, column);
      case ISO_INT64: return static_cast<double>(exact.at<int64_t>(row, column));
      case ISO_UINT64: return static_cast<double>(exact.at<uint64_t>(row, column));
      default: return exact.at<double>(row, column);
    }  // clang-format on
  }

  HOST_DEVICE void write_row(int64_t row) const {
    double from = from_row_maximum ? value(row, 0) : origin;
    for (int64_t column = 1; from_row_maximum && column < exact.columns; ++column) {
      from = math::max(from, value(row, column));
    }
    for (int64_t column = 0; column < exact.columns; ++column) {
      const double own = value(row, column);  // equal infinities have no difference
      out[column * exact.rows + row] = own == from ? 0.0f : static_cast<float>(own - from);
    }
  }
};

}  // namespace isoboost
