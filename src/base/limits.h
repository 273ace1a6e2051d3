// The largest counts that data or a model may have. Each is above real use, and low enough that a
// file which merely claims it cannot exhaust memory.
#pragma once

#include <cstdint>

namespace isoboost {

constexpr int32_t kMaxRows = INT32_MAX;
constexpr int32_t kMaxModelFeatures = 1 << 26;
constexpr int32_t kMaxModelOutputs = 1 << 20;
constexpr int32_t kMaxCategoryCode = (1 << 24) - 1;  // codes travel as float32
constexpr int32_t kLargestMaxBin = 65535;        // which leaves a 16-bit code for missing values
constexpr int32_t kMostSearchedOutputs = 65535;  // in the split search of a tree with vector leaves

}  // namespace isoboost
