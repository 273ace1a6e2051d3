// Ranks wide scores by one radix sort of all rows, whose order holds within each query too.
#include <cub/device/device_radix_sort.cuh>

#include "backend/cuda/cuda_backend.cuh"
#include "kernels/metric/rank_terms.h"
#include "kernels/metric/wide_scores.h"

namespace isoboost::gpu {

void CudaBackend::untie_scores(const QueriesView& /*queries*/, const ArrayView& exact,
                               float* scores, Scratch& scratch) {
  const auto size = static_cast<uint32_t>(exact.rows);
  const Scratch::Frame frame(scratch);
  uint64_t* keys = scratch.take<uint64_t>(size);
  uint32_t* rows = scratch.take<uint32_t>(size);
  for_each(gpu_, size, [exact, keys, rows] __device__(int64_t row) {
    keys[row] = wide_falling_key(exact, row);
    rows[row] = static_cast<uint32_t>(row);
  });
  cub::DoubleBuffer<uint64_t> both_keys(keys, scratch.take<uint64_t>(size));
  cub::DoubleBuffer<uint32_t> both_rows(rows, scratch.take<uint32_t>(size));
  run_cub(gpu_, scratch, [&](void* memory, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(memory, bytes, both_keys, both_rows, size, 0, 64,
                                           gpu_.stream);
  });
  keys = both_keys.Current();
  rows = both_rows.Current();
  // A thread takes a position, and gives its row the score of the first position of its tie.
  for_each(gpu_, size, [keys, rows, scores] __device__(int64_t item) {
    const auto position = static_cast<uint32_t>(item);
    const uint32_t tied_above =
        gallop(position, [&](uint32_t steps) { return keys[position - steps] == keys[position]; });
    set_score_by_position(scores[rows[position]], position - tied_above);
  });
}

void CudaBackend::shift_values(const ShiftedValues& values) {
  for_each(gpu_, values.exact.rows, [values] __device__(int64_t row) { values.write_row(row); });
}

}  // namespace isoboost::gpu
