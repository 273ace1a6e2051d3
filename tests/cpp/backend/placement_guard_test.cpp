// The guard of main.cpp, seen from outside: this program runs itself on tests made to be judged.
#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "backend/hardware.h"
#include "base/error.h"

namespace isoboost {
namespace {

template <int kLaunches>
struct Probe : testing::Test {
  void TestBody() override { kernel_launches += kLaunches; }
};

bool register_probes() {
  for (const char* suite : {"Probe", "GPU_Probe", "MGPU_Probe"}) {
    testing::RegisterTest(suite, "Idles", nullptr, nullptr, __FILE__, __LINE__,
                          []() -> testing::Test* { return new Probe<0>; });
    testing::RegisterTest(suite, "Launches", nullptr, nullptr, __FILE__, __LINE__,
                          []() -> testing::Test* { return new Probe<1>; });
  }
  return true;
}

[[maybe_unused]] const bool kHasProbes = std::getenv("ISOBOOST_GUARD_PROBES") && register_probes();

void expect_verdict(const char* probe, bool passes, const char* words) {
  const std::string command = concat(
      "env -u GTEST_OUTPUT -u GTEST_TOTAL_SHARDS -u GTEST_SHARD_INDEX ", "ISOBOOST_GUARD_PROBES=1 ",
      std::filesystem::read_symlink("/proc/self/exe"), " --gtest_filter=", probe);
  FILE* child = popen(command.c_str(), "r");
  ASSERT_NE(child, nullptr);
  std::string output;
  for (int c = 0; (c = std::fgetc(child)) != EOF;) output += static_cast<char>(c);
  EXPECT_EQ(pclose(child) == 0, passes) << output;
  EXPECT_NE(output.find(words), std::string::npos) << output;
}

TEST(PlacementGuard, FailsAGpuTestThatLaunchesNothing) {
  expect_verdict("GPU_Probe.Idles", false, "launched no kernel");
  expect_verdict("MGPU_Probe.Idles", false, "launched no kernel");
}

TEST(PlacementGuard, FailsAnUnmarkedTestThatLaunches) {
  expect_verdict("Probe.Launches", false, "begin its name with GPU_");
}

TEST(PlacementGuard, PassesTestsThatAreInTheirPlace) {
  expect_verdict("Probe.Idles:*GPU_Probe.Launches", true, "[  PASSED  ] 3 tests");
}

}  // namespace
}  // namespace isoboost
