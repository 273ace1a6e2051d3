#include "cuda/growth.cuh"

namespace isoboost::gpu {
namespace {

constexpr int kRowsPerThread = 8;
constexpr int kSharedCursors = 2048;

// Sparse bins, which count as two bytes, are searched for in their row.
template <class Bin>
__device__ uint32_t bin_of(const TrainingBins& bins, uint32_t row, int32_t feature) {
  if (sizeof(Bin) == 2 && bins.page.is_sparse()) return bins.page.sparse_bin(row, feature);
  return __ldg(static_cast<const Bin*>(bins.columns) + feature * bins.column_stride + row);
}

// The rows of one thread, each taken one step down.
template <class Position>
struct Steps {
  uint32_t first_row;
  int32_t nodes[kRowsPerThread];  // the new node, or the leaf that the row stays in
  bool moved[kRowsPerThread];
  bool into_built[kRowsPerThread];

  __device__ uint32_t row(int i) const { return first_row + i * blockDim.x; }

  // Each stage is issued for all rows before the next, so that the loads overlap.
  template <class Bin>
  __device__ void take(const Growth& growth, int32_t depth) {
    const TrainingBins& bins = growth.job.bins;
    const auto last = static_cast<uint32_t>(growth.rows() - 1);
    const Position* positions =
        static_cast<const Position*>(growth.positions) + blockIdx.y * growth.rows();
    first_row = blockIdx.x * blockDim.x * kRowsPerThread + threadIdx.x;
#pragma unroll
    for (int i = 0; i < kRowsPerThread; ++i) {
      nodes[i] = depth == 0 || row(i) > last ? blockIdx.y : positions[row(i)];
    }
    Route routes[kRowsPerThread];
    uint32_t found[kRowsPerThread];
#pragma unroll
    for (int i = 0; i < kRowsPerThread; ++i) {
      routes[i] =
          math::bit_cast<Route>(__ldg(reinterpret_cast<const uint4*>(growth.routes) + nodes[i]));
      moved[i] = routes[i].left != 0 && row(i) <= last;
      found[i] = moved[i] ? bin_of<Bin>(bins, row(i), routes[i].feature) : 0;
    }
#pragma unroll
    for (int i = 0; i < kRowsPerThread; ++i) {
      const Route& route = routes[i];
      const bool right =
          route.categorical
              ? has_bit(growth.right_bins + int64_t{nodes[i]} * bins.category_words, found[i])
              : BinRange{route.first_right, route.right_count}.holds(found[i]);
      if (moved[i]) nodes[i] = route.left + right;
      into_built[i] = right == route.right_is_built;
    }
  }
};

// Reserves `count` places in a node's list and returns the first.
__device__ uint32_t reserve(const Growth& growth, int32_t node, uint32_t count) {
  NodeList& list = growth.node_lists[node];
  const ListRange shared = list.shared;
  const bool built = growth.nodes[node].built;
  const uint32_t before = atomicAdd(&list.listed, count);
  return built ? shared.begin + before : shared.end - before - count;
}

// Mapping: layer y of the grid takes tree y, and a block takes a run of its rows.
// Memory:  a block counts its rows by node in shared memory and reserves each node's places at
//          once. In a level too wide for that, few rows share a node, so each reserves its own.
// Result:  if kSampled, rows without a gradient are not listed, at the cost of waiting for it.
template <class Bin, class Position, bool kSampled>
__global__ void __launch_bounds__(2 * kBlock)
    move_rows_kernel(Growth growth, int32_t depth, bool subtract) {
  __shared__ uint32_t cursors[kSharedCursors];
  const int32_t first_child = (*growth.levels)[depth + 1];
  const int32_t children = (*growth.levels)[depth + 2] - first_child;
  const bool batched = children <= kSharedCursors;
  const bool narrow = growth.scales[blockIdx.y].narrow;
  const int64_t tree_start = blockIdx.y * growth.rows();
  for (int i = threadIdx.x; batched && i < children; i += blockDim.x) cursors[i] = 0;
  __syncthreads();

  Steps<Position> steps;
  steps.template take<Bin>(growth, depth);
  bool listed[kRowsPerThread];
  uint32_t places[kRowsPerThread];
  NarrowGradient gradients[kRowsPerThread];
#pragma unroll
  for (int i = 0; i < kRowsPerThread; ++i) {
    listed[i] = steps.moved[i] && (steps.into_built[i] || !subtract);
    gradients[i] = listed[i] && narrow ? __ldg(growth.narrow + tree_start + steps.row(i)) : 0;
  }
  if (kSampled && narrow) {
#pragma unroll
    for (int i = 0; i < kRowsPerThread; ++i) listed[i] &= gradients[i] != 0;
  }
#pragma unroll
  for (int i = 0; i < kRowsPerThread; ++i) {
    if (steps.row(i) < growth.rows()) {
      static_cast<Position*>(growth.positions)[tree_start + steps.row(i)] = steps.nodes[i];
    }
    if (!listed[i]) continue;
    places[i] = batched ? atomicAdd(&cursors[steps.nodes[i] - first_child], 1)
                        : reserve(growth, steps.nodes[i], 1);
  }
  __syncthreads();
  for (int i = threadIdx.x; batched && i < children; i += blockDim.x) {
    if (cursors[i] > 0) cursors[i] = reserve(growth, first_child + i, cursors[i]);
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kRowsPerThread; ++i) {
    if (!listed[i]) continue;
    const uint32_t base = batched ? cursors[steps.nodes[i] - first_child] : 0;
    if (narrow) {
      growth.lists[base + places[i]] = {steps.row(i), gradients[i]};
    } else {
      growth.narrow[base + places[i]] = steps.row(i);
    }
  }
}

// Mapping: as for move_rows_kernel.
template <class Bin, class Position>
__global__ void __launch_bounds__(2 * kBlock) add_last_leaves_kernel(Growth growth, int32_t depth) {
  Steps<Position> steps;
  steps.template take<Bin>(growth, depth);
  if (growth.job.joint) {
#pragma unroll
    for (int i = 0; i < kRowsPerThread; ++i) {
      if (steps.row(i) >= growth.rows()) continue;
      growth.job.leaves[steps.row(i)] = leaf_number(growth.nodes, steps.nodes[i], growth.job.trees);
    }
    return;
  }
  float* margins = growth.job.margins + blockIdx.y * growth.rows();
  float sums[kRowsPerThread];
#pragma unroll
  for (int i = 0; i < kRowsPerThread; ++i) {
    if (steps.row(i) >= growth.rows()) continue;
    sums[i] = margins[steps.row(i)] + __ldg(&growth.nodes[steps.nodes[i]].value);
  }
#pragma unroll
  for (int i = 0; i < kRowsPerThread; ++i) {
    if (steps.row(i) < growth.rows()) margins[steps.row(i)] = sums[i];
  }
}

// Larger blocks make longer runs in the lists; smaller ones spread few rows over the card.
Shape shape_for(const Card& card, const Growth& growth) {
  const int64_t threads = math::ceil_div<int64_t>(growth.rows(), kRowsPerThread);
  const bool many = threads * growth.job.trees > int64_t{card.multiprocessors} * 8 * kBlock;
  const int size = many ? 2 * kBlock : kBlock / 2;
  return {dim3(math::ceil_div<int64_t>(threads, size), growth.job.trees), size};
}

// Calls visit(Bin{}, Position{}).
template <class Visit>
void visit_types(const Growth& growth, Visit visit) {
  visit_bin_type(growth.job.bins.page.layout, [&](auto bin) {
    if (growth.position_bytes == 1) return visit(bin, uint8_t{});
    return growth.position_bytes == 2 ? visit(bin, uint16_t{}) : visit(bin, uint32_t{});
  });
}

}  // namespace

void move_rows_down(const Card& card, const Growth& growth, int32_t depth, bool subtract) {
  visit_types(growth, [&](auto bin, auto position) {
    using Bin = decltype(bin);
    using Position = decltype(position);
    launch(card,
           growth.job.sampled ? move_rows_kernel<Bin, Position, true>
                              : move_rows_kernel<Bin, Position, false>,
           shape_for(card, growth), growth, depth, subtract);
  });
}

void add_last_leaves(const Card& card, const Growth& growth, int32_t depth) {
  Shape shape = shape_for(card, growth);
  shape.blocks.y /= growth.job.copies();
  visit_types(growth, [&](auto bin, auto position) {
    launch(card, add_last_leaves_kernel<decltype(bin), decltype(position)>, shape, growth, depth);
  });
}

}  // namespace isoboost::gpu
