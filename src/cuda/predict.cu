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
  int32_t output = forest.trees[0].output;
  float margin = margins[output * row_count + row];
  for (int32_t t = 0; t < forest.tree_count; ++t) {
    const PackedTree tree = forest.trees[t];
    if (tree.output != output) {
      margins[output * row_count + row] = margin;
      output = tree.output;
      margin = margins[output * row_count + row];
    }
    uint32_t at = tree.root;
    PackedNode node = forest.nodes[at];
    while (node.left != at) {
      at = next_node<true>(node, forest.words, rows.at(row, node.feature()));
      node = forest.nodes[at];
    }
    margin += node.value;
  }
  margins[output * row_count + row] = margin;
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

}  // namespace isoboost::gpu
