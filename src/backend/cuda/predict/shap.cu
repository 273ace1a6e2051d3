#include "backend/cuda/cuda_backend.cuh"
#include "kernels/predict/tree_shap.h"

namespace isoboost::gpu {
namespace {

constexpr int kShapThreads = 64;  // small blocks spread few rows over many multiprocessors

// Some (output, row) pairs, each with room for `slots` parts at a time. A warp's room is
// [index][lane].
struct ShapItems {
  int64_t first;
  int64_t count;
  int64_t slots;
  int64_t room_size;
  int64_t totals_size;
  float* rooms;
  float* totals;  // the same as `rooms` if there is a single part

  HOST_DEVICE int64_t padded() const { return math::ceil_div<int64_t>(count, kWarp) * kWarp; }
  __device__ int64_t row(const ShapJob& job, int64_t i) const {
    return job.first + (first + i) % job.count;
  }
  __device__ int32_t output(const ShapJob& job, int64_t i) const {
    return static_cast<int32_t>((first + i) / job.count);
  }
  __device__ ShapSpan<float> room(int64_t slot, int64_t i) const {
    return {rooms + (slot * padded() + i / kWarp * kWarp) * room_size + i % kWarp};
  }
  __device__ ShapSpan<float> total(int64_t i) const {
    return {totals + i / kWarp * kWarp * totals_size + i % kWarp};
  }
};
static_assert(ShapSpan<float>::kStride == kWarp);

// Mapping:  a thread for each item and slot. Every row takes the same way through a tree, so a warp
//           stays together. The slots take the parts from `first_part` on.
// Requires: the sums are zeroed. A slot's values were read with its first part.
// Memory:   with `kSharedPaths` the frames are in shared memory, and the rooms end before them.
template <bool kInteractions, bool kSharedPaths = false>
__global__ void __launch_bounds__(kShapThreads)
    explain_kernel(ShapJob job, ShapItems items, int64_t first_part) {
  job.interactions = kInteractions;
  const int64_t slot = first_item() / items.padded(), i = first_item() % items.padded();
  if (i >= items.count || slot >= items.slots) return;
  extern __shared__ float shap_paths[];
  ShapRoom<float> room(job, items.room(slot, i));
  if (kSharedPaths) {
    room.path = {shap_paths + threadIdx.x / kWarp * kWarp * shap_path_size(job) +
                 threadIdx.x % kWarp};
  }
  if (first_part == 0) room.read_rows(job, items.row(job, i));
  explain_part(job, items.output(job, i), first_part + slot, room);
}

// Moves the slots' sums to the totals, in order.
void add_parts(const Gpu& gpu, ShapItems items) {
  for_each(gpu, items.padded() * items.totals_size, [=] __device__(int64_t at) {
    const int64_t index = at / kWarp % items.totals_size;
    const int64_t i = at / kWarp / items.totals_size * kWarp + at % kWarp;
    float total = items.totals[at];
    for (int64_t slot = 0; slot < items.slots; ++slot) total += items.room(slot, i)[index];
    for (int64_t slot = 0; slot < items.slots; ++slot) items.room(slot, i)[index] = 0;
    items.totals[at] = total;
  });
}

void write_totals(const Gpu& gpu, ShapJob job, ShapItems items) {
  for_each(gpu, items.count * (job.shap.columns + 1), [=] __device__(int64_t at) {
    const int64_t i = at % items.count, row = items.row(job, i);
    const int32_t column = at / items.count, output = items.output(job, i);
    if (column == job.shap.columns) return write_bias(job, row, output);
    write_column(job, items.total(i), 0, column, explanation_of(job, row, output));
  });
}

// How many items are explained together, and how many parts of each.
struct RoomPlan {
  int64_t items;
  int64_t slots;
};

// Many items fill the GPU by themselves. Few take several parts at once, in less memory.
RoomPlan plan_rooms(int64_t items, int64_t parts, int64_t room_size, int64_t totals_size) {
  constexpr int64_t kMostFloats = int64_t{64} << 20, kMostSlotFloats = int64_t{10} << 20;
  const int64_t warps = math::ceil_div<int64_t>(std::max<int64_t>(items, 1), kWarp);
  const bool many = warps * kWarp * (room_size + totals_size) >= kMostSlotFloats;
  const int64_t for_lane = (many ? kMostFloats : kMostSlotFloats) / kWarp;
  const int64_t slots = many ? 1 : math::even_step(parts, (for_lane - totals_size) / room_size);
  return {kWarp * math::even_step(warps, for_lane / (slots * room_size + totals_size)), slots};
}

}  // namespace

void CudaBackend::explain(const ShapJob& job) {
  const int64_t items = job.count * job.outputs;
  if (job.approximate) {
    return for_each(gpu_, items, [=] __device__(int64_t i) {
      approximate_row(job, job.first + i % job.count, static_cast<int32_t>(i / job.count));
    });
  }
  const int64_t parts = shap_parts(job), apart = parts > 1 ? shap_sums_size(job) : 0;
  // Interactions have room for so few threads that latency sets their time. Contributions have
  // many, which shared memory would limit.
  const int64_t path_bytes = shap_path_size(job) * kShapThreads * sizeof(float);
  const bool shared_paths = job.interactions && path_bytes <= kDefaultSharedBytes;
  const auto kernel = shared_paths       ? explain_kernel<true, true>
                      : job.interactions ? explain_kernel<true>
                                         : explain_kernel<false>;
  const int64_t room_size =
      std::max<int64_t>(ShapRoom<float>::size(job) - (shared_paths ? shap_path_size(job) : 0), 1);
  const auto [step, slots] = plan_rooms(items, parts, room_size, apart);
  const Buffer<float> workspace(*this, step * (slots * room_size + apart));
  for (int64_t first = 0; first < items; first += step) {
    zero(workspace.data(), workspace.bytes());
    ShapItems some = {
        first,           std::min(step, items - first), slots,
        room_size,       parts > 1 ? apart : room_size, workspace.data() + step * apart,
        workspace.data()};
    for (int64_t part = 0; part < parts; part += slots) {
      some.slots = std::min(slots, parts - part);
      const int64_t blocks = math::ceil_div<int64_t>(some.padded() * some.slots, kShapThreads);
      launch(gpu_, kernel,
             {dim3(static_cast<unsigned>(blocks)), kShapThreads,
              static_cast<size_t>(shared_paths ? path_bytes : 0)},
             job, some, part);
      if (parts > 1) add_parts(gpu_, some);
    }
    write_totals(gpu_, job, some);
  }
}

}  // namespace isoboost::gpu
