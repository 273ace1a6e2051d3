#include "cpu/cpu_backend.h"

namespace isoboost::cpu {
namespace {

constexpr int64_t kBinningRows = 256;  // a tile of this many rows stays in the first-level cache

// Calls work(first feature, first row, end row) for each block of each tile.
template <class Work>
void for_each_block(int threads, const BinPage& page, Work work) {
  parallel_ranges(threads, page.rows, kBinningRows,
                  [&](int64_t begin, int64_t end, int /*thread*/) {
                    for (int32_t first = 0; first < page.features; first += page.tile_width)
                      work(first, begin, end);
                  });
}

template <class Bin>
void bin_block(FloatView values, BinPage page, int32_t first, int64_t begin, int64_t end) {
  constexpr int kTogether = 8;  // searches in flight
  Bin* tile = static_cast<Bin*>(page.data) + page.index(0, first);
  const int32_t count = std::min(page.tile_width, page.features - first);
  if (count < page.tile_width) {
    std::fill(tile + begin * page.tile_width, tile + end * page.tile_width, Bin{0});
  }
  for (int32_t place = 0; place < count; ++place) {
    const FeatureBins bins = page.feature_bins[first + place];
    for (int64_t row = begin; row < end; row += kTogether) {
      float batch[kTogether];
      uint32_t found[kTogether];
      for (int i = 0; i < kTogether; ++i) {
        batch[i] = values.at(std::min(row + i, end - 1), first + place);
      }
      find_bins(batch, page.edges + bins.first, bins.values, found);
      for (int i = 0; i < kTogether; ++i) {
        tile[std::min(row + i, end - 1) * page.tile_width + place] = static_cast<Bin>(found[i]);
      }
    }
  }
}

}  // namespace

void CpuBackend::bin_values(const FloatView& values, const BinPage& out) {
  visit_bin_type(out.layout, [&]<class Bin>(Bin /*bin*/) {
    for_each_block(threads_, out, [&](int32_t first, int64_t begin, int64_t end) {
      bin_block<Bin>(values, out, first, begin, end);
    });
  });
}

void CpuBackend::transpose_bins(const BinPage& page, void* columns, int64_t column_stride) {
  visit_bin_type(page.layout, [&]<class Bin>(Bin /*bin*/) {
    for_each_block(threads_, page, [&](int32_t first, int64_t begin, int64_t end) {
      const int64_t width = page.tile_width;
      for (int32_t feature = first; feature < std::min<int64_t>(first + width, page.features);
           ++feature) {
        const Bin* from = static_cast<const Bin*>(page.data) + page.index(0, feature);
        Bin* to = static_cast<Bin*>(columns) + feature * column_stride;
        for (int64_t row = begin; row < end; ++row) to[row] = from[row * width];
      }
    });
  });
}

}  // namespace isoboost::cpu
