#include "base/interrupt.h"

#include <gtest/gtest.h>

#include <atomic>

#include "base/error.h"
#include "base/parallel.h"

namespace isoboost::cpu {
namespace {

TEST(Interrupt, StopsTheTasksOfEveryThread) {
  for (const int threads : {1, 4}) {
    InterruptFlag flag = false;
    const InterruptScope scope(&flag);
    std::atomic<int> begun = 0;
    const auto raise = [&](int64_t /*task*/, int /*thread*/) {
      ++begun;
      flag = true;
    };

    EXPECT_THROW(parallel_for(threads, 1000, raise), Error);
    EXPECT_LE(begun, threads);
  }
}

TEST(Interrupt, WaitsForTheEndOfAScopeWithoutAFlag) {
  InterruptFlag flag = true;
  const InterruptScope scope(&flag);
  {
    const InterruptScope uninterrupted(nullptr);
    EXPECT_FALSE(is_interrupted());
  }
  EXPECT_TRUE(is_interrupted());
}

}  // namespace
}  // namespace isoboost::cpu
