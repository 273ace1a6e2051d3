#include "backend/cuda/cuda_backend.cuh"
#include "backend/cuda/runtime/magnitudes.cuh"

namespace isoboost::gpu {
namespace {

constexpr int kSharedCells = 2048;
constexpr int32_t kMostLayers = 32768;  // outputs for one launch

// Mapping: layer y of the grid strides over the rows of one output.
// Memory:  the leaves' sums are in shared memory, `copies` times over so that the lanes of a warp
//          seldom meet. With no copies, the tree is too large and they are in global memory.
__global__ void __launch_bounds__(kBlock) sum_rows_kernel(LeafFit fit, int32_t first, int copies) {
  __shared__ uint32_t words[4][kSharedCells];
  const int32_t output = first + blockIdx.y;
  const TreeScale scale = fit.scales[output];
  GradSum* sums = fit.sums + int64_t{output} * fit.nodes;
  for (int i = threadIdx.x; i < fit.nodes * copies; i += kBlock) {
    words[0][i] = words[1][i] = words[2][i] = words[3][i] = 0;
  }
  __syncthreads();
  for (int64_t row = first_item(); row < fit.gradients.rows; row += item_stride()) {
    const GradSum own = quantise_wide(fit.gradients.at(row, output), scale);
    if (copies == 0) {
      atomic_add(sums + fit.leaves[row], own);
      continue;
    }
    const int cell = fit.leaves[row] * copies + (lane_id() & (copies - 1));
    add_in_halves(&words[0][cell], &words[1][cell], own.g);
    add_in_halves(&words[2][cell], &words[3][cell], own.h);
  }
  __syncthreads();
  for (int node = threadIdx.x; copies > 0 && node < fit.nodes; node += kBlock) {
    GradSum sum = {0, 0};
    for (int i = node * copies; i < (node + 1) * copies; ++i) {
      sum += {joined_halves(words[0][i], words[1][i]), joined_halves(words[2][i], words[3][i])};
    }
    atomic_add(sums + node, sum);
  }
}

__global__ void add_leaves_kernel(LeafFit fit, int32_t first) {
  for (int64_t row = first_item(); row < fit.gradients.rows; row += item_stride()) {
    fit.add(first + blockIdx.y, row);
  }
}

}  // namespace

void CudaBackend::run_leaf_pass(LeafPass pass, const LeafFit& fit) {
  const int64_t rows = fit.gradients.rows, outputs = fit.gradients.columns;
  if (pass == LeafPass::kSumRows) {
    for_each(gpu_, outputs, [=] __device__(int64_t output) { fit.choose(output); });
  } else if (pass == LeafPass::kAddToMargins) {
    for_each(gpu_, outputs * fit.nodes, [=] __device__(int64_t cell) { fit.shrink(cell); });
  }
  int copies = kWarp;
  while (int64_t{copies} * fit.nodes > kSharedCells) copies /= 2;
  for (int32_t first = 0; first < outputs; first += kMostLayers) {
    const auto layers = static_cast<int32_t>(std::min<int64_t>(kMostLayers, outputs - first));
    if (pass == LeafPass::kCountMagnitudes) {
      add_magnitudes<2>(gpu_, fit.gradients.data + first * rows, rows, layers,
                        &fit.magnitudes[first].g);
    } else if (pass == LeafPass::kSumRows) {
      launch(gpu_, sum_rows_kernel, strided(gpu_, rows, layers), fit, first, copies);
    } else {
      launch(gpu_, add_leaves_kernel, strided(gpu_, rows, layers), fit, first);
    }
  }
}

}  // namespace isoboost::gpu
