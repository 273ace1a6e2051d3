#include "backend/cuda/cuda_backend.cuh"
#include "kernels/objective/ordered.h"

namespace isoboost::gpu {
namespace {

// Mapping: a thread for each position.
__global__ void ordered_kernel(OrderedPass pass, OrderedJob job) {
  if (const int64_t i = first_item(); i < job.scored.rows) run_ordered_item(pass, job, i);
}

}  // namespace

void CudaBackend::run_ordered_pass(OrderedPass pass, const OrderedJob& job) {
  launch(gpu_, ordered_kernel, covering(job.scored.rows), pass, job);
}

}  // namespace isoboost::gpu
