#include "backend/cuda/cuda_backend.cuh"
#include "kernels/predict/tree_shap.h"

namespace isoboost::gpu {
namespace {

constexpr int kShapThreads = 64;  // small blocks spread few rows over many multiprocessors

// Mapping: a thread for each of `count` (output, row) pairs from `first` on. Every row takes the
//          same way through a tree, so a warp stays together.
// Memory:  `workspace` is [index][thread], and no thread reads another's. Shared memory measured no
//          faster than the cache.
__global__ void __launch_bounds__(kShapThreads)
    explain_kernel(ShapJob job, int64_t first, int64_t count, float* workspace) {
  const int64_t i = first_item(), item = first + i;
  if (i >= count) return;
  const StridedSpan<float> own = {workspace + i, item_stride()};
  explain_rows(job, job.first + item % job.count, static_cast<int32_t>(item / job.count), own,
               own.from(shap_row_size(job)));
}

}  // namespace

void CudaBackend::explain(const ShapJob& job) {
  constexpr int64_t kMostWorkspaceFloats = int64_t{64} << 20;
  const int64_t items = job.count * job.outputs;
  if (job.approximate) {
    return for_each(gpu_, items, [=] __device__(int64_t i) {
      approximate_row(job, job.first + i % job.count, static_cast<int32_t>(i / job.count));
    });
  }
  const int64_t block_floats =
      kShapThreads * std::max<int64_t>(shap_row_size(job) + shap_path_size(job), 1);
  const int64_t blocks = std::min(math::ceil_div<int64_t>(items, kShapThreads),
                                  std::max<int64_t>(kMostWorkspaceFloats / block_floats, 1));
  const Buffer<float> workspace(*this, blocks * block_floats);
  const Shape shape = {dim3(static_cast<unsigned>(blocks)), kShapThreads};
  for (int64_t first = 0; first < items; first += blocks * kShapThreads) {
    launch(gpu_, explain_kernel, shape, job, first, items - first, workspace.data());
  }
}

}  // namespace isoboost::gpu
