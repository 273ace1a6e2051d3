#include <cstdlib>

#include "backend/cuda/cuda_backend.cuh"
#include "backend/cuda/runtime/grid.cuh"
#include "backend/cuda/runtime/warp.cuh"

namespace isoboost::gpu {
namespace {

template <class T>
void convert(const Gpu& gpu, ArrayView source, float missing, FloatSink out) {
  const ElementOrder order = memory_order(source);
  for_each(gpu, source.rows * source.columns, [=] __device__(int64_t i) {
    const auto [row, column] = order.element(i);
    out.at(row, column) = nan_if_missing(static_cast<float>(source.at<T>(row, column)), missing);
  });
}

// Mapping: the grid strides over the values. `total` must be zeroed.
__global__ void sum_fingerprints(FloatView values, ElementOrder order, Fingerprint* total) {
  Fingerprint own = {};
  for (int64_t i = first_item(); i < values.rows * values.columns; i += item_stride()) {
    const ElementIndex element = order.element(i);
    own.add(element.row * values.columns + element.column, values.at(element.row, element.column));
  }
  add_from_warp(&total->sum, own.sum);
  add_from_warp(&total->count, own.count);
}

}  // namespace

void CudaBackend::to_float(const ArrayView& source, float missing, FloatSink out) {
  visit_element_type(source.type,
                     [&](auto element) { convert<decltype(element)>(gpu_, source, missing, out); });
}

void CudaBackend::fill(float* out, int64_t size, float value) {
  for_each(gpu_, size, [=] __device__(int64_t i) { out[i] = value; });
}

int64_t CudaBackend::find_invalid(const float* values, int64_t size, ValueRule rule) {
  // Counted from the end, so that a maximum that starts at zero finds the first.
  const Buffer<unsigned long long> from_end = zeroed<unsigned long long>(*this, 1);
  for_each(gpu_, size, [=, found = from_end.data()] __device__(int64_t i) {
    if (!rule.allows(values[i])) atomicMax(found, size - i);
  });
  return size - static_cast<int64_t>(download(from_end)[0]);
}

std::vector<uint32_t> CudaBackend::column_flags(const FloatView& values) {
  const Buffer<uint32_t> flags = zeroed<uint32_t>(*this, values.columns);
  const ElementOrder order = memory_order(values);
  for_each(gpu_, values.rows * values.columns, [=, out = flags.data()] __device__(int64_t i) {
    const auto [row, column] = order.element(i);
    const uint32_t found = flags_of(values.at(row, column));
    // Once a flag is seen to be set, no more atomics queue up for it.
    if (found && (found & ~__ldcg(out + column))) atomicOr(out + column, found);
  });
  return download(flags);
}

void CudaBackend::align_columns(const RowSource& rows, const ColumnSource* sources, int32_t count,
                                const float* codes, float* out) {
  for_each(gpu_, rows.floats.rows * count, [=] __device__(int64_t i) {
    out[i] = aligned_value(rows, i / count, sources[i % count], codes);
  });
}

void CudaBackend::gather_rows(const RowGather& job) {
  for_each(gpu_, job.layers * job.count * job.width, [=] __device__(int64_t word) {
    const int64_t row = word / job.width;
    const int64_t first = job.source(row / job.count, row % job.count);
    static_cast<uint32_t*>(job.to)[word] =
        static_cast<const uint32_t*>(job.from)[first + word % job.width];
  });
}

Fingerprint CudaBackend::fingerprint(const FloatView& values) {
  const Buffer<Fingerprint> total = zeroed<Fingerprint>(*this, 1);
  launch(gpu_, sum_fingerprints, strided(gpu_, values.rows * values.columns), values,
         memory_order(values), total.data());
  return download(total)[0];
}

}  // namespace isoboost::gpu
