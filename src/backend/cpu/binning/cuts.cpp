#include "backend/cpu/binning/cuts.h"

#include "backend/cpu/binning/sorted_keys.h"
#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/magnitudes.h"

namespace isoboost::cpu {
namespace {

// One thread's working memory, reused from column to column.
template <class Item>
class ColumnSorter {
 public:
  ColumnSummary summarise(const FloatView& values, CutWeights weights, ColumnRequest request) {
    if (is_long(values.rows, request)) return summarise_long(1, values, weights, {&request, 1})[0];
    sort(values, weights, request);
    if constexpr (kIsWeighted<Item>) {
      spare_.resize(items_.size());
      std::transform_inclusive_scan(items_.begin(), items_.end(), spare_.begin(), std::plus(),
                                    item_weight<Item>);
    }
    return summarise_sorted(
        std::ssize(items_), [&](int64_t i) { return item_key(items_[i]); },
        [&](int64_t i) { return kIsWeighted<Item> ? static_cast<int64_t>(spare_[i]) : i + 1; },
        request);
  }

  ColumnBuckets summarise(const FloatView& values, CutWeights weights,
                          const BucketRequest& request) {
    sort(values, weights, request);
    return join_buckets(request, items_.size(), [&](size_t i) {
      const uint32_t key = item_key(items_[i]);
      return KeyBucket{key, key, item_weight(items_[i])};
    });
  }

 private:
  // Leaves out missing values.
  template <class Request>
  void sort(FloatView values, CutWeights weights, Request request) {
    items_.resize(values.rows);
    size_t size = 0;
    for (int64_t row = 0; row < values.rows; ++row) {
      const uint32_t key = request.key(values.at(row, request.column));
      items_[size] = weighted_key<Item>(key, weights, row);
      size += key != kMissingKey;
    }
    items_.resize(size);
    radix_sort(std::span(items_), spare_);
  }

  std::vector<Item> items_;
  std::vector<Item> spare_;
};

template <class Item, class Request>
auto summarise_all(int threads, int64_t count,
                   const std::function<ToSort<Request>(int64_t)>& column) {
  std::vector<ColumnSorter<Item>> sorters(threads);
  std::vector<decltype(sorters[0].summarise({}, {}, Request{}))> summaries(count);
  parallel_for(threads, count, [&](int64_t i, int thread) {
    const auto [values, weights, request] = column(i);
    summaries[i] = sorters[thread].summarise(values, weights, request);
  });
  return summaries;
}

}  // namespace

std::vector<ColumnSummary> summarise_each(int threads, int64_t count, bool weighted,
                                          const std::function<ColumnToSort(int64_t)>& column) {
  return weighted ? summarise_all<uint64_t>(threads, count, column)
                  : summarise_all<uint32_t>(threads, count, column);
}

std::vector<ColumnBuckets> summarise_each(
    int threads, int64_t count, bool weighted,
    const std::function<ToSort<BucketRequest>(int64_t)>& column) {
  return weighted ? summarise_all<uint64_t>(threads, count, column)
                  : summarise_all<uint32_t>(threads, count, column);
}

Magnitudes CpuBackend::count_magnitudes(const float* values, int64_t size) {
  Magnitudes magnitudes = {};
  parallel_ranges(threads_, size, 4 * kRowGrain, [&](int64_t begin, int64_t end, int /*thread*/) {
    add_magnitudes<1>(values + begin, end - begin, {&magnitudes});
  });
  return magnitudes;
}

std::vector<ColumnSummary> CpuBackend::summarise_columns(const FloatView& values,
                                                         CutWeights weights,
                                                         std::span<const ColumnRequest> requests) {
  const auto long_for = [&](const ColumnRequest& request) { return is_long(values.rows, request); };
  if (std::ranges::all_of(requests, long_for)) {
    return summarise_long(threads_, values, weights, requests);
  }
  return summarise_each(threads_, std::ssize(requests), weights.weights != nullptr, [&](int64_t i) {
    return ColumnToSort{values, weights, requests[i]};
  });
}

std::vector<ColumnBuckets> CpuBackend::count_buckets(const FloatView& values, CutWeights weights,
                                                     std::span<const BucketRequest> requests) {
  return summarise_each(threads_, std::ssize(requests), weights.weights != nullptr, [&](int64_t i) {
    return ToSort<BucketRequest>{values, weights, requests[i]};
  });
}

}  // namespace isoboost::cpu
