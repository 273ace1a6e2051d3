#include "backend/cuda/cuda_backend.cuh"
#include "backend/cuda/runtime/warp.cuh"
#include "kernels/metric/rare_terms.h"
#include "math/atomic.h"

namespace isoboost::gpu {
namespace {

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

}  // namespace isoboost::gpu
