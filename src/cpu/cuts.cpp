#include "cpu/cuts.h"

#include <bit>
#include <numeric>

#include "cpu/cpu_backend.h"
#include "cpu/magnitudes.h"

namespace isoboost::cpu {
namespace {

// An item is a key or, with weights, a key above its weight.
template <class Item>
uint32_t key_of(Item item) {
  return static_cast<uint32_t>(item >> (8 * sizeof(Item) - 32));
}

// Sorts by key, a digit at a time from the lowest. The two vectors may swap.
template <class Item>
void radix_sort(std::vector<Item>& items, std::vector<Item>& spare) {
  constexpr int kBits = 11, kDigits = 3;
  constexpr uint32_t kMask = (1U << kBits) - 1;
  if (items.size() < 256) return std::sort(items.begin(), items.end());
  std::array<std::array<uint32_t, kMask + 1>, kDigits> counts = {};
  for (const Item item : items) {
    for (int digit = 0; digit < kDigits; ++digit) {
      ++counts[digit][key_of(item) >> digit * kBits & kMask];
    }
  }
  spare.resize(items.size());
  for (int digit = 0; digit < kDigits; ++digit) {
    auto& next = counts[digit];
    if (std::ranges::max(next) == items.size()) continue;
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
    for (const Item item : items) spare[next[key_of(item) >> digit * kBits & kMask]++] = item;
    items.swap(spare);
  }
}

// key(i) is the ith of the sorted keys, and through(i) the weight of those up to it.
template <class KeyAt, class WeightThrough>
ColumnSummary summarise_sorted(int64_t size, KeyAt key, WeightThrough through,
                               ColumnRequest request) {
  ColumnSummary summary;
  for (int64_t i = 0; i < size && summary.distinct.size() <= request.max_values; ++i) {
    if (i == 0 || key(i) != key(i - 1)) summary.distinct.push_back(math::from_ordered_key(key(i)));
  }
  if (summary.distinct.size() <= request.max_values) return summary;
  summary = {.complete = false};
  for (uint32_t i = 0; !request.categorical && i < request.max_values; ++i) {
    summary.quantiles.push_back(pick_quantile(size, key, through, i, request.max_values));
  }
  return summary;
}

// Cuts the range of some keys into cells, the more finely where there are more of them.
class KeyGrid {
 public:
  KeyGrid(std::span<const uint32_t> keys, uint64_t cells) {
    std::array<uint32_t, kParts> counts = {};
    for (const uint32_t key : keys) ++counts[key >> kLowBits];
    for (int part = 0; part < kParts; ++part) {
      const int bits = std::min<int>(kLowBits, std::bit_width(counts[part] * cells / keys.size()));
      parts_[part] = {size_, static_cast<uint32_t>(kLowBits - bits)};
      size_ += counts[part] > 0 ? 1U << bits : 0;
    }
  }

  uint32_t size() const { return size_; }
  uint32_t cell(uint32_t key) const {
    const auto [first, shift] = parts_[key >> kLowBits];
    return first + ((key & ((1U << kLowBits) - 1)) >> shift);
  }

 private:
  static constexpr int kLowBits = 20, kParts = 1 << (32 - kLowBits);

  std::array<std::pair<uint32_t, uint32_t>, kParts> parts_;
  uint32_t size_ = 0;
};

// The summary of a long column, from sorting only the cells that hold a quantile. Any other cell
// counts as that many of its least key, which changes no quantile and no successor of one.
ColumnSummary summarise_by_cells(std::vector<uint32_t>& keys, std::vector<uint32_t>& spare,
                                 ColumnRequest request) {
  struct Cell {
    uint32_t count = 0, low = UINT32_MAX, high = 0;
  };
  const KeyGrid grid(keys, uint64_t{32} * request.max_values);
  std::vector<Cell> cells(grid.size());
  for (const uint32_t key : keys) {
    Cell& cell = cells[grid.cell(key)];
    cell = {cell.count + 1, std::min(cell.low, key), std::max(cell.high, key)};
  }
  const bool may_be_complete =
      std::ranges::count_if(cells, &Cell::count) <= int64_t{request.max_values};
  std::vector<uint8_t> opened(cells.size());
  int64_t seen = 0, quantile = 0;
  for (size_t i = 0; i < cells.size(); ++i) {
    seen += cells[i].count;
    const int64_t first = quantile;
    while (quantile_target(std::ssize(keys), quantile, request.max_values) < seen) ++quantile;
    opened[i] = cells[i].low < cells[i].high && (may_be_complete || quantile > first);
  }
  size_t kept = 0;
  for (const uint32_t key : keys) {
    keys[kept] = key;
    kept += opened[grid.cell(key)];
  }
  keys.resize(kept);
  radix_sort(keys, spare);

  std::vector<std::pair<uint32_t, uint32_t>> sorted;  // a key, and the count through it
  uint32_t through = 0;
  const auto append = [&](uint32_t key, uint32_t count) {
    if (sorted.empty() || sorted.back().first != key) sorted.emplace_back(key, 0);
    sorted.back().second = through += count;
  };
  for (size_t i = 0, next = 0; i < cells.size(); ++i) {
    if (!opened[i] && cells[i].count > 0) append(cells[i].low, cells[i].count);
    for (uint32_t j = 0; opened[i] && j < cells[i].count; ++j) append(keys[next++], 1);
  }
  return summarise_sorted(
      std::ssize(sorted), [&](int64_t i) { return sorted[i].first; },
      [&](int64_t i) { return int64_t{sorted[i].second}; }, request);
}

// One thread's working memory, reused from column to column.
template <class Item>
class ColumnSorter {
 public:
  ColumnSummary summarise(const FloatView& values, CutWeights weights, ColumnRequest request) {
    read(values, weights, request);
    if constexpr (!kWeighted) {
      if (items_.size() >= std::max<size_t>(size_t{256} * request.max_values, 32768)) {
        return summarise_by_cells(items_, spare_, request);
      }
    }
    radix_sort(items_, spare_);
    if constexpr (kWeighted) {
      spare_.resize(items_.size());
      std::transform_inclusive_scan(items_.begin(), items_.end(), spare_.begin(), std::plus(),
                                    [](Item item) { return item & UINT32_MAX; });
    }
    return summarise_sorted(
        std::ssize(items_), [&](int64_t i) { return key_of(items_[i]); },
        [&](int64_t i) { return kWeighted ? static_cast<int64_t>(spare_[i]) : i + 1; }, request);
  }

  ColumnCells summarise(const FloatView& values, CutWeights weights, const CellRequest& request) {
    read(values, weights, request);
    radix_sort(items_, spare_);
    return join_cells(request, items_.size(), [&](size_t i) {
      const uint32_t key = key_of(items_[i]);
      return KeyCell{key, key, kWeighted ? static_cast<int64_t>(items_[i] & UINT32_MAX) : 1};
    });
  }

 private:
  static constexpr bool kWeighted = sizeof(Item) == 8;

  // Leaves out missing values.
  template <class Request>
  void read(FloatView values, CutWeights weights, Request request) {
    items_.resize(values.rows);
    size_t size = 0;
    for (int64_t row = 0; row < values.rows; ++row) {
      const uint32_t key = request.key(values.at(row, request.column));
      if constexpr (kWeighted) {
        items_[size] = Item{key} << 32 | weights.at(row);
      } else {
        items_[size] = key;
      }
      size += key != kMissingKey;
    }
    items_.resize(size);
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

std::vector<ColumnCells> summarise_each(int threads, int64_t count, bool weighted,
                                        const std::function<ToSort<CellRequest>(int64_t)>& column) {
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
  return summarise_each(threads_, std::ssize(requests), weights.weights != nullptr, [&](int64_t i) {
    return ColumnToSort{values, weights, requests[i]};
  });
}

std::vector<ColumnCells> CpuBackend::count_cells(const FloatView& values, CutWeights weights,
                                                 std::span<const CellRequest> requests) {
  return summarise_each(threads_, std::ssize(requests), weights.weights != nullptr, [&](int64_t i) {
    return ToSort<CellRequest>{values, weights, requests[i]};
  });
}

}  // namespace isoboost::cpu
