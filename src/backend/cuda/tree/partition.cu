#include "backend/cuda/runtime/warp.cuh"
#include "backend/cuda/tree/row_steps.cuh"

namespace isoboost::gpu {
namespace {

constexpr int kSharedChildren = 2048;

// Reserves `count` places in a node's list and returns the first.
__device__ uint32_t reserve(const Growth& growth, int32_t node, bool built, uint32_t count) {
  NodeList& list = in_global(growth.node_lists)[node];
  const ListRange shared = list.shared;
  const uint32_t before = atomicAdd(&list.listed, count);
  return built ? shared.begin + before : shared.end - before - count;
}

// A row on its way to a list.
struct alignas(8) StagedRow {
  uint32_t source;  // its cursor's offset, above its place among the block's rows
  NarrowGradient gradient;
};

// Mapping: layer y of the grid takes tree y, and a block takes a run of its rows.
// Memory:  a block sorts its rows by node in shared memory, reserves each node's places at once and
//          writes them together. In a narrow level a node has several cursors there, so that lanes
//          do not queue for one. In a level too wide for any, few rows share a node, so each
//          reserves its own.
// Result:  in the narrow tier, rows without a gradient, as sampling leaves them, are not listed.
template <class Steps>
KERNEL_BODY void move_rows_kernel(const Growth& growth, int32_t depth, bool subtract,
                                  HeadStart /*start*/) {
  constexpr uint32_t kBlockRows = kBlock * Steps::kRows;
  // The first warp of cursors is for rows that join no list, which is quicker than branching around
  // those. Such a row's cursor ends beyond `staged`.
  __shared__ uint32_t cursors[kWarp + kSharedChildren];
  __shared__ uint32_t shifts[kSharedChildren / 2];  // from a place in `staged` to one in the lists
  __shared__ StagedRow staged[kBlockRows];
  __shared__ uint32_t staged_count;
  Steps steps(growth);
  const bool narrow = growth.scales[blockIdx.y].narrow;
  Quad<NarrowGradient> gradients[Steps::kRows / kQuad] = {};
  const NarrowGradient* own = growth.narrow + blockIdx.y * growth.padded_rows();
  steps.each_quad([&](int first) {
    if (!narrow || !steps.exists(first)) return;
    gradients[first / kQuad] =
        *reinterpret_cast<const Quad<NarrowGradient>*>(own + steps.row(first));
  });
  const auto gradient = [&](int i) -> NarrowGradient& {
    return gradients[i / kQuad].of[i % kQuad];
  };
  steps.read_positions(depth);
  if (!await_earlier_kernel()) return;

  const int32_t first_child = (*growth.levels)[depth + 1];
  const int32_t children = (*growth.levels)[depth + 2] - first_child;
  // As many cursors for a child as leave one for each thread to sum.
  const int copy_bits = min(max(__clz(max(children, 1) - 1) - __clz(kBlock - 1), 0), 5);
  const int32_t slots = min(math::ceil_div(children << copy_bits, kWarp) * kWarp, kSharedChildren);
  const auto is_built = [&](int32_t child) {
    return child < children && growth.nodes[first_child + child].built;
  };
  bool built = is_built(threadIdx.x >> copy_bits);
  steps.take(growth);
  steps.write_positions();
  if (!narrow) steps.each_row([&](int i) { gradient(i) = steps.exists(i); });

  const auto write = [&](uint32_t place, uint32_t row, NarrowGradient gradient) {
    if (narrow) growth.lists[place] = {row, gradient};
    if (!narrow) growth.narrow[place] = row;
  };
  // With subtraction only one of two siblings is listed, so they share a shift.
  const int pair_bit = subtract;
  if (children >> pair_bit > kSharedChildren / 2) {
    return steps.each_row([&](int i) {
      const auto node = static_cast<int32_t>(steps.nodes[i]);
      if (gradient(i) == 0 || node < first_child) return;
      const bool node_built = growth.nodes[node].built;
      if (node_built || !subtract)
        write(reserve(growth, node, node_built, 1), steps.row(i), gradient(i));
    });
  }

#pragma unroll 1
  for (int i = threadIdx.x; i < kWarp + slots; i += kBlock) cursors[i] = i < kWarp ? kBlockRows : 0;
  if (threadIdx.x == 0) staged_count = 0;
  __syncthreads();
  // Offsets are in bytes. That of a row which stayed in a leaf is below any child's.
  const uint32_t copy = lane_id() & ((1 << copy_bits) - 1);
  const int32_t step = 4 << copy_bits, origin = 4 * (kWarp + copy) - first_child * step;
  const auto cursor = [&](uint32_t offset) {
    return reinterpret_cast<uint32_t*>(reinterpret_cast<char*>(cursors) + offset);
  };
  uint32_t offsets[Steps::kRows], places[Steps::kRows];
  steps.each_row([&](int i) {
    offsets[i] =
        max(gradient(i) ? static_cast<int32_t>(steps.nodes[i]) * step + origin : 0, 4 * lane_id());
    places[i] = atomicAdd(cursor(offsets[i]), 1);
  });
  __syncthreads();
#pragma unroll 1
  for (int i = threadIdx.x; i < slots; i += kBlock) {
    const int32_t child = i >> copy_bits;
    if (i >= kBlock) built = is_built(child);
    const uint32_t count = built || !subtract ? cursors[kWarp + i] : 0;
    uint32_t end = warp_running_sum(count), before = 0;
    if (lane_id() == kWarp - 1) before = SharedWord::at(&staged_count).add(end);
    end += __shfl_sync(kAllLanes, before, kWarp - 1);
    cursors[kWarp + i] = count > 0 ? end - count : kBlockRows;
    const uint32_t start = __shfl_sync(kAllLanes, end - count, lane_id() - copy);
    if (copy + 1 == 1 << copy_bits && end > start) {
      shifts[child >> pair_bit] = reserve(growth, first_child + child, built, end - start) - start;
    }
  }
  __syncthreads();
  const uint32_t block_start = blockIdx.x * kBlockRows;
  steps.each_row([&](int i) { places[i] += *cursor(offsets[i]); });
  steps.each_row([&](int i) {
    const StagedRow row = {offsets[i] * 65536 + (steps.row(i) - block_start), gradient(i)};
    if (places[i] < kBlockRows) staged[places[i]] = row;
  });
  __syncthreads();
#pragma unroll 2
  for (uint32_t i = threadIdx.x; i < staged_count; i += kBlock) {
    const StagedRow row = staged[i];
    const uint32_t list = (row.source - (4 * kWarp << 16)) >> (18 + copy_bits + pair_bit);
    write(shifts[list] + i, block_start + (row.source & 0xffff), row.gradient);
  }
}

constexpr int kSamplingThreads = 1024;
constexpr int64_t kLeastSampledRows = 1 << 21;

// The child with less hessian can have far more rows, as where a class is rare. This sends a sample
// of the rows down, and has the other child built if the sample shows it to be smaller. The
// narrow tier's hessians are even enough without that.
// Mapping: layer y of the grid is one block, which takes tree y.
template <class Steps>
KERNEL_BODY void build_smaller_kernel(const Growth& growth, int32_t depth) {
  __shared__ uint32_t counts[kSharedChildren];
  const int32_t first_child = (*growth.levels)[depth + 1];
  const int32_t children = (*growth.levels)[depth + 2] - first_child;
  if (children > kSharedChildren || growth.scales[blockIdx.y].narrow) return;
  for (int i = threadIdx.x; i < children; i += kSamplingThreads) counts[i] = 0;
  const auto step =
      static_cast<uint32_t>(growth.rows() / (kSamplingThreads * Steps::kRows)) * kQuad;
  Steps steps(growth, threadIdx.x * step, kSamplingThreads * step);
  steps.read_positions(depth);
  steps.take(growth);
  __syncthreads();
  steps.each_row([&](int i) {
    if (steps.nodes[i] >= first_child) atomicAdd(&counts[steps.nodes[i] - first_child], 1);
  });
  __syncthreads();
  for (int i = 2 * threadIdx.x; i < children; i += 2 * kSamplingThreads) {
    // A difference within the sample's noise decides nothing.
    const auto surplus = static_cast<int32_t>(counts[i] - counts[i + 1]);
    if (surplus * surplus <= 4 * (counts[i] + counts[i + 1])) continue;
    GrowingNode* pair = growth.nodes + first_child + i;
    pair[0].built = surplus < 0;
    pair[1].built = surplus > 0;
  }
}

// Mapping: as for move_rows_kernel.
// Memory:  the nodes' values are gathered in shared memory, if the block has many rows for each.
template <class Steps>
KERNEL_BODY void add_last_leaves_kernel(const Growth& growth, int32_t depth) {
  constexpr int kSharedValues = 1024;
  __shared__ float values[kSharedValues];
  Steps steps(growth);
  steps.read_positions(depth);
  if (growth.job.multi_output) {
    steps.take(growth);
    return steps.each_row([&](int i) {
      if (!steps.exists(i)) return;
      growth.job.leaves[steps.row(i)] = leaf_number(growth.nodes, steps.nodes[i], growth.job.trees);
    });
  }
  float* margins = growth.job.margins + blockIdx.y * growth.rows();
  const bool whole = reinterpret_cast<uintptr_t>(margins) % sizeof(Quad<float>) == 0 &&
                     steps.exists(Steps::kRows - 1);
  float sums[Steps::kRows];
  if (whole) {
    steps.each_quad([&](int first) {
      const auto quad = *reinterpret_cast<const Quad<float>*>(margins + steps.row(first));
#pragma unroll
      for (int k = 0; k < kQuad; ++k) sums[first + k] = quad.of[k];
    });
  } else {
    steps.each_row([&](int i) { sums[i] = steps.exists(i) ? margins[steps.row(i)] : 0; });
  }
  const int32_t nodes = (*growth.levels)[depth + 2];
  steps.take(growth);
  if (nodes <= kSharedValues) {
    for (int i = threadIdx.x; i < nodes; i += kBlock) values[i] = __ldg(&growth.nodes[i].value);
    __syncthreads();
    steps.each_row([&](int i) { sums[i] += values[steps.nodes[i]]; });
  } else {
    steps.each_row([&](int i) { sums[i] += __ldg(&growth.nodes[steps.nodes[i]].value); });
  }
  if (whole) {
    return steps.each_quad([&](int i) {
      *reinterpret_cast<Quad<float>*>(margins + steps.row(i)) = {sums[i], sums[i + 1], sums[i + 2],
                                                                 sums[i + 3]};
    });
  }
  steps.each_row([&](int i) {
    if (steps.exists(i)) margins[steps.row(i)] = sums[i];
  });
}

template <class Steps>
Shape shape_for(const Growth& growth) {
  return {dim3(math::ceil_div<int64_t>(growth.rows(), kBlock * Steps::kRows), growth.job.trees),
          kBlock};
}

// Trees so large that a node's number takes four bytes fill the GPU alone.
template <auto kBody, class Steps>
auto kernel_of() {
  if constexpr (sizeof(*Steps::positions) == 4) {
    return unbatched<kBody, kBlock, Steps::kBlocks>();
  } else {
    return batchable<kBody, kBlock, Steps::kBlocks>();
  }
}

// Calls visit(Steps*) with a null pointer to the job's kind of Steps.
template <class Visit>
void visit_steps(const Growth& growth, Visit visit) {
  const TrainingBins& bins = growth.job.bins;
  const auto with = [&]<class Position>(Position /*node*/) {
    if (!bins.columns.data) return visit(static_cast<Steps<Position, StepKind::kPage>*>(nullptr));
    if constexpr (sizeof(Position) < 4) {
      if (takes_byte_steps(growth)) {
        return visit(static_cast<Steps<Position, StepKind::kBytes>*>(nullptr));
      }
    }
    visit(static_cast<Steps<Position, StepKind::kColumns>*>(nullptr));
  };
  if (growth.position_bytes == 1) return with(uint8_t{});
  growth.position_bytes == 2 ? with(uint16_t{}) : with(uint32_t{});
}

}  // namespace

void choose_built_children(const Gpu& gpu, const Growth& growth, int32_t depth) {
  // Shards must agree on the child, and with few rows the launch costs more than it saves.
  if (!growth.job.only_shard || growth.rows() < kLeastSampledRows) return;
  visit_steps(growth, [&]<class Steps>(Steps* /*kind*/) {
    launch(gpu, unbatched<build_smaller_kernel<Steps>, kSamplingThreads>(),
           {dim3(1, growth.job.trees), kSamplingThreads}, growth, depth);
  });
}

void move_rows_down(const Gpu& gpu, const Growth& growth, int32_t depth, bool subtract) {
  visit_steps(growth, [&]<class Steps>(Steps* /*kind*/) {
    const Shape shape = shape_for<Steps>(growth);
    launch(gpu, kernel_of<move_rows_kernel<Steps>, Steps>(), shape, growth, depth, subtract,
           head_start(gpu, growth, shape.blocks));
  });
}

void add_last_leaves(const Gpu& gpu, const Growth& growth, int32_t depth) {
  visit_steps(growth, [&]<class Steps>(Steps* /*kind*/) {
    Shape shape = shape_for<Steps>(growth);
    shape.blocks.y /= growth.job.outputs_per_tree();
    launch(gpu, kernel_of<add_last_leaves_kernel<Steps>, Steps>(), shape, growth, depth);
  });
}

}  // namespace isoboost::gpu
