#include "backend/cuda/cuda_backend.cuh"
#include "backend/cuda/runtime/grid.cuh"

namespace isoboost::gpu {
namespace {

template <class T>
void raise_roundings(const Gpu& gpu, ArrayView source, float missing, Rounding* all) {
  const ElementOrder order = memory_order(source);
  for_each(gpu, source.rows * source.columns, [=] __device__(int64_t i) {
    const auto [row, column] = order.element(i);
    const Rounding own = Rounding::of(exact_value(source.at<T>(row, column)), missing);
    if (!own.changed) return;
    // Once a field is seen to be high enough, no more atomics queue up for it.
    const auto raise = [](uint32_t* field, uint32_t value) {
      if (value > __ldcg(field)) atomicMax(field, value);
    };
    raise(&all[column].changed, own.changed);
    raise(&all[column].highest_key, own.highest_key);
    raise(&all[column].inverse_of_lowest_key, own.inverse_of_lowest_key);
  });
}

template <class T>
void write_exact(const Gpu& gpu, ArrayView column, ExactEntry* out) {
  for_each(gpu, column.rows, [=] __device__(int64_t row) {
    out[row] = ExactEntry::of(exact_value(column.at<T>(row, 0)), row);
  });
}

}  // namespace

std::vector<Rounding> CudaBackend::find_rounding(const ArrayView& source, float missing) {
  const Buffer<Rounding> all = zeroed<Rounding>(*this, source.columns);
  visit_element_type(source.type, [&](auto element) {
    using T = decltype(element);
    if constexpr (kExceedsFloat<T>) raise_roundings<T>(gpu_, source, missing, all.data());
  });
  return download(all);
}

void CudaBackend::read_exact(const ArrayView& column, ExactEntry* out) {
  visit_element_type(column.type,
                     [&](auto element) { write_exact<decltype(element)>(gpu_, column, out); });
}

}  // namespace isoboost::gpu
