#include "cuda/cuda_backend.cuh"

namespace isoboost::gpu {
namespace {

// A row's features, copied to shared memory. Neighbouring threads hold neighbouring banks, so reads
// do not conflict whichever features they want.
struct StagedRow {
  const float* values;

  __device__ float at(int64_t /*row*/, int32_t column) const { return values[column * kBlock]; }
};

template <class Rows>
__device__ void add_row(const ForestView& forest, const Rows& rows, int64_t row, int64_t row_count,
                        float* margins) {
  for (int32_t t = 0; t < forest.tree_count; ++t) {
    const PackedTree tree = forest.trees[t];
    const uint32_t leaf = find_leaf(forest, tree, rows, row);
    add_leaf(forest, tree, forest.nodes[leaf].leaf_bits(), margins + row, row_count);
  }
}

// Mapping: a thread for each row.
// Memory:  with kStaged, kBlock floats of shared memory for each column; no thread reads another's.
template <bool kStaged>
__global__ void __launch_bounds__(kBlock)
    add_leaves_kernel(ForestView forest, RowSource rows, float* margins) {
  extern __shared__ float staged[];
  const int64_t row = first_item();
  if (row >= rows.floats.rows) return;
  if constexpr (kStaged) {
    for (int32_t column = 0; column < rows.floats.columns; ++column) {
      staged[column * kBlock + threadIdx.x] = rows.at(row, column);
    }
    add_row(forest, StagedRow{staged + threadIdx.x}, row, rows.floats.rows, margins);
  } else {
    add_row(forest, rows, row, rows.floats.rows, margins);
  }
}

}  // namespace

void CudaBackend::add_leaves(const ForestView& forest, const RowSource& rows, float* margins) {
  constexpr size_t kMostStagedBytes = size_t{64} * 1024;  // more would leave too few threads
  if (forest.tree_count == 0) return;
  Shape shape = covering(rows.floats.rows);
  const size_t bytes = sizeof(float) * kBlock * rows.floats.columns;
  const size_t limit = std::min<size_t>(kMostStagedBytes, card_.shared_bytes);
  // Staging reads every column, which only pays if the trees will read about as many.
  if (bytes > limit || forest.tree_count < rows.floats.columns / 2) {
    return launch(card_, add_leaves_kernel<false>, shape, forest, rows, margins);
  }
  shape.shared_bytes = bytes;
  allow_shared_bytes(card_, add_leaves_kernel<true>, limit);
  launch(card_, add_leaves_kernel<true>, shape, forest, rows, margins);
}

void CudaBackend::find_leaves(const ForestView& forest, const RowSource& rows, int64_t first,
                              int64_t count, float* out) {
  for_each(card_, count * forest.tree_count, [=] __device__(int64_t i) {
    const PackedTree& tree = forest.trees[i % forest.tree_count];
    const uint32_t leaf = find_leaf(forest, tree, rows, first + i / forest.tree_count);
    out[i] = static_cast<float>(forest.node_ids[leaf]);
  });
}

}  // namespace isoboost::gpu
