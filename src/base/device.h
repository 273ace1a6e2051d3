// Where memory lives and where work is done.
#pragma once

#include <compare>
#include <cstdint>

namespace isoboost {

struct Device {
  enum class Kind : int32_t { kCpu, kCuda };

  Kind kind = Kind::kCpu;
  int32_t ordinal = 0;  // among the devices of its kind

  static constexpr Device cpu() { return {}; }
  static constexpr Device cuda(int32_t ordinal) { return {Kind::kCuda, ordinal}; }

  constexpr bool is_cpu() const { return kind == Kind::kCpu; }
  constexpr bool is_gpu() const { return !is_cpu(); }
  auto operator<=>(const Device&) const = default;
};

}  // namespace isoboost
