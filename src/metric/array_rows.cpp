#include "metric/array_rows.h"

#include "base/error.h"
#include "data/input.h"
#include "kernels/metric/wide_scores.h"

namespace isoboost {
namespace {

// Calls refine(home, values) on the rounded values, on the device where the array lives.
template <class Refine>
Buffer<float> read_refined(Backend& backend, const ArrayView& array, int threads, Refine refine) {
  const auto home = open_backend(array.device, threads);
  Buffer<float> copy(*home, array.rows * array.columns);
  if (!copy.empty()) {
    home->follow_stream(array.stream);
    home->to_float(array, math::nan(), {copy.data(), 1, array.rows});
    refine(*home, copy.data());
  }
  if (array.device == backend.device()) return copy;
  return copy_to(backend, copy);
}

ArrayView array_column(ArrayView array, int64_t column) {
  array.data = static_cast<const char*>(array.data) + column * array.column_stride;
  array.columns = 1;
  return array;
}

Queries read_queries(const ScoreArrays& arrays) {
  if (arrays.group) return Queries::from_sizes(*arrays.group, arrays.score.rows);
  return arrays.qid ? Queries::from_ids(*arrays.qid, arrays.score.rows) : Queries();
}

}  // namespace

Buffer<float> read_columns(Backend& backend, const ArrayView& array, int threads) {
  return read_refined(backend, array, threads, [](Backend& /*home*/, float* /*values*/) {});
}

Buffer<float> read_order(Backend& backend, const ArrayView& array, int threads,
                         const Queries& queries) {
  return read_refined(backend, array, threads, [&](Backend& home, float* values) {
    if (!is_wide_type(array.type)) return;
    Scratch scratch(home);
    for (int64_t k = 0; k < array.columns; ++k) {
      home.untie_scores(queries.view(home), array_column(array, k), values + k * array.rows,
                        scratch);
    }
  });
}

Buffer<float> read_differences(Backend& backend, const ArrayView& array, int threads,
                               std::span<const double> origins) {
  return read_refined(backend, array, threads, [&](Backend& home, float* values) {
    for (int64_t k = 0; k < array.columns; ++k) {
      float* column = values + k * array.rows;
      const ArrayView rounded = dense_array(column, ISO_FLOAT32, array.rows, 1, array.device);
      home.shift_values(
          {is_wide_type(array.type) ? array_column(array, k) : rounded, column, origins[k]});
    }
  });
}

Buffer<float> read_row_maxima(Backend& backend, const ArrayView& array, int threads) {
  return read_refined(backend, array, threads, [&](Backend& home, float* values) {
    if (!is_wide_type(array.type)) return;
    home.shift_values({.exact = array, .out = values, .from_row_maximum = true});
  });
}

LabelledRows read_labelled(Backend& backend, const ScoreArrays& arrays, int threads,
                           std::string_view metric) {
  const int64_t size = arrays.score.rows;
  LabelledRows rows = {read_queries(arrays)};
  if (arrays.weight) {
    rows.weights = read_columns(backend, *arrays.weight, threads);
    require_weight_values(rows.weights, "weight", threads);
    if (rows.queries.count() > 0) {
      if (rows.weights.empty()) throw InvalidArgument("weight is empty, but each query needs one");
      rows.queries = rows.queries.with_weights(download(rows.weights));
    }
  }
  rows.labels = read_columns(backend, arrays.label, threads);
  for (int64_t column = 0; column < arrays.label.columns; ++column) {
    const float* labels = rows.labels.data() + column * size;
    rows.columns.emplace_back(backend, size, labels, rows.weights.data(), rows.queries)
        .require({}, metric, "finite labels");
  }
  return rows;
}

}  // namespace isoboost
