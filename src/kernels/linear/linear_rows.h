// A linear model's margins and contributions, for one row. A missing value adds nothing.
#pragma once

#include "kernels/data/row_source.h"

namespace isoboost {

struct LinearRows {
  const float* weights;  // as LinearModel::weights
  int32_t features;
  int32_t outputs;
  RowSource rows;  // floats, in the model's columns

  HOST_DEVICE double weight(int32_t feature, int32_t output) const {
    return weights[int64_t{feature} * outputs + output];
  }
  HOST_DEVICE double bias(int32_t output) const { return weight(features, output); }

  // Calls visit(feature, value * weight) in the order of features. A weight of zero is skipped, so
  // that an infinite value of an unused feature does no harm.
  template <class Visit>
  HOST_DEVICE void for_each_term(int64_t row, int32_t output, Visit visit) const {
    const bool sparse = rows.is_sparse();
    const uint32_t begin = sparse ? rows.starts()[row] : 0;
    const uint32_t end = sparse ? rows.starts()[row + 1] : static_cast<uint32_t>(features);
    for (uint32_t i = begin; i < end; ++i) {
      const auto column = static_cast<int32_t>(i);
      const RowEntry entry = sparse ? rows.entry(i) : RowEntry{column, rows.floats.at(row, column)};
      const double factor = weight(entry.column, output);
      if (factor != 0 && !math::is_nan(entry.value)) visit(entry.column, entry.value * factor);
    }
  }

  // `margins` is [output][row].
  HOST_DEVICE void add_to_margins(int64_t row, float* margins) const {
    for (int32_t k = 0; k < outputs; ++k) {
      float& margin = margins[k * rows.floats.rows + row];
      double sum = margin + bias(k);
      for_each_term(row, k, [&](int32_t /*feature*/, double term) { sum += term; });
      margin = static_cast<float>(sum);
    }
  }
};

// A feature contributes its term, less that term's mean over the background if there is one.
// Features do not interact, so interactions have the contributions on their diagonal.
struct LinearExplanation {
  LinearRows model;
  const float* start;  // [output][row]: the margins before the bias
  const float* means;  // [output][feature]; null without a background
  bool interactions;
  int64_t first;  // the rows to explain
  int64_t count;
  float* out;  // as ShapJob::out

  // `item` counts the rows from `first`.
  HOST_DEVICE void explain(int64_t item) const {
    const int64_t side = model.features + 1, row = first + item;
    const int64_t step = interactions ? side + 1 : 1;
    for (int32_t k = 0; k < model.outputs; ++k) {
      float* own = out + (item * model.outputs + k) * side * (interactions ? side : 1);
      model.for_each_term(row, k, [&](int32_t feature, double term) {
        own[feature * step] = static_cast<float>(term);
      });
      double expected = start[k * model.rows.floats.rows + row] + model.bias(k);
      for (int32_t feature = 0; means && feature < model.features; ++feature) {
        const float mean = means[int64_t{k} * model.features + feature];
        own[feature * step] -= mean;
        expected += mean;
      }
      own[model.features * step] = static_cast<float>(expected);
    }
  }
};

}  // namespace isoboost
