#include <optional>

#include "backend/cpu/binning/column_block.h"
#include "backend/cpu/cpu_backend.h"

namespace isoboost::cpu {
namespace {

// Where the search for a value's bin can start. Values fall in buckets of equal width, on their own
// scale or, if that parts the edges better, on one that is nearly logarithmic.
class BinGuide {
 public:
  explicit BinGuide(std::span<const float> edges) {
    const BinGuide plain(edges, false), logarithmic(edges, true);
    *this = plain.span_ <= logarithmic.span_ ? plain : logarithmic;
  }

  HOST_DEVICE void find(const float (&values)[kColumnBlockRows], const float* edges, uint32_t size,
                        uint32_t (&bins)[kColumnBlockRows]) const {
    const Ruler ruler = ruler_;
    for (int i = 0; i < kColumnBlockRows; ++i) bins[i] = ruler.bucket(values[i]);
    const uint16_t* starts = starts_.data();
    for (uint32_t& bin : bins) bin = starts[bin];
    narrow_bins(values, edges, size, span_, bins);
  }

 private:
  // However it rounds, a greater value never has a lower bucket.
  struct Ruler {
    bool logarithmic;
    float origin;
    float scale;
    float last;

    HOST_DEVICE float place(float value) const {
      const auto rank = static_cast<int32_t>(math::ordered_key(value) >> 1);
      return logarithmic ? static_cast<float>(rank) : value;
    }
    HOST_DEVICE uint32_t bucket(float value) const {
      const float at = (place(value) - origin) * scale;
      return static_cast<int32_t>(math::min(last, at > 0 ? at : 0));
    }
  };

  BinGuide(std::span<const float> edges, bool logarithmic) : starts_(4 * edges.size()) {
    const auto size = static_cast<uint32_t>(edges.size());
    ruler_ = {.logarithmic = logarithmic, .last = static_cast<float>(starts_.size() - 1)};
    ruler_.origin = ruler_.place(edges[size > 1]);  // the first edge parts nothing
    const float width = ruler_.place(edges.back()) - ruler_.origin;
    ruler_.scale = width > 0 ? ruler_.last / width : 0;
    std::vector<uint32_t> counts(starts_.size());
    for (const float edge : edges.subspan(1)) ++counts[ruler_.bucket(edge)];
    span_ = std::ranges::max(counts) + 1;
    for (uint32_t bucket = 0, below = 0; bucket < counts.size(); below += counts[bucket++]) {
      starts_[bucket] = static_cast<uint16_t>(std::min(below, size - span_));
    }
  }

  Ruler ruler_ = {};
  std::vector<uint16_t> starts_;
  uint32_t span_ = 0;
};

// Calls work(first feature, first row, end row) for each block of each tile or pair of tiles.
template <class Work>
void for_each_block(int threads, const BinPage& page, Work work) {
  constexpr int64_t kTaskRows = 8 * kColumnBlockRows;
  const int64_t parts = math::ceil_div(page.rows, kTaskRows);
  const int32_t width = page.row_step(0);
  parallel_for(threads, parts * math::ceil_div(page.features, width),
               [&](int64_t task, int /*thread*/) {
                 const int64_t begin = task % parts * kTaskRows,
                               end = std::min(begin + kTaskRows, page.rows);
                 for (int64_t row = begin; row < end; row += kColumnBlockRows) {
                   work(static_cast<int32_t>(task / parts) * width, row,
                        std::min(row + kColumnBlockRows, end));
                 }
               });
}

template <class Bin>
VECTORISED void bin_column(const FloatView& values, const BinPage& page, const BinGuide& guide,
                           int32_t feature, int64_t first_row) {
  const ColumnBlock block(values, feature, first_row);
  const FeatureBins bins = page.feature_bins[feature];
  uint32_t found[kColumnBlockRows];
  guide.find(block.values, page.edges + bins.first, bins.values, found);
  Bin* out = static_cast<Bin*>(page.data) + page.index(first_row, feature);
  const int64_t step = page.row_step(feature);
#pragma GCC unroll 4
  for (int i = 0; i < block.size; ++i) out[i * step] = static_cast<Bin>(found[i]);
}

// For rows that are too few to pay for a guide, or for searching a whole block.
template <class Bin>
void bin_few(const FloatView& values, const BinPage& page, int32_t feature, int64_t begin,
             int64_t end) {
  constexpr int kTogether = 8;  // searches in flight
  const FeatureBins bins = page.feature_bins[feature];
  Bin* out = static_cast<Bin*>(page.data) + page.index(0, feature);
  const int64_t step = page.row_step(feature);
  for (int64_t first = begin; first < end; first += kTogether) {
    const auto row = [&](int i) { return std::min(first + i, end - 1); };
    float some[kTogether];
    uint32_t found[kTogether];
    for (int i = 0; i < kTogether; ++i) some[i] = values.at(row(i), feature);
    find_bins(some, page.edges + bins.first, bins.values, found);
    for (int i = 0; i < kTogether; ++i) out[row(i) * step] = static_cast<Bin>(found[i]);
  }
}

}  // namespace

void CpuBackend::bin_values(const FloatView& values, const BinPage& out) {
  std::vector<std::optional<BinGuide>> guides(out.features);
  parallel_for(threads_, out.features, [&](int64_t feature, int /*thread*/) {
    const FeatureBins bins = out.feature_bins[feature];
    if (out.rows < kColumnBlockRows / 2 + 2 * bins.values) return;
    guides[feature].emplace(std::span(out.edges + bins.first, bins.values));
  });
  visit_bin_type(out.layout, [&]<class Bin>(Bin /*bin*/) {
    for_each_block(threads_, out, [&](int32_t first, int64_t begin, int64_t end) {
      const int32_t count = std::min(out.row_step(first), out.features - first);
      if (count < out.row_step(first)) {
        std::fill_n(static_cast<Bin*>(out.data) + out.index(begin, first),
                    (end - begin) * out.row_step(first), Bin{0});
      }
      for (int32_t feature = first; feature < first + count; ++feature) {
        if (const auto& guide = guides[feature]) {
          WIDEST(bin_column<Bin>)(values, out, *guide, feature, begin);
        } else {
          bin_few<Bin>(values, out, feature, begin, end);
        }
      }
    });
  });
}

void CpuBackend::transpose_bins(const BinPage& page, void* columns, int64_t column_stride) {
  visit_bin_type(page.layout, [&]<class Bin>(Bin /*bin*/) {
    for_each_block(threads_, page, [&](int32_t first, int64_t begin, int64_t end) {
      const int64_t width = page.row_step(first);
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
