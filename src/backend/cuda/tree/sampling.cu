#include "backend/cuda/cuda_backend.cuh"
#include "backend/cuda/runtime/warp.cuh"

namespace isoboost::gpu {
namespace {

// So that a block's sum of fractions fits 32 bits.
constexpr int64_t kPullRows = 16384;

// Mapping: a block for each run of rows, counting in shared memory.
__global__ void __launch_bounds__(kBlock) count_pulls_kernel(GradientColumns gradients, Sums* out) {
  __shared__ uint32_t counts[kPullBuckets], fractions[kPullBuckets];
  for (int i = threadIdx.x; i < kPullBuckets; i += kBlock) counts[i] = fractions[i] = 0;
  __syncthreads();
  const int64_t begin = blockIdx.x * kPullRows, end = min(begin + kPullRows, gradients.rows);
  for (int64_t row = begin + threadIdx.x; row < end; row += kBlock) {
    const PullEntry entry = pull_entry(row_pull(gradients, row));
    atomicAdd(counts + entry.bucket, 1);
    atomicAdd(fractions + entry.bucket, entry.fraction);
  }
  __syncthreads();
  for (int i = threadIdx.x; i < kPullBuckets; i += kBlock) {
    add_shared(out + i, {fractions[i], counts[i]});
  }
}

// Mapping: layer y of the grid takes bucket y, with a thread for each row.
__global__ void sketch_kernel(Sketch sketch) {
  if (first_item() < sketch.from.rows) sketch.write(blockIdx.y, first_item());
}

}  // namespace

void CudaBackend::count_pulls(const GradientColumns& gradients, Sums* buckets) {
  launch(card_, count_pulls_kernel, {dim3(math::ceil_div(gradients.rows, kPullRows)), kBlock},
         gradients, buckets);
}

void CudaBackend::sample_rows(const RowSample& sample) {
  for_each(card_, sample.quads(), [=] __device__(int64_t quad) { sample.sample_quad(quad); });
}

void CudaBackend::sketch_gradients(const Sketch& sketch) {
  for_each(card_, sketch.from.columns, [=] __device__(int64_t output) { sketch.deal(output); });
  Shape shape = covering(sketch.from.rows);
  shape.blocks.y = sketch.buckets;
  launch(card_, sketch_kernel, shape, sketch);
}

}  // namespace isoboost::gpu
