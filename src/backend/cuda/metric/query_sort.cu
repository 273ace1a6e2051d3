// Orders the rows of each query by score: a short query within a warp, the long ones together.
#include "backend/cuda/cuda_backend.cuh"
#include "backend/cuda/metric/long_sort.cuh"
#include "backend/cuda/runtime/warp_sort.cuh"

namespace isoboost::gpu {
namespace {

constexpr int kMostItems = 32;
constexpr uint32_t kMostInWarp = kMostItems * kWarp;
constexpr int kSortBlock = 128;

// Mapping:  one warp for each of the `count` queries from by_size[first] on.
// Requires: none of them has more than 32 * kItems rows.
template <int kItems>
__global__ void __launch_bounds__(kSortBlock)
    sort_short_queries(RankInput input, int32_t first, int32_t count, Ranking out) {
  const int64_t warp = first_item() / kWarp;
  if (warp >= count) return;
  const int32_t query = input.queries.by_size[first + warp];
  const uint32_t start = input.queries.starts[query], size = input.queries.size(query);

  uint64_t items[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const uint32_t index = i * kWarp + lane_id();
    items[i] = index < size ? uint64_t{input.key(start + index)} << 32 | index : ~uint64_t{0};
  }
  warp_sort(items);
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const uint32_t rank = i * kWarp + lane_id();
    if (rank >= size) continue;
    if (out.keys) out.keys[start + rank] = static_cast<uint32_t>(items[i] >> 32);
    out.values[start + rank] = input.value(start + static_cast<uint32_t>(items[i]));
  }
}

template <int kItems>
void sort_size_classes(const Gpu& gpu, const RankInput& input, Ranking out) {
  const int32_t first = kItems > 1 ? queries_up_to(input.queries, kItems * kWarp / 2) : 0;
  const int32_t count = queries_up_to(input.queries, kItems * kWarp) - first;
  launch(gpu, sort_short_queries<kItems>,
         {dim3(math::ceil_div(count, kSortBlock / kWarp)), kSortBlock}, input, first, count, out);
  if constexpr (kItems > 1) sort_size_classes<kItems / 2>(gpu, input, out);
}

}  // namespace

void CudaBackend::rank_rows(const RankInput& input, Ranking out, Scratch& scratch) {
  const int32_t short_queries = queries_up_to(input.queries, kMostInWarp);
  if (short_queries < input.queries.count) {
    sort_long_queries(gpu_, input, short_queries, out, scratch);
  }
  sort_size_classes<kMostItems>(gpu_, input, out);
}

}  // namespace isoboost::gpu
