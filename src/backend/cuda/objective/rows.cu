#include "backend/cuda/cuda_backend.cuh"
#include "backend/cuda/runtime/warp.cuh"
#include "kernels/metric/rare_terms.h"
#include "kernels/objective/ordered.h"
#include "kernels/objective/regression.h"
#include "kernels/objective/selection.h"

namespace isoboost::gpu {
namespace {

template <Loss kLoss>
__global__ void gradients_kernel(ScoredRows scored, float positive_weight, Gradient* out) {
  if (const int64_t row = first_item(); row < scored.rows) {
    write_gradients<kLoss>(scored, row, scored.weight(row), positive_weight, out);
  }
}

__global__ void __launch_bounds__(kBlock)
    regression_kernel(RegressionLoss loss, ScoredRows scored, Gradient* out) {
  const int64_t row = first_item();
  if (row >= scored.rows) return;
  visit_regression(loss, scored, out, [&](auto write) { write(row); });
  const float weight = scored.weight(row);
  for (int32_t k = 0; k < scored.outputs; ++k, out += scored.rows) {
    out[row] = weighted(out[row], weight);
  }
}

// Mapping: the grid strides over the rows, and each block sums its masses in shared memory.
__global__ void count_digits_kernel(DigitCount count, int64_t* totals) {
  __shared__ int64_t masses[kDigits];
  for (int digit = threadIdx.x; digit < kDigits; digit += blockDim.x) masses[digit] = 0;
  __syncthreads();
  for (int64_t row = first_item(); row < count.scored.rows; row += item_stride()) {
    const uint32_t digit = count.digit(row);
    if (digit < kDigits) atomic_add(masses + digit, count.mass(row));
  }
  __syncthreads();
  for (int digit = threadIdx.x; digit < kDigits; digit += blockDim.x) {
    atomic_add(totals + digit, masses[digit]);
  }
}

__global__ void ordered_kernel(OrderedPass pass, OrderedJob job) {
  if (const int64_t i = first_item(); i < job.scored.rows) run_ordered_item(pass, job, i);
}

template <Term kTerm>
__device__ double weighted_term(const RowTerms& terms, int64_t row) {
  double value = 0;
  if constexpr (kTerm == Term::kRare) {
    visit_rare_term(terms, [&](auto term) { value = term(row); });
  } else {
    value = row_term<kTerm>(terms, row);
  }
  return value * terms.scored.weight(row);
}

template <Term kTerm>
__global__ void largest_term_kernel(RowTerms terms, uint64_t* out) {
  uint64_t largest = 0;
  for (int64_t row = first_item(); row < terms.scored.rows; row += item_stride()) {
    largest = math::max(largest, magnitude_bits(weighted_term<kTerm>(terms, row)));
  }
  largest = warp_max(largest);
  if (lane_id() == 0 && largest > __ldcg(out)) atomic_max(out, largest);
}

template <Term kTerm>
__global__ void sum_terms_kernel(RowTerms terms, double scale, LongSum* out) {
  LongSum sum;
  for (int64_t row = first_item(); row < terms.scored.rows; row += item_stride()) {
    sum.add(weighted_term<kTerm>(terms, row) * scale);
  }
  block_add(&out->high, sum.high);
  block_add(&out->low, sum.low);
}

}  // namespace

void CudaBackend::compute_gradients(Loss loss, const ScoredRows& scored, float positive_weight,
                                    Gradient* out) {
  visit_loss(loss, [&](auto kind) {
    launch(gpu_, gradients_kernel<decltype(kind)::value>, covering(scored.rows), scored,
           positive_weight, out);
  });
}

void CudaBackend::regression_gradients(const RegressionLoss& loss, const ScoredRows& scored,
                                       Gradient* out) {
  launch(gpu_, regression_kernel, covering(scored.rows), loss, scored, out);
}

std::vector<int64_t> CudaBackend::count_digits(const DigitCount& count) {
  const auto masses = zeroed<int64_t>(*this, kDigits);
  launch(gpu_, count_digits_kernel, strided(gpu_, count.scored.rows), count, masses.data());
  return download(masses);
}

void CudaBackend::run_ordered_pass(OrderedPass pass, const OrderedJob& job) {
  launch(gpu_, ordered_kernel, covering(job.scored.rows), pass, job);
}

double CudaBackend::largest_term(const RowTerms& terms) {
  const auto largest = zeroed<uint64_t>(*this, 1);
  visit_term(terms.term, [&](auto term) {
    launch(gpu_, largest_term_kernel<decltype(term)::value>, strided(gpu_, terms.scored.rows),
           terms, largest.data());
  });
  return math::bit_cast<double>(download(largest)[0]);
}

LongSum CudaBackend::sum_terms(const RowTerms& terms, double scale) {
  const auto sum = zeroed<LongSum>(*this, 1);
  visit_term(terms.term, [&](auto term) {
    launch(gpu_, sum_terms_kernel<decltype(term)::value>, strided(gpu_, terms.scored.rows), terms,
           scale, sum.data());
  });
  return download(sum)[0];
}

void CudaBackend::write_predictions(Link link, const ScoredRows& scored, float* out) {
  for_each(gpu_, scored.rows,
           [=] __device__(int64_t row) { write_prediction(link, scored, row, out); });
}

}  // namespace isoboost::gpu
