// The CPU time that Linux's control groups allow. A container may see every core of its host, yet
// be allowed the time of only a few.
#pragma once

#include <cstdint>
#include <string>

namespace isoboost {

constexpr int64_t kNoCpuQuota = INT32_MAX;

// Returns the least quota, in cores and rounded up, of this process's group and of those above it,
// under cgroup v1 or v2. `root` goes before the paths of /proc and /sys, so tests can supply those.
int64_t cpu_quota(const std::string& root = "");

}  // namespace isoboost
