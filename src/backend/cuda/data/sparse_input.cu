#include <bit>
#include <cub/device/device_radix_sort.cuh>

#include "backend/cuda/data/sparse.cuh"
#include "kernels/data/sparse_entries.h"

namespace isoboost::gpu {
namespace {

// `from_end` counts from the end, so that a maximum that starts at zero finds the first.
template <class T>
void convert_indices(const Gpu& gpu, ArrayView source, uint64_t limit, uint32_t* out,
                     uint32_t* from_end) {
  for_each(gpu, source.rows, [=] __device__(int64_t i) {
    const uint64_t index = index_at<T>(source, i);
    if (index >= limit) atomicMax(from_end, static_cast<uint32_t>(source.rows - i));
    if (out) out[i] = static_cast<uint32_t>(index);
  });
}

// A key is a row above a column, and a place is that of the entry in the caller's arrays.
void make_keys(const Gpu& gpu, StoredEntries stored, uint64_t* keys, uint32_t* places) {
  for_each(gpu, stored.size(), [=] __device__(int64_t i) {
    const auto place = static_cast<uint32_t>(i);
    const bool by_column = stored.format == ISO_SPARSE_CSC;
    const uint32_t major =
        stored.format == ISO_SPARSE_COO
            ? stored.major[i]
            : line_of(stored.major, by_column ? stored.columns : stored.rows, place);
    const uint32_t minor = stored.minor[i];
    keys[i] = by_column ? uint64_t{minor} << 32 | major : uint64_t{major} << 32 | minor;
    places[i] = place;
  });
}

// Finds where each row starts among the sorted keys, and then turns them into items.
void make_items(const Gpu& gpu, int64_t rows, int64_t size, uint64_t* keys, const uint32_t* places,
                uint32_t* starts) {
  for_each(gpu, rows + 1, [=] __device__(int64_t row) {
    const auto before = [&](int64_t i) { return static_cast<int64_t>(keys[i] >> 32) < row; };
    starts[row] = static_cast<uint32_t>(math::partition_point(size, before));
  });
  for_each(gpu, size, [=] __device__(int64_t i) {
    keys[i] = make_item(static_cast<uint32_t>(keys[i]), places[i]);
  });
}

template <class T>
void merge_rows(const Gpu& gpu, StoredEntries stored, const uint32_t* starts, EntryItem* items,
                uint64_t* sizes) {
  for_each(gpu, stored.rows, [=] __device__(int64_t row) {
    sizes[row] = merge_items<T>(stored, items + starts[row], starts[row + 1] - starts[row]);
  });
}

void unpack_rows(const Gpu& gpu, int64_t rows, const EntryItem* items, const uint32_t* from,
                 const uint64_t* to, uint32_t* starts, uint32_t* indices, float* values) {
  for_each(gpu, rows + 1, [=] __device__(int64_t row) {
    starts[row] = static_cast<uint32_t>(to[row]);
    if (row == rows) return;
    unpack_items(items + from[row], static_cast<uint32_t>(to[row + 1] - to[row]), indices + to[row],
                 values + to[row]);
  });
}

}  // namespace

void sort_pairs(CudaBackend& backend, Buffer<uint64_t>& keys, Buffer<uint32_t>& values, int bits) {
  const auto size = static_cast<uint32_t>(keys.size());
  if (size == 0) return;
  Buffer<uint64_t> other_keys(backend, size);
  Buffer<uint32_t> other_values(backend, size);
  Buffer<std::byte> temporary;
  cub::DoubleBuffer<uint64_t> both_keys(keys.data(), other_keys.data());
  cub::DoubleBuffer<uint32_t> both_values(values.data(), other_values.data());
  const Gpu& gpu = backend.gpu();
  run_cub(
      gpu, [&](size_t bytes) { return (temporary = Buffer<std::byte>(backend, bytes)).data(); },
      [&](void* memory, size_t& bytes) {
        return cub::DeviceRadixSort::SortPairs(memory, bytes, both_keys, both_values, size, 0, bits,
                                               gpu.stream);
      });
  if (both_keys.Current() != keys.data()) keys = std::move(other_keys);
  if (both_values.Current() != values.data()) values = std::move(other_values);
}

int64_t CudaBackend::read_indices(const ArrayView& source, int64_t limit, uint32_t* out) {
  const Buffer<uint32_t> from_end = zeroed<uint32_t>(*this, 1);
  visit_index_type(source.type, [&](auto element) {
    convert_indices<decltype(element)>(gpu_, source, limit, out, from_end.data());
  });
  return source.rows - download(from_end)[0];
}

bool CudaBackend::rows_are_ordered(const SparseView& view) {
  const Buffer<uint32_t> disorder = zeroed<uint32_t>(*this, 1);
  for_each(gpu_, view.rows, [=, found = disorder.data()] __device__(int64_t row) {
    if (!row_is_ordered(view, row)) atomicOr(found, 1U);
  });
  return download(disorder)[0] == 0;
}

SparseArrays CudaBackend::canonicalize_entries(const StoredEntries& stored) {
  const int64_t rows = stored.rows;
  Buffer<uint64_t> items(*this, stored.size());
  const Buffer<uint32_t> from(*this, rows + 1);
  {
    Buffer<uint32_t> places(*this, stored.size());
    make_keys(gpu_, stored, items.data(), places.data());
    sort_pairs(*this, items, places,
               32 + static_cast<int>(std::bit_width(static_cast<uint64_t>(rows))));
    make_items(gpu_, rows, stored.size(), items.data(), places.data(), from.data());
  }
  const Buffer<uint64_t> to = zeroed<uint64_t>(*this, rows + 1);
  visit_element_type(stored.values.type, [&](auto element) {
    merge_rows<decltype(element)>(gpu_, stored, from.data(), items.data(), to.data());
  });
  Scratch scratch(*this);
  exclusive_scan(to.data(), rows + 1, scratch);
  const uint64_t kept = download(*this, to.data() + rows, 1)[0];
  SparseArrays tidy = {Buffer<uint32_t>(*this, rows + 1), Buffer<uint32_t>(*this, kept),
                       Buffer<float>(*this, kept)};
  unpack_rows(gpu_, rows, items.data(), from.data(), to.data(), tidy.starts.data(),
              tidy.indices.data(), tidy.values.data());
  return tidy;
}

void CudaBackend::entries_to_dense(const SparseView& view, float* out) {
  for_each(gpu_, view.entries, [=] __device__(int64_t i) {
    const int64_t row = line_of(view.starts, view.rows, static_cast<uint32_t>(i));
    out[row * view.columns + view.indices[i]] = view.values[i];
  });
}

void CudaBackend::gather_entries(const EntryGather& job) {
  for_each(gpu_, job.count * kWarp, [=] __device__(int64_t i) {
    gather_row(job, i / kWarp, static_cast<uint32_t>(i % kWarp), kWarp);
  });
}

void CudaBackend::align_entries(const RowSource& rows, const ColumnSource* targets,
                                const float* codes, uint32_t* indices, float* values) {
  for_each(gpu_, rows.entries(),
           [=] __device__(int64_t i) { align_entry(rows, i, targets, codes, indices, values); });
}

}  // namespace isoboost::gpu
