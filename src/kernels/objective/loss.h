// The row-wise losses, whose gradients depend on one row alone. gradients.h has their formulas.
#pragma once

#include <cstdint>

#include "kernels/constant.h"
#include "kernels/objective/aft_distribution.h"

namespace isoboost {

enum class Loss : uint8_t {
  kSquared,
  kLogistic,
  kSoftmax,
  kSquaredLog,
  kSquaredLog1p,
  kPseudoHuber,
  kAbsolute,
  kQuantile,
  kExpectile,
  kHinge,
  kPoisson,
  kGamma,
  kTweedie,
  kAft,
  kNormal,
  // These give counts in place of derivatives: see logistic_counts in gradients.h.
  kLogisticCounts,
  kSoftmaxCounts,
  kLogLinkCounts,
};

// A loss with its arguments. Each loss reads only the fields that name it.
struct LossSpec {
  Loss kind;
  // kQuantile: alpha. kTweedie, kLogLinkCounts: the variance power. kNormal: the least standard
  // deviation.
  float parameter = 0;
  // kPseudoHuber: the slope. kAbsolute, kQuantile: a typical residual, over which the loss is
  // smoothed. kAft: the distribution's scale. kSquaredLog, kNormal: the root of a factor on the
  // loss.
  float scale = 1;
  // kPseudoHuber: on both derivatives. kNormal: on those of the log variance. kExpectile: on those
  // of the gaps.
  float factor = 1;
  AftDistribution distribution = AftDistribution::kNormal;  // kAft
  const float* alphas = nullptr;  // kExpectile: one for each output, in the back end's memory
  float positive_weight = 1;      // every loss: multiplies the weight of rows whose label is 1
};

// Keeps a leaf's weight finite where probabilities saturate and lambda is 0.
constexpr float kLeastHessian = 1e-16f;

// Calls visit(Constant<loss>{}), so that each loss gets its own CPU loop and its own GPU kernel.
template <class Visit>
void visit_loss(Loss loss, Visit visit) {
  switch (loss) {  // clang-format off
    case Loss::kSquared: return visit(Constant<Loss::kSquared>{});
    case Loss::kLogistic: return visit(Constant<Loss::kLogistic>{});
    case Loss::kSoftmax: return visit(Constant<Loss::kSoftmax>{});
    case Loss::kSquaredLog: return visit(Constant<Loss::kSquaredLog>{});
    case Loss::kSquaredLog1p: return visit(Constant<Loss::kSquaredLog1p>{});
    case Loss::kPseudoHuber: return visit(Constant<Loss::kPseudoHuber>{});
    case Loss::kAbsolute: return visit(Constant<Loss::kAbsolute>{});
    case Loss::kQuantile: return visit(Constant<Loss::kQuantile>{});
    case Loss::kExpectile: return visit(Constant<Loss::kExpectile>{});
    case Loss::kHinge: return visit(Constant<Loss::kHinge>{});
    case Loss::kPoisson: return visit(Constant<Loss::kPoisson>{});
    case Loss::kGamma: return visit(Constant<Loss::kGamma>{});
    case Loss::kTweedie: return visit(Constant<Loss::kTweedie>{});
    case Loss::kAft: return visit(Constant<Loss::kAft>{});
    case Loss::kNormal: return visit(Constant<Loss::kNormal>{});
    case Loss::kLogisticCounts: return visit(Constant<Loss::kLogisticCounts>{});
    case Loss::kSoftmaxCounts: return visit(Constant<Loss::kSoftmaxCounts>{});
    case Loss::kLogLinkCounts: return visit(Constant<Loss::kLogLinkCounts>{});
  }  // clang-format on
}

}  // namespace isoboost
