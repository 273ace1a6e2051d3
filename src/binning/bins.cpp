#include "binning/bins.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace isoboost {
namespace {

BinPage shape_for(const Cuts& cuts, int64_t rows, bool sparse, uint32_t entries, bool cached) {
  const auto features = static_cast<int32_t>(cuts.features.size());
  const bool one_byte =
      std::ranges::all_of(cuts.features, [](FeatureBins bins) { return bins.size() <= 256; });
  const auto width = static_cast<int32_t>(std::bit_ceil(static_cast<uint32_t>(features)));
  BinPage page = {.rows = rows,
                  .features = features,
                  .tile_width = std::clamp(width, 4, BinPage::kMaxTileWidth),
                  .layout = sparse     ? BinLayout::kSparse
                            : one_byte ? BinLayout::kDense8
                                       : BinLayout::kDense16,
                  .entries = entries};
  // A disk or the bus would be asked for each pair twice.
  if (one_byte && !cached) page.paired = page.tiles() / 2 * 2 * page.tile_width;
  return page;
}

size_t bin_bytes(const BinPage& page) {
  return visit_bin_type(page.layout, [](auto bin) { return sizeof(bin); });
}

// Sparse bins have data even without entries, since that is how a RowSource knows that it has bins.
size_t data_bytes(const BinPage& page) {
  if (page.is_sparse()) return sizeof(uint32_t) * std::max(page.entries, 1U);
  return page.rows * page.padded_features() * bin_bytes(page);
}

// Empty for dense rows.
Buffer<uint32_t> copy_starts(Backend& backend, const RowSource& values) {
  Buffer<uint32_t> starts(backend, values.is_sparse() ? values.floats.rows + 1 : 0);
  backend.copy(starts.data(), values.starts(), starts.bytes());
  return starts;
}

}  // namespace

Bins::Bins(Backend& backend, int64_t rows, Buffer<uint32_t>&& starts, uint32_t entries, Cuts cuts,
           std::shared_ptr<Memory> cache)
    : cuts_(std::move(cuts)),
      cache_(std::move(cache)),
      shape_(shape_for(cuts_, rows, !starts.empty(), entries, cache_ != nullptr)),
      features_(upload(backend, cuts_.features)),
      edges_(upload(backend, cuts_.edges)),
      data_({*storage_for(backend), data_bytes(shape_)}),
      starts_(std::move(starts)) {}

Bins::Bins(Backend& backend, int64_t rows, Cuts cuts, std::shared_ptr<Memory> cache)
    : Bins(backend, rows, {}, 0, std::move(cuts), std::move(cache)) {}

Bins::Bins(Backend& backend, Buffer<uint32_t> starts, uint32_t entries, Cuts cuts,
           std::shared_ptr<Memory> cache)
    : Bins(backend, static_cast<int64_t>(starts.size()) - 1, std::move(starts), entries,
           std::move(cuts), std::move(cache)) {}

Bins::Bins(Backend& backend, const RowSource& values, Cuts cuts)
    : Bins(backend, values.floats.rows, copy_starts(backend, values), values.entries(),
           std::move(cuts), nullptr) {
  if (values.is_sparse()) {
    backend.bin_entries(values.sparse, page(backend));
  } else {
    backend.bin_values(values.floats, page(backend));
  }
}

void Bins::fill(Backend& backend, int64_t first_row, const FloatView& values) {
  const BinPage whole = page(backend);
  const size_t size = bin_bytes(whole);
  BinPage part = whole;
  part.rows = values.rows;
  const Buffer<std::byte> binned(backend, data_bytes(part));
  part.data = binned.data();
  backend.bin_values(values, part);
  for (int32_t first = 0; first < whole.features; first += whole.row_step(first)) {
    backend.copy(static_cast<std::byte*>(whole.data) + whole.index(first_row, first) * size,
                 binned.data() + part.index(0, first) * size,
                 part.rows * part.row_step(first) * size);
  }
}

void Bins::gather(Backend& backend, const Bins& source, const RowChoice& rows) {
  const BinPage from = source.page(backend), to = page(backend);
  const auto size = static_cast<int64_t>(bin_bytes(from));
  const auto gather_tiles = [&](int32_t first, int32_t end) {
    if (first == end) return;
    const int32_t step = from.row_step(first);
    rows.gather(backend, {.from = static_cast<std::byte*>(from.data) + from.index(0, first) * size,
                          .from_rows = from.rows,
                          .layers = (end - first) / step,
                          .width = step * size / int64_t{sizeof(uint32_t)},
                          .to = static_cast<std::byte*>(to.data) + to.index(0, first) * size});
  };
  gather_tiles(0, from.paired);
  gather_tiles(from.paired, from.padded_features());
}

std::shared_ptr<Memory> Bins::storage_for(Memory& memory) const {
  if (cache_ && cache_->device() == memory.device()) return cache_;
  if (cache_ && memory.device().is_gpu()) return open_pinned(memory.device().ordinal);
  return memory.shared_from_this();
}

BinPage Bins::page(Memory& memory) const {
  BinPage page = shape_;
  page.data = const_cast<std::byte*>(data_.on(*storage_for(memory)));
  page.feature_bins = features_.on(memory);
  page.edges = edges_.on(memory);
  page.starts = starts_.on(memory);
  return page;
}

TrainingSet::TrainingSet(Backend& backend, std::shared_ptr<const Bins> bins)
    : bins_(std::move(bins)) {
  const Cuts& cuts = bins_->cuts();
  const BinPage page = bins_->page(backend);
  const int64_t stride = math::ceil_div(page.rows, kColumnAlignment) * kColumnAlignment;
  const auto storage = bins_->storage_for(backend);
  if (page.is_sparse()) {
    columns_ = backend.index_entries(page, static_cast<uint32_t>(cuts.edges.size()), *storage);
  } else {
    columns_ = Buffer<std::byte>(*storage, stride * page.features * bin_bytes(page));
    backend.transpose_bins(page, columns_.data(), stride);
  }

  std::vector<int32_t> categorical;
  uint32_t words = 0;
  for (int32_t feature = 0; feature < page.features; ++feature) {
    if (!cuts.features[feature].categorical) continue;
    categorical.push_back(feature);
    words = std::max(words, cuts.features[feature].values / 32 + 1);
  }
  categorical_features_ = upload(backend, categorical);
  view_ = {.page = page,
           .columns = columns_.data(),
           .column_stride = stride,
           .host_features = cuts.features,
           .categorical_features = categorical_features_.data(),
           .categorical_count = static_cast<int32_t>(categorical.size()),
           .total_bins = static_cast<uint32_t>(cuts.edges.size()),
           .most_bins = std::ranges::max(cuts.features, {}, &FeatureBins::size).size(),
           .category_words = words};

  constexpr int32_t kLeastFewValued = 128;  // which pays for another launch
  std::vector<int32_t> order(page.features);
  std::iota(order.begin(), order.end(), 0);
  const auto few_end = std::stable_partition(order.begin(), order.end(), [&](int32_t feature) {
    return cuts.features[feature].values <= kFewValues;
  });
  if (few_end - order.begin() < kLeastFewValued) return;
  search_order_ = upload(backend, order);
  view_.search_order = search_order_.data();
  view_.few_valued_count = static_cast<int32_t>(few_end - order.begin());
}

}  // namespace isoboost
