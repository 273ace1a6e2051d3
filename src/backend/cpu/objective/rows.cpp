#include <functional>

#include "backend/cpu/cpu_backend.h"
#include "kernels/metric/rare_terms.h"
#include "kernels/objective/ordered.h"
#include "kernels/objective/regression.h"
#include "kernels/objective/selection.h"

namespace isoboost::cpu {
namespace {

// The loops are written out with and without weights, since a test inside would not vectorise.
template <Loss kLoss>
VECTORISED void gradients_of(ScoredRows scored, float positive_weight, int64_t begin, int64_t end,
                             Gradient* __restrict out) {
  if (scored.weights) {
    for (int64_t row = begin; row < end; ++row) {
      write_gradients<kLoss>(scored, row, scored.weights[row], positive_weight, out);
    }
  } else {
    for (int64_t row = begin; row < end; ++row) {
      write_gradients<kLoss>(scored, row, 1, positive_weight, out);
    }
  }
}

VECTORISED void regression_gradients_of(RegressionLoss loss, ScoredRows scored, int64_t begin,
                                        int64_t end, Gradient* __restrict out) {
  visit_regression(loss, scored, out, [&](auto write) {
    for (int64_t row = begin; row < end; ++row) write(row);
  });
  if (!scored.weights) return;
  for (int32_t k = 0; k < scored.outputs; ++k, out += scored.rows) {
    for (int64_t row = begin; row < end; ++row) {
      out[row] = weighted(out[row], scored.weights[row]);
    }
  }
}

constexpr int64_t kTermBlock = 512;

// The weighted terms of up to kTermBlock rows.
template <Term kTerm>
VECTORISED void terms_of(RowTerms terms, int64_t begin, int64_t size, double* __restrict out) {
  if constexpr (kTerm == Term::kRare) {
    visit_rare_term(terms, [&](auto term) {
      for (int64_t i = 0; i < size; ++i) out[i] = term(begin + i);
    });
  } else if (terms.link == Link::kSigmoid) {
    for (int64_t i = 0; i < size; ++i) out[i] = row_term<kTerm>(terms, begin + i);
  } else {
    terms.link = Link::kIdentity;  // so that the loop has no test
    for (int64_t i = 0; i < size; ++i) out[i] = row_term<kTerm>(terms, begin + i);
  }
  if (!terms.scored.weights) return;
  for (int64_t i = 0; i < size; ++i) out[i] *= terms.scored.weights[begin + i];
}

VECTORISED uint64_t largest_of(const double* terms, int64_t size) {
  uint64_t largest = 0;
  for (int64_t i = 0; i < size; ++i) largest = std::max(largest, magnitude_bits(terms[i]));
  return largest;
}

VECTORISED LongSum sum_of(const double* terms, int64_t size, double scale) {
  LongSum sum;
  for (int64_t i = 0; i < size; ++i) sum.add(terms[i] * scale);
  return sum;
}

// Combines fold(terms, size) over all blocks of rows.
template <class T, class Fold, class Combine>
T reduce_terms(int threads, const RowTerms& terms, Fold fold, Combine combine) {
  const auto fold_range = [&](int64_t begin, int64_t end) {
    T result = {};
    double block[kTermBlock];
    for (; begin < end; begin += kTermBlock) {
      const int64_t size = std::min(kTermBlock, end - begin);
      visit_term(terms.term,
                 [&](auto term) { terms_of<decltype(term)::value>(terms, begin, size, block); });
      result = combine(result, fold(block, size));
    }
    return result;
  };
  return parallel_reduce(threads, terms.scored.rows, kRowGrain / 2, T{}, fold_range, combine);
}

VECTORISED void predictions_of(Link link, ScoredRows scored, int64_t begin, int64_t end,
                               float* __restrict out) {
  const auto each = [&](Link known) {  // to the compiler, so that the loop vectorises
    for (int64_t row = begin; row < end; ++row) out[row] = apply_link(known, scored.margin(row));
  };
  if (scored.outputs == 1) {
    if (link == Link::kIdentity) return each(Link::kIdentity);
    if (link == Link::kSigmoid) return each(Link::kSigmoid);
    if (link == Link::kExp) return each(Link::kExp);
  }
  for (int64_t row = begin; row < end; ++row) write_prediction(link, scored, row, out);
}

}  // namespace

void CpuBackend::compute_gradients(Loss loss, const ScoredRows& scored, float positive_weight,
                                   Gradient* out) {
  const int64_t grain = std::max<int64_t>(64, kRowGrain / scored.outputs);
  visit_loss(loss, [&](auto kind) {
    parallel_ranges(threads_, scored.rows, grain, [&](int64_t begin, int64_t end, int /*thread*/) {
      gradients_of<decltype(kind)::value>(scored, positive_weight, begin, end, out);
    });
  });
}

void CpuBackend::regression_gradients(const RegressionLoss& loss, const ScoredRows& scored,
                                      Gradient* out) {
  const int64_t grain = std::max<int64_t>(64, kRowGrain / 4 / scored.outputs);
  parallel_ranges(threads_, scored.rows, grain, [&](int64_t begin, int64_t end, int /*thread*/) {
    regression_gradients_of(loss, scored, begin, end, out);
  });
}

std::vector<int64_t> CpuBackend::count_digits(const DigitCount& count) {
  using Masses = std::vector<int64_t>;
  const auto of_range = [&](int64_t begin, int64_t end) {
    Masses masses(kDigits);
    for (int64_t row = begin; row < end; ++row) {
      if (const uint32_t digit = count.digit(row); digit < kDigits)
        masses[digit] += count.mass(row);
    }
    return masses;
  };
  return parallel_reduce(threads_, count.scored.rows, 4 * kRowGrain, Masses(kDigits), of_range,
                         [](Masses total, const Masses& part) {
                           for (int digit = 0; digit < kDigits; ++digit)
                             total[digit] += part[digit];
                           return total;
                         });
}

void CpuBackend::run_ordered_pass(OrderedPass pass, const OrderedJob& job) {
  parallel_ranges(threads_, job.scored.rows, kRowGrain / 2,
                  [&](int64_t begin, int64_t end, int /*thread*/) {
                    for (int64_t i = begin; i < end; ++i) run_ordered_item(pass, job, i);
                  });
}

double CpuBackend::largest_term(const RowTerms& terms) {
  return math::bit_cast<double>(reduce_terms<uint64_t>(
      threads_, terms, [](const double* block, int64_t size) { return largest_of(block, size); },
      [](uint64_t a, uint64_t b) { return std::max(a, b); }));
}

LongSum CpuBackend::sum_terms(const RowTerms& terms, double scale) {
  return reduce_terms<LongSum>(
      threads_, terms,
      [&](const double* block, int64_t size) { return sum_of(block, size, scale); }, std::plus());
}

void CpuBackend::write_predictions(Link link, const ScoredRows& scored, float* out) {
  parallel_ranges(threads_, scored.rows, kRowGrain,
                  [&](int64_t begin, int64_t end, int /*thread*/) {
                    predictions_of(link, scored, begin, end, out);
                  });
}

}  // namespace isoboost::cpu
