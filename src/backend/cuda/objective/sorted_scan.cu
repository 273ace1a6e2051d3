#include "backend/cuda/cuda_backend.cuh"
#include "kernels/objective/sorted_scan.h"

namespace isoboost::gpu {
namespace {

// Mapping: a thread for each position.
__global__ void scan_pass_kernel(ScanPass pass, SortedScan job) {
  if (const int64_t i = first_item(); i < job.scored.rows) run_scan_item(pass, job, i);
}

}  // namespace

void CudaBackend::run_scan_pass(ScanPass pass, const SortedScan& job) {
  launch(gpu_, scan_pass_kernel, covering(job.scored.rows), pass, job);
}

}  // namespace isoboost::gpu
