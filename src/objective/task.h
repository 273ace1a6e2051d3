// The kind of problem that an objective or a metric is for.
#pragma once

#include <cstdint>
#include <string_view>

namespace isoboost {

enum class Task : uint8_t { kRegression, kBinary, kMulticlass, kRanking, kSurvival };

// The name that the C API reports.
constexpr std::string_view task_name(Task task) {
  switch (task) {  // clang-format off
    case Task::kRegression: return "regression";
    case Task::kBinary: return "binary";
    case Task::kMulticlass: return "multiclass";
    case Task::kRanking: return "ranking";
    case Task::kSurvival: return "survival";
  }  // clang-format on
  return {};
}

}  // namespace isoboost
