// Tests that run on the CPU and, under a name beginning GPU_, on a GPU.
#pragma once

#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "backend/backend.h"

#define SKIP_WITHOUT_GPU() \
  if (count_gpus().count == 0) GTEST_SKIP() << count_gpus().reason

// The body that follows gets a `backend`.
#define TEST_ON_EACH_DEVICE(Suite, Name)           \
  void Suite##Name(Backend& backend);              \
  TEST(Suite, Name) { Suite##Name(*open_cpu(3)); } \
  TEST(GPU_##Suite, Name) {                        \
    SKIP_WITHOUT_GPU();                            \
    Suite##Name(*open_gpu(0));                     \
  }                                                \
  void Suite##Name(Backend& backend)

namespace isoboost {

// Empty; around a warp; around a block; past a CPU task.
constexpr int64_t kAwkwardSizes[] = {0, 1, 31, 32, 33, 255, 257, 4097, 70001};

inline std::vector<float> normal_floats(int64_t size, uint32_t seed, float missing_share = 0) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  std::bernoulli_distribution is_missing(missing_share);
  std::vector<float> values(size);
  for (float& value : values) value = is_missing(random) ? math::nan() : normal(random);
  return values;
}

// Compares bytes, and names the first difference rather than printing both arrays.
template <class T>
testing::AssertionResult same_bits(const std::vector<T>& found, const std::vector<T>& expected) {
  if (found.size() != expected.size()) {
    return testing::AssertionFailure() << found.size() << " elements, not " << expected.size();
  }
  for (size_t i = 0; i < found.size(); ++i) {
    const void *ours = &found[i], *theirs = &expected[i];
    if (memcmp(ours, theirs, sizeof(T)) == 0) continue;
    return testing::AssertionFailure()
           << "element " << i << " of " << found.size() << " is "
           << testing::PrintToString(found[i]) << ", not " << testing::PrintToString(expected[i]);
  }
  return testing::AssertionSuccess();
}

}  // namespace isoboost
