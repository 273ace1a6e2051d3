// With few rows, a block's time goes on waiting for loads and on flushing. So groups are narrow,
// which flushes less, and a block takes one piece of one node while another shares its processor.
#include <cub/block/block_scan.cuh>

#include "backend/cuda/tree/group_sums.cuh"

namespace isoboost::gpu {
namespace {

struct SmallBlock {
  static constexpr int kThreads = 512;  // and the most nodes for one launch
  static constexpr int kResident = 2;
  static constexpr uint32_t kListSlices = 1;  // the rows stay in the cache in any order
};

using FewRowsLayout = ByteLayout<8, SmallBlock>;

struct Piece {
  ListUnits units;
  int32_t build;
  int32_t tree;
};

// Mapping:  each node's rows are cut into pieces, and grid column x takes group x.
//           Its blocks stride over the pieces of all nodes.
// Requires: the nodes' slots are zero.
KERNEL_BODY void few_rows_kernel(const Growth& growth, const BinSource& source,
                                 const NodeBatch& batch, int32_t first_build, int width,
                                 uint32_t piece, HeadStart /*start*/) {
  using Scan = cub::BlockScan<uint32_t, SmallBlock::kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scan::TempStorage scan_storage;
  __shared__ Piece shared_piece;
  const FewRowsLayout layout(width);
  const BuildNode node = growth.node_to_build(batch, first_build + threadIdx.x);
  const TreeScale first_scale = growth.scales[0];
  uint32_t* accumulators = cleared_accumulators<true>(layout);
  if (!await_earlier_kernel()) return;
  const auto [listed, own_tree] = growth.rows_of(node);
  const uint32_t size = listed.end - listed.begin, own = math::ceil_div(size, piece);
  uint32_t before = 0, pieces = 0;
  Scan(scan_storage).ExclusiveSum(own, before, pieces);

  for (uint32_t i = blockIdx.y; i < pieces; i += gridDim.y) {
    if (i - before < own) {
      const uint32_t from = (i - before) * piece;
      shared_piece = {{listed, from, min(size, from + piece)},
                      static_cast<int32_t>(first_build + threadIdx.x),
                      own_tree};
    }
    __syncthreads();
    const auto [units, build, tree] = shared_piece;
    const Target target = {growth,
                           source,
                           tree,
                           static_cast<int32_t>(blockIdx.x) * width,
                           growth.histogram(batch.first_slot + build),
                           units.to - units.from == units.list.end - units.list.begin};
    const TreeScale scale = tree == 0 ? first_scale : growth.scales[tree];
    sum_group<uint8_t, true>(target, scale, layout, batch.depth, units, accumulators);
  }
}

}  // namespace

void build_histograms_of_few_rows(const Gpu& gpu, const Growth& growth, const BinSource& source,
                                  const NodeBatch& batch) {
  constexpr int64_t kLeastPiece = 1024;
  const FewRowsLayout layout(std::min(source.section.padded, FewRowsLayout::columns));
  const int32_t groups = math::ceil_div(source.section.features, layout.width);
  const int32_t slots = std::max(gpu.multiprocessors * SmallBlock::kResident / groups, 1);
  // Subtraction leaves less than half of the rows, but each node has a last piece that is not full.
  const int64_t rows = growth.rows() * growth.job.trees;
  const int64_t share = math::ceil_div<int64_t>(rows / (batch.subtract ? 2 : 1), slots);
  const auto piece = static_cast<uint32_t>(std::clamp<int64_t>(share, kLeastPiece, kNarrowSumRows));
  const int64_t blocks = std::min<int64_t>(slots, rows / piece + batch.builds());
  const auto kernel = batchable<few_rows_kernel, SmallBlock::kThreads, SmallBlock::kResident>();
  const Shape shape = {dim3(groups, blocks), SmallBlock::kThreads,
                       sizeof(uint32_t) * 4 * plane_words(layout)};
  for (int32_t first = 0; first < batch.builds(); first += SmallBlock::kThreads) {
    launch(gpu, kernel, shape, growth, source, batch, first, layout.width, piece,
           head_start(gpu, growth, shape.blocks));
  }
}

}  // namespace isoboost::gpu
