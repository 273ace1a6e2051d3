#include "cuda/cuda_backend.cuh"
#include "cuda/warp.cuh"

namespace isoboost::gpu {
namespace {

template <Loss kLoss>
__global__ void gradients_kernel(ScoredRows scored, float positive_weight, Gradient* out) {
  if (const int64_t row = first_item(); row < scored.rows) {
    write_gradients<kLoss>(scored, row, scored.weight(row), positive_weight, out);
  }
}

template <Term kTerm>
__device__ double weighted_term(const RowTerms& terms, int64_t row) {
  return row_term<kTerm>(terms, row) * terms.scored.weight(row);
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
    launch(card_, gradients_kernel<decltype(kind)::value>, covering(scored.rows), scored,
           positive_weight, out);
  });
}

double CudaBackend::largest_term(const RowTerms& terms) {
  const auto largest = zeroed<uint64_t>(*this, 1);
  visit_term(terms.term, [&](auto term) {
    launch(card_, largest_term_kernel<decltype(term)::value>, strided(card_, terms.scored.rows),
           terms, largest.data());
  });
  return math::bit_cast<double>(download(largest)[0]);
}

LongSum CudaBackend::sum_terms(const RowTerms& terms, double scale) {
  const auto sum = zeroed<LongSum>(*this, 1);
  visit_term(terms.term, [&](auto term) {
    launch(card_, sum_terms_kernel<decltype(term)::value>, strided(card_, terms.scored.rows), terms,
           scale, sum.data());
  });
  return download(sum)[0];
}

void CudaBackend::write_predictions(Link link, const ScoredRows& scored, float* out) {
  for_each(card_, scored.rows,
           [=] __device__(int64_t row) { write_prediction(link, scored, row, out); });
}

}  // namespace isoboost::gpu
