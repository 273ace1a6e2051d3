// Runs the tests under the placement guard, and says how many were skipped and why.
#include <gtest/gtest.h>

#include <iostream>
#include <map>

#include "backend/hardware.h"

namespace isoboost {
namespace {

constexpr int kAllSkipped = 77;  // CTest's SKIP_RETURN_CODE

// A test's name chooses the machines that run it, so it must agree with what the test does.
class PlacementGuard : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override { before_ = kernel_launches; }

  void OnTestEnd(const testing::TestInfo& test) override {
    if (!test.result()->Passed()) return;
    const std::string_view suite = test.test_suite_name();
    const bool marked = suite.starts_with("GPU_") || suite.starts_with("MGPU_");
    const bool launched = kernel_launches > before_;
    if (marked && !launched) ADD_FAILURE() << "This test is named for a GPU but launched no kernel";
    if (launched && !marked)
      ADD_FAILURE() << "This test launched a kernel: begin its name with GPU_";
  }

  int64_t before_ = 0;
};

class SkipSummary : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& part) override {
    if (part.skipped()) ++reasons_[part.message()];
  }

  void OnTestProgramEnd(const testing::UnitTest& /*tests*/) override {
    for (const auto& [reason, count] : reasons_)
      std::cout << count << " skipped, " << reason << "\n";
  }

  std::map<std::string, int> reasons_;
};

}  // namespace
}  // namespace isoboost

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  tests.listeners().Append(new isoboost::SkipSummary);
  tests.listeners().Append(new isoboost::PlacementGuard);
  if (const int status = RUN_ALL_TESTS()) return status;
  const bool all_skipped = tests.skipped_test_count() > 0 && tests.successful_test_count() == 0;
  return all_skipped ? isoboost::kAllSkipped : 0;
}
