#include "backend/cuda/cuda_backend.cuh"
#include "backend/cuda/predict/compact_predict.cuh"

namespace isoboost::gpu {

void CudaBackend::add_leaves(const ForestView& forest, const RowSource& rows, float* margins) {
  if (forest.tree_count == 0 || add_compact_leaves(gpu_, forest, rows, margins)) return;
  for_each(gpu_, rows.floats.rows, [=] __device__(int64_t row) {
    for (int32_t t = 0; t < forest.tree_count; ++t) {
      const PackedTree tree = forest.trees[t];
      const uint32_t leaf = find_leaf(forest, tree, rows, row);
      add_leaf(forest, tree, forest.nodes[leaf].leaf_bits(), margins + row, rows.floats.rows);
    }
  });
}

void CudaBackend::route_rows(const ForestView& forest, const RowSource& rows, int32_t* leaves) {
  for_each(gpu_, rows.floats.rows, [=] __device__(int64_t row) {
    leaves[row] = forest.node_ids[find_leaf(forest, forest.trees[0], rows, row)];
  });
}

void CudaBackend::find_leaves(const ForestView& forest, const RowSource& rows, int64_t first,
                              int64_t count, float* out) {
  for_each(gpu_, count * forest.tree_count, [=] __device__(int64_t i) {
    const PackedTree& tree = forest.trees[i % forest.tree_count];
    const uint32_t leaf = find_leaf(forest, tree, rows, first + i / forest.tree_count);
    out[i] = static_cast<float>(forest.node_ids[leaf]);
  });
}

}  // namespace isoboost::gpu
