#include "backend/cuda/cuda_backend.cuh"
#include "kernels/objective/selection.h"
#include "math/atomic.h"

namespace isoboost::gpu {
namespace {

// Mapping: the grid strides over the rows, and each block sums its histogram in shared memory.
__global__ void count_digits_kernel(DigitCount count, int64_t* totals) {
  __shared__ int64_t histogram[kDigits];
  for (int digit = threadIdx.x; digit < kDigits; digit += blockDim.x) histogram[digit] = 0;
  __syncthreads();
  for (int64_t row = first_item(); row < count.scored.rows; row += item_stride()) {
    const uint32_t digit = count.digit(row);
    if (digit < kDigits) atomic_add(histogram + digit, count.fixed_weight(row));
  }
  __syncthreads();
  for (int digit = threadIdx.x; digit < kDigits; digit += blockDim.x) {
    atomic_add(totals + digit, histogram[digit]);
  }
}

}  // namespace

std::vector<int64_t> CudaBackend::count_digits(const DigitCount& count) {
  const auto histogram = zeroed<int64_t>(*this, kDigits);
  launch(gpu_, count_digits_kernel, strided(gpu_, count.scored.rows), count, histogram.data());
  return download(histogram);
}

}  // namespace isoboost::gpu
