// The choice that the parameter aft_loss_distribution makes.
#pragma once

#include <cstdint>

namespace isoboost {

// The distribution of z in the accelerated failure time model, log(time) = margin + scale * z.
enum class AftDistribution : uint8_t { kNormal, kLogistic, kExtreme };

}  // namespace isoboost
