#include <functional>
#include <numeric>

#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/data/sparse_groups.h"
#include "kernels/data/sparse_entries.h"

namespace isoboost::cpu {
namespace {

constexpr int64_t kEntryGrain = 16 * kRowGrain;
constexpr int64_t kSparseRowGrain = 2048;

template <class Work>
void for_each_index(int threads, int64_t size, int64_t grain, Work work) {
  parallel_ranges(threads, size, grain, [&](int64_t begin, int64_t end, int /*thread*/) {
    for (int64_t i = begin; i < end; ++i) work(i);
  });
}

// Fills `items` row by row, and returns where each row starts.
std::vector<uint32_t> group_by_row(int threads, const StoredEntries& stored, EntryItem* items) {
  const bool by_column = stored.format == ISO_SPARSE_CSC;
  const bool coordinates = stored.format == ISO_SPARSE_COO;
  return group_items(
      threads,
      coordinates ? stored.size()
      : by_column ? stored.columns
                  : stored.rows,
      stored.size(), stored.rows,
      [&](int64_t place, auto emit) {
        const auto line = static_cast<uint32_t>(place);
        if (coordinates) return emit(stored.major[line], make_item(stored.minor[line], line));
        for (uint32_t i = stored.major[line], end = stored.major[line + 1]; i < end; ++i) {
          const uint32_t index = stored.minor[i];
          emit(by_column ? index : line, make_item(by_column ? line : index, i));
        }
      },
      [=](uint32_t position, EntryItem item) { items[position] = item; });
}

}  // namespace

int64_t CpuBackend::read_indices(const ArrayView& source, int64_t limit, uint32_t* out) {
  int64_t first_bad = source.rows;
  visit_index_type(source.type, [&]<class T>(T /*element*/) {
    first_bad = parallel_reduce(
        threads_, source.rows, kEntryGrain, source.rows,
        [=](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            const uint64_t index = index_at<T>(source, i);
            if (index >= static_cast<uint64_t>(limit)) return i;
            if (out) out[i] = static_cast<uint32_t>(index);
          }
          return source.rows;
        },
        [](int64_t a, int64_t b) { return std::min(a, b); });
  });
  return first_bad;
}

bool CpuBackend::rows_are_ordered(const SparseView& view) {
  return parallel_reduce(
      threads_, view.rows, kSparseRowGrain, true,
      [&](int64_t row, int64_t end) {
        while (row < end && row_is_ordered(view, row)) ++row;
        return row == end;
      },
      std::logical_and());
}

SparseArrays CpuBackend::canonicalize_entries(const StoredEntries& stored) {
  const Buffer<EntryItem> items(*this, stored.size());
  const std::vector<uint32_t> from = group_by_row(threads_, stored, items.data());
  Buffer<uint32_t> starts = zeroed<uint32_t>(*this, stored.rows + 1);
  uint32_t* to = starts.data();
  using Merge = uint32_t (*)(const StoredEntries&, EntryItem*, uint32_t);
  const Merge merge = visit_element_type(stored.values.type, []<class T>(T /*element*/) -> Merge {
    return [](const StoredEntries& all, EntryItem* own, uint32_t size) {
      return merge_items<T>(all, own, size);
    };
  });
  for_each_index(threads_, stored.rows, kSparseRowGrain, [&](int64_t row) {
    const std::span own(items.data() + from[row], from[row + 1] - from[row]);
    if (!std::ranges::is_sorted(own)) std::ranges::sort(own);
    to[row + 1] = merge(stored, own.data(), static_cast<uint32_t>(own.size()));
  });
  std::partial_sum(to, to + starts.size(), to);
  Buffer<uint32_t> indices(*this, to[stored.rows]);
  Buffer<float> values(*this, to[stored.rows]);
  for_each_index(threads_, stored.rows, kSparseRowGrain, [&](int64_t row) {
    unpack_items(items.data() + from[row], to[row + 1] - to[row], indices.data() + to[row],
                 values.data() + to[row]);
  });
  return {std::move(starts), std::move(indices), std::move(values)};
}

void CpuBackend::entries_to_dense(const SparseView& view, float* out) {
  for_each_index(threads_, view.rows, kSparseRowGrain, [&](int64_t row) {
    for (uint32_t i = view.starts[row]; i < view.starts[row + 1]; ++i) {
      out[row * view.columns + view.indices[i]] = view.values[i];
    }
  });
}

void CpuBackend::gather_entries(const EntryGather& job) {
  for_each_index(threads_, job.count, kSparseRowGrain,
                 [&](int64_t row) { gather_row(job, row, 0, 1); });
}

void CpuBackend::align_entries(const RowSource& rows, const ColumnSource* targets,
                               const float* codes, uint32_t* indices, float* values) {
  for_each_index(threads_, rows.entries(), kEntryGrain,
                 [&](int64_t i) { align_entry(rows, i, targets, codes, indices, values); });
}

}  // namespace isoboost::cpu
