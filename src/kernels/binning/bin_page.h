// How bins are laid out in memory, and how a value finds its bin.
#pragma once

#include "kernels/data/sparse_view.h"

namespace isoboost {

// One feature's bins: `values` bins of present values in rising order, then one for missing values
// if `has_missing` is set.
struct FeatureBins {
  uint32_t first;  // the index of its first bin in a histogram, and in BinPage::edges
  uint32_t values;
  bool has_missing;
  bool categorical;

  HOST_DEVICE uint32_t size() const { return values + has_missing; }
};

// Finishes the binary searches for some values of one feature. `edges` has the lower edge of each
// of its `size` bins. On entry, the bin of values[i] must be among the `span` bins from bins[i] on.
// On return, bins[i] is the last bin whose edge is at most the value, 0 for a value below all
// edges, or `size` for NaN. The searches take the same steps and do not branch, so they overlap.
template <int kCount>
HOST_DEVICE void narrow_bins(const float (&values)[kCount], const float* edges, uint32_t size,
                             uint32_t span, uint32_t (&bins)[kCount]) {
  while (span > 1) {
    const uint32_t half = span / 2;
    for (int i = 0; i < kCount; ++i)
      bins[i] += half & -uint32_t{edges[bins[i] + half] <= values[i]};
    span -= half;
  }
  for (int i = 0; i < kCount; ++i) bins[i] = math::is_nan(values[i]) ? size : bins[i];
}

// Finds the bins of some values of one feature, searching all of its `size` bins.
template <int kCount>
HOST_DEVICE void find_bins(const float (&values)[kCount], const float* edges, uint32_t size,
                           uint32_t (&bins)[kCount]) {
  for (int i = 0; i < kCount; ++i) bins[i] = 0;
  narrow_bins(values, edges, size, size, bins);
}

enum class BinLayout : uint8_t { kDense8, kDense16, kSparse };

// Calls visit(Bin{}) with an integer type that holds any bin of one feature.
template <class Visit>
auto visit_bin_type(BinLayout layout, Visit visit) {
  return layout == BinLayout::kDense8 ? visit(uint8_t{}) : visit(uint16_t{});
}

// The bins of consecutive rows. In the dense layouts, features are cut into tiles of `tile_width`,
// and each tile is row-major, so that a histogram pass reads one whole memory sector for each row.
// Padding holds bin 0. Tiles of one-byte bins may be interleaved in pairs, whose rows fill the 64
// bytes that memory delivers at a time.
//
// The sparse layout has no tiles. Its data is a uint32_t for each present value, row by row and
// rising within a row: the value's bin, numbered among the bins of all features.
struct BinPage {
  static constexpr int32_t kMaxTileWidth = 32;

  void* data;
  int64_t rows;
  int32_t features;
  int32_t tile_width;  // a power of two, at least 4
  int32_t paired;      // the features below this number are in pairs of tiles
  BinLayout layout;
  const FeatureBins* feature_bins;
  const float* edges;      // the least value of each bin; NaN for a bin of missing values
  const uint32_t* starts;  // in the sparse layout, as in a SparseView
  uint32_t entries;

  HOST_DEVICE bool is_sparse() const { return layout == BinLayout::kSparse; }
  HOST_DEVICE const uint32_t* sparse_bins() const { return static_cast<const uint32_t*>(data); }
  HOST_DEVICE uint32_t sparse_bin(int64_t row, int32_t feature) const {
    const FeatureBins own = feature_bins[feature];
    const uint32_t begin = starts[row], end = starts[row + 1];
    const uint32_t found = begin + first_at_least(sparse_bins() + begin, end - begin, own.first);
    return found < end ? math::min(sparse_bins()[found] - own.first, own.values) : own.values;
  }

  HOST_DEVICE int32_t tiles() const { return math::ceil_div(features, tile_width); }
  HOST_DEVICE int32_t padded_features() const { return tiles() * tile_width; }
  // The distance, in elements, from a feature's bin in one row to its bin in the next.
  HOST_DEVICE int32_t row_step(int32_t feature) const {
    return feature < paired ? 2 * tile_width : tile_width;
  }
  HOST_DEVICE int64_t index(int64_t row, int32_t feature) const {
    const int32_t step = row_step(feature), place = feature & (step - 1);
    return (feature - place) * rows + row * step + place;
  }
  HOST_DEVICE uint32_t bin(int64_t row, int32_t feature) const {
    if (is_sparse()) return sparse_bin(row, feature);
    const int64_t at = index(row, feature);
    return layout == BinLayout::kDense8 ? static_cast<const uint8_t*>(data)[at]
                                        : static_cast<const uint16_t*>(data)[at];
  }
};

}  // namespace isoboost
