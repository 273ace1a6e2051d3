#include "backend/cuda/cuda_backend.cuh"

namespace isoboost::gpu {
namespace {

constexpr int kRowsTogether = 4;

// Mapping: grid column x bins tile x, and its blocks stride over the rows. A thread keeps to one
//          feature.
// Memory:  the tile's edges are searched in shared memory if they fit, as one-byte bins always do.
template <class Bin>
__global__ void __launch_bounds__(kBlock) bin_tiles(FloatView values, BinPage page) {
  constexpr uint32_t kByteStep = 257, kSharedEdges = BinPage::kMaxTileWidth * kByteStep;
  __shared__ float shared_edges[kSharedEdges];
  const int32_t first = blockIdx.x * page.tile_width;
  const FeatureBins last = page.feature_bins[min(first + page.tile_width, page.features) - 1];
  const uint32_t first_edge = page.feature_bins[first].first;
  const bool fits = sizeof(Bin) == 1 || last.first + last.size() - first_edge <= kSharedEdges;
  const int32_t place = threadIdx.x & (page.tile_width - 1), feature = first + place;
  const bool is_padding = feature >= page.features;
  const FeatureBins bins = is_padding ? FeatureBins{first_edge, 0} : page.feature_bins[feature];
  const float* edges = page.edges + bins.first;
  if (fits) {
    // An odd step keeps the first probes of all features' searches from meeting in one bank.
    float* own = shared_edges + (sizeof(Bin) == 1 ? place * kByteStep : bins.first - first_edge);
    for (uint32_t i = threadIdx.x / page.tile_width; i < bins.values;
         i += kBlock / page.tile_width) {
      own[i] = edges[i];
    }
    edges = own;
  }
  __syncthreads();

  const int64_t block_rows = kBlock / page.tile_width * kRowsTogether;
  for (int64_t row = blockIdx.y * block_rows + threadIdx.x / page.tile_width * kRowsTogether;
       row < page.rows; row += gridDim.y * block_rows) {
    float batch[kRowsTogether];
    uint32_t found[kRowsTogether];
    for (int i = 0; i < kRowsTogether; ++i) {
      batch[i] = is_padding || row + i >= page.rows ? 0 : values.at(row + i, feature);
    }
    find_bins(batch, edges, bins.values, found);
    for (int i = 0; i < kRowsTogether; ++i) {
      if (row + i < page.rows)
        static_cast<Bin*>(page.data)[page.index(row + i, feature)] = found[i];
    }
  }
}

template <class Bin>
void transpose(const Gpu& gpu, BinPage page, Bin* columns, int64_t column_stride) {
  for_each(gpu, page.rows * page.tiles(), [=] __device__(int64_t i) {
    const int64_t row = i % page.rows;
    const auto first = static_cast<int32_t>(i / page.rows) * page.tile_width;
    const Bin* from = static_cast<const Bin*>(page.data) + page.index(row, first);
    const int32_t count = min(page.tile_width, page.features - first);
    for (int32_t k = 0; k < count; ++k)
      columns[(first + k) * column_stride + row] = __ldg(from + k);
  });
}

}  // namespace

void CudaBackend::bin_values(const FloatView& values, const BinPage& out) {
  // Several passes for each block, to pay for loading the edges.
  const int64_t threads = math::ceil_div<int64_t>(out.rows * out.tile_width, 4 * kRowsTogether);
  const dim3 blocks = strided(gpu_, threads, out.tiles()).blocks;
  visit_bin_type(out.layout, [&](auto bin) {
    launch(gpu_, bin_tiles<decltype(bin)>, {dim3(blocks.y, blocks.x), kBlock}, values, out);
  });
}

void CudaBackend::transpose_bins(const BinPage& page, void* columns, int64_t column_stride) {
  visit_bin_type(page.layout, [&](auto bin) {
    transpose(gpu_, page, static_cast<decltype(bin)*>(columns), column_stride);
  });
}

}  // namespace isoboost::gpu
