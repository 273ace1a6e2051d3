#include "backend/cuda/cuda_backend.cuh"
#include "kernels/predict/tree_shap.h"

namespace isoboost::gpu {
namespace {

constexpr int kShapThreads = 64;  // small blocks spread few rows over many multiprocessors

// Where thread i's memory starts, if each has `size` elements and a warp interleaves them.
__device__ int64_t interleaved(int64_t i, int64_t size) {
  return i / kWarp * kWarp * size + i % kWarp;
}

// Some (output, row) pairs. A warp's sums and values are [index][lane].
struct ShapItems {
  int64_t first;
  int64_t count;
  double* sums;
  float* values;

  HOST_DEVICE int64_t padded() const { return math::ceil_div<int64_t>(count, kWarp) * kWarp; }
  __device__ int64_t row(const ShapJob& job, int64_t i) const {
    return job.first + (first + i) % job.count;
  }
  __device__ int32_t output(const ShapJob& job, int64_t i) const {
    return static_cast<int32_t>((first + i) / job.count);
  }
  __device__ ShapRoom<float> room(const ShapJob& job, int64_t i) const {
    return {{sums + interleaved(i, shap_sums_size(job)), job.ceilings[output(job, i)]},
            {values + interleaved(i, job.shap.columns)},
            {}};
  }
};
static_assert(ShapSpan<float>::kStride == kWarp);

// Mapping:  `shares` threads for each item, which divide its walks. Every row takes the same way
//           through a tree, so a warp stays together.
// Requires: the sums are zeroed, and the values read.
// Memory:   the frames are in shared memory with `kSharedPaths`, and otherwise in `paths`.
template <bool kInteractions, bool kSharedPaths>
__global__ void __launch_bounds__(kShapThreads)
    explain_kernel(ShapJob job, ShapItems items, int64_t shares, float* paths) {
  job.interactions = kInteractions;
  const int64_t share = first_item() / items.padded(), i = first_item() % items.padded();
  if (i >= items.count || share >= shares) return;
  extern __shared__ float shap_paths[];
  ShapRoom<float> room = items.room(job, i);
  room.path = {kSharedPaths ? shap_paths + interleaved(threadIdx.x, shap_path_size(job))
                            : paths + interleaved(first_item(), shap_path_size(job))};
  const int32_t output = items.output(job, i), trees = job.forest.tree_count;
  const int64_t end = shap_walks(job) * (share + 1) / shares;
  for (int64_t walk = shap_walks(job) * share / shares; walk < end; ++walk) {
    explain_tree(job, output, static_cast<int32_t>(walk % trees), walk / trees, room);
  }
}

void read_values(const Gpu& gpu, ShapJob job, ShapItems items) {
  for_each(gpu, items.count * job.shap.columns, [=] __device__(int64_t at) {
    const int64_t i = at % items.count;
    items.room(job, i).read_column(job, items.row(job, i), at / items.count);
  });
}

void write_sums(const Gpu& gpu, ShapJob job, ShapItems items) {
  for_each(gpu, items.count * (job.shap.columns + 1), [=] __device__(int64_t at) {
    const int64_t i = at % items.count, row = items.row(job, i);
    const int32_t column = at / items.count, output = items.output(job, i);
    if (column == job.shap.columns) return write_bias(job, row, output);
    write_column(job, items.room(job, i).sums, 0, column, explanation_of(job, row, output));
  });
}

// How many items are explained together, and by how many threads each.
struct ShapPlan {
  int64_t items;
  int64_t shares;
};

// The sums should stay in the cache, but may take more if few trees would leave the GPU idle.
ShapPlan plan_items(const Gpu& gpu, const ShapJob& job, bool shared_paths) {
  constexpr int64_t kCachedBytes = 16 << 20, kMostBytes = 256 << 20;
  // With more warps, frames that are not in shared memory fall out of the first-level cache.
  constexpr int64_t kResidentWarps = 16, kWaves = 16;
  const auto fitting = [](int64_t bytes, int64_t for_thread) {
    return std::max<int64_t>(bytes / kWarp / std::max<int64_t>(for_thread, 1), 1);
  };
  const int64_t walks = std::max<int64_t>(shap_walks(job), 1);
  const int64_t item_bytes =
      shap_sums_size(job) * sizeof(double) + job.shap.columns * sizeof(float);
  const int64_t resident = gpu.multiprocessors * kResidentWarps;
  const int64_t most_warps =
      shared_paths ? resident * kWaves
                   : std::min(resident, fitting(kMostBytes, shap_path_size(job) * sizeof(float)));
  const int64_t wanted = std::clamp(resident / walks, fitting(kCachedBytes, item_bytes),
                                    fitting(kMostBytes, item_bytes));
  const int64_t warps = math::even_step(math::ceil_div<int64_t>(job.count * job.outputs, kWarp),
                                        std::min(wanted, most_warps));
  return {warps * kWarp, std::min(walks, most_warps / std::max<int64_t>(warps, 1))};
}

}  // namespace

void CudaBackend::explain(const ShapJob& job) {
  const int64_t items = job.count * job.outputs;
  if (job.approximate) {
    return for_each(gpu_, items, [=] __device__(int64_t i) {
      approximate_row(job, job.first + i % job.count, static_cast<int32_t>(i / job.count));
    });
  }
  const size_t path_bytes = shap_path_size(job) * kShapThreads * sizeof(float);
  const bool shared_paths = path_bytes <= kDefaultSharedBytes;
  const auto kernel =
      job.interactions
          ? (shared_paths ? explain_kernel<true, true> : explain_kernel<true, false>)
          : (shared_paths ? explain_kernel<false, true> : explain_kernel<false, false>);
  const auto [step, shares] = plan_items(gpu_, job, shared_paths);
  const Buffer<double> sums(*this, step * shap_sums_size(job));
  const Buffer<float> values(*this, step * job.shap.columns);
  const Buffer<float> paths(*this, shared_paths ? 0 : step * shares * shap_path_size(job));
  for (int64_t first = 0; first < items; first += step) {
    const ShapItems some = {first, std::min(step, items - first), sums.data(), values.data()};
    const int64_t blocks = math::ceil_div<int64_t>(some.padded() * shares, kShapThreads);
    zero(sums.data(), sums.bytes());
    read_values(gpu_, job, some);
    launch(gpu_, kernel,
           {dim3(static_cast<unsigned>(blocks)), kShapThreads, shared_paths ? path_bytes : 0}, job,
           some, shares, paths.data());
    write_sums(gpu_, job, some);
  }
}

}  // namespace isoboost::gpu
