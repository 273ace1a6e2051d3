// The parts of discounted cumulative gain, for the metric and for the objective.
#pragma once

#include "math/elementary.h"

namespace isoboost {

constexpr float kLargestGrade = 31;

// Returns 2^label - 1 if `exponential`, which needs a whole label from 0 to kLargestGrade, and
// otherwise the label.
template <class Real = float>
HOST_DEVICE Real ndcg_gain(float label, bool exponential) {
  return exponential ? static_cast<Real>(math::pow2f(static_cast<int>(label))) - 1 : label;
}

// Returns 1 / log2(rank + 2). Ranks count from 0.
template <class Real = float>
HOST_DEVICE Real ndcg_discount(uint32_t rank) {
  return static_cast<Real>(math::kLn2) / math::log(static_cast<Real>(rank) + 2);
}

}  // namespace isoboost
