// The approximate median significance, the metric of the Higgs boson challenge.
#pragma once

#include "math/special.h"

namespace isoboost {

// sqrt(2 ((s + b) log(1 + s / b) - s)), where s and b are the weights of the selected positives and
// negatives. As in XGBoost and the challenge, b is regularised by adding 10.
HOST_DEVICE double significance(double signal, double background) {
  background += 10;
  const double half_square = (signal + background) * math::log1p(signal / background) - signal;
  return ::sqrt(2 * math::max(half_square, 0.0));
}

}  // namespace isoboost
