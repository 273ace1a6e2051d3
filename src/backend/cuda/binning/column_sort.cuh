// Sorts a batch of a table's columns by the keys that their requests give.
#pragma once

#include <bit>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "backend/cuda/runtime/grid.cuh"
#include "backend/cuda/runtime/launch.cuh"
#include "base/scratch.h"
#include "kernels/binning/quantile.h"
#include "kernels/data/array_view.h"

namespace isoboost::gpu {

// Each column takes `rows` keys, with its missing values last.
struct SortedColumns {
  const uint32_t* keys;
  int64_t key_step;
  int64_t rows;
  const uint64_t* weight_through = nullptr;  // running over the whole batch; null without weights

  __device__ uint32_t key(int64_t column, int64_t i) const {
    return keys[(column * rows + i) * key_step];
  }
};

// `weights_out` may be null.
template <class Request>
void gather_keys(const Gpu& gpu, FloatView values, CutWeights weights, const Request* requests,
                 int64_t columns, uint64_t* keys, uint32_t* weights_out) {
  const ElementOrder order = memory_order(values, columns);
  for_each(gpu, values.rows * columns, [=] __device__(int64_t i) {
    const auto [row, place] = order.element(i);
    const Request request = requests[place];
    keys[i] = static_cast<uint64_t>(place) << 32 | request.key(values.at(row, request.column));
    if (weights_out) weights_out[i] = weights.at(row);
  });
}

inline void widen(const Gpu& gpu, const uint32_t* from, int64_t size, uint64_t* to) {
  for_each(gpu, size, [=] __device__(int64_t i) { to[i] = from[i]; });
}

// One sort serves them all, since a key holds its column's place in the batch above the value.
template <class Request>
SortedColumns sort_together(const Gpu& gpu, const FloatView& values, CutWeights weights,
                            const Request* requests, int64_t columns, Scratch& scratch) {
  const auto size = static_cast<uint32_t>(values.rows * columns);
  const int bits = 32 + static_cast<int>(std::bit_width(static_cast<uint64_t>(columns - 1)));
  cub::DoubleBuffer<uint64_t> keys(scratch.take<uint64_t>(size), scratch.take<uint64_t>(size));
  if (!weights.weights) {
    gather_keys(gpu, values, weights, requests, columns, keys.Current(), nullptr);
    run_cub(gpu, scratch, [&](void* memory, size_t& bytes) {
      return cub::DeviceRadixSort::SortKeys(memory, bytes, keys, size, 0, bits, gpu.stream);
    });
    return {reinterpret_cast<uint32_t*>(keys.Current()), 2, values.rows};
  }
  cub::DoubleBuffer<uint32_t> row_weights(scratch.take<uint32_t>(size),
                                          scratch.take<uint32_t>(size));
  gather_keys(gpu, values, weights, requests, columns, keys.Current(), row_weights.Current());
  run_cub(gpu, scratch, [&](void* memory, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(memory, bytes, keys, row_weights, size, 0, bits,
                                           gpu.stream);
  });
  uint64_t* through = keys.Alternate();
  widen(gpu, row_weights.Current(), size, through);
  run_cub(gpu, scratch, [&](void* memory, size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(memory, bytes, through, through, size, gpu.stream);
  });
  return {reinterpret_cast<uint32_t*>(keys.Current()), 2, values.rows, through};
}

// For columns that are long enough to fill the GPU, whose keys then take half the bytes.
template <class Request>
SortedColumns sort_apart(const Gpu& gpu, FloatView values, const Request* requests, int64_t columns,
                         Scratch& scratch) {
  // Each is sorted into the place that the one before it has left.
  uint32_t* sorted = scratch.take<uint32_t>((columns + 1) * values.rows);
  uint32_t* unsorted = sorted + values.rows;
  // Eight neighbouring threads write one sector, and the next eight read beside them.
  const int64_t runs = math::ceil_div<int64_t>(values.rows, 8) * columns;
  for_each(gpu, 8 * runs, [=] __device__(int64_t i) {
    const auto run = static_cast<uint32_t>(i / 8), count = static_cast<uint32_t>(columns);
    const int64_t place = run % count, row = int64_t{run / count} * 8 + i % 8;
    if (row >= values.rows) return;
    const Request request = requests[place];
    unsorted[place * values.rows + row] = request.key(values.at(row, request.column));
  });
  for (int64_t first = 0; first < columns * values.rows; first += values.rows) {
    const Scratch::Frame frame(scratch);
    run_cub(gpu, scratch, [&](void* memory, size_t& bytes) {
      return cub::DeviceRadixSort::SortKeys(memory, bytes, unsorted + first, sorted + first,
                                            static_cast<uint32_t>(values.rows), 0, 32, gpu.stream);
    });
  }
  return {sorted, 1, values.rows};
}

inline bool is_sorted_apart(const FloatView& values, CutWeights weights) {
  return values.rows >= 1 << 22 && !weights.weights;
}

template <class Request>
SortedColumns sort_columns(const Gpu& gpu, const FloatView& values, CutWeights weights,
                           const Request* requests, int64_t columns, Scratch& scratch) {
  if (is_sorted_apart(values, weights)) return sort_apart(gpu, values, requests, columns, scratch);
  return sort_together(gpu, values, weights, requests, columns, scratch);
}

}  // namespace isoboost::gpu
