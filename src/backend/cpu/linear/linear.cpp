#include "backend/cpu/cpu_backend.h"

namespace isoboost::cpu {
namespace {

constexpr int64_t kLinearRowGrain = 1024;

}  // namespace

LargestTerms CpuBackend::find_largest_terms(const Coordinate& coordinate, Scratch& /*scratch*/) {
  return parallel_reduce(
      threads_, coordinate.size, kRowGrain, LargestTerms{},
      [&](int64_t begin, int64_t end) {
        LargestTerms largest;
        for (int64_t i = begin; i < end; ++i) largest.add(coordinate.term(i));
        return largest;
      },
      [](LargestTerms a, LargestTerms b) {
        return LargestTerms{std::max(a.g, b.g), std::max(a.h, b.h)};
      });
}

TermSums CpuBackend::sum_coordinate(const Coordinate& coordinate, Derivatives scale,
                                    Scratch& /*scratch*/) {
  return parallel_reduce(
      threads_, coordinate.size, kRowGrain, TermSums{},
      [&](int64_t begin, int64_t end) {
        TermSums sums;
        for (int64_t i = begin; i < end; ++i) sums.add(coordinate.term(i), scale);
        return sums;
      },
      [](TermSums a, TermSums b) {
        return TermSums{a.g + b.g, a.h + b.h};
      });
}

void CpuBackend::move_gradients(const Coordinate& coordinate, float step) {
  parallel_ranges(threads_, coordinate.size, kRowGrain,
                  [&](int64_t begin, int64_t end, int /*thread*/) {
                    for (int64_t i = begin; i < end; ++i) coordinate.move_gradient(i, step);
                  });
}

void CpuBackend::add_linear_terms(const LinearRows& model, float* margins) {
  parallel_ranges(threads_, model.rows.floats.rows, kLinearRowGrain,
                  [&](int64_t begin, int64_t end, int /*thread*/) {
                    for (int64_t row = begin; row < end; ++row) model.add_to_margins(row, margins);
                  });
}

void CpuBackend::explain_linear(const LinearExplanation& job) {
  parallel_ranges(threads_, job.count, kLinearRowGrain,
                  [&](int64_t begin, int64_t end, int /*thread*/) {
                    for (int64_t item = begin; item < end; ++item) job.explain(item);
                  });
}

}  // namespace isoboost::cpu
