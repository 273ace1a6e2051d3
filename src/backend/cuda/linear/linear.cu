#include "backend/cuda/cuda_backend.cuh"
#include "backend/cuda/runtime/warp.cuh"

namespace isoboost::gpu {
namespace {

// Mapping: in both kernels, threads stride over the entries, and each warp updates `out` once.
// Requires: `out` starts as zeros.
__global__ void largest_terms_kernel(Coordinate coordinate, LargestTerms* out) {
  LargestTerms own;
  for (int64_t i = first_item(); i < coordinate.size; i += item_stride()) {
    own.add(coordinate.term(i));
  }
  own = {warp_max(own.g), warp_max(own.h)};
  if (lane_id() != 0) return;
  atomic_max(&out->g, own.g);
  atomic_max(&out->h, own.h);
}

__global__ void sum_coordinate_kernel(Coordinate coordinate, Derivatives scale, TermSums* out) {
  TermSums own;
  for (int64_t i = first_item(); i < coordinate.size; i += item_stride()) {
    own.add(coordinate.term(i), scale);
  }
  add_from_warp(&out->g.high, own.g.high);
  add_from_warp(&out->g.low, own.g.low);
  add_from_warp(&out->h.high, own.h.high);
  add_from_warp(&out->h.low, own.h.low);
}

}  // namespace

LargestTerms CudaBackend::find_largest_terms(const Coordinate& coordinate, Scratch& scratch) {
  const Scratch::Frame frame(scratch);
  auto* out = scratch.take_zeroed<LargestTerms>(1);
  launch(gpu_, largest_terms_kernel, strided(gpu_, coordinate.size), coordinate, out);
  return download(*this, out, 1)[0];
}

TermSums CudaBackend::sum_coordinate(const Coordinate& coordinate, Derivatives scale,
                                     Scratch& scratch) {
  const Scratch::Frame frame(scratch);
  auto* out = scratch.take_zeroed<TermSums>(1);
  launch(gpu_, sum_coordinate_kernel, strided(gpu_, coordinate.size), coordinate, scale, out);
  return download(*this, out, 1)[0];
}

void CudaBackend::move_gradients(const Coordinate& coordinate, float step) {
  for_each(gpu_, coordinate.size, [=] __device__(int64_t i) { coordinate.move_gradient(i, step); });
}

void CudaBackend::add_linear_terms(const LinearRows& model, float* margins) {
  for_each(gpu_, model.rows.floats.rows,
           [=] __device__(int64_t row) { model.add_to_margins(row, margins); });
}

void CudaBackend::explain_linear(const LinearExplanation& job) {
  for_each(gpu_, job.count, [=] __device__(int64_t item) { job.explain(item); });
}

}  // namespace isoboost::gpu
