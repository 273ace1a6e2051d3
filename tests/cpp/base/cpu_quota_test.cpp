#include "base/cpu_quota.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

namespace isoboost {
namespace {

// The quota on a machine that has just these files.
int64_t quota_with(const std::map<std::string, std::string>& files) {
  const std::string root = testing::TempDir() + "isoboost_cgroups_" + std::to_string(getpid());
  for (const auto& [name, text] : files) {
    const std::filesystem::path path = root + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  }
  const int64_t quota = cpu_quota(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(CpuQuota, IsAbsentWithoutALimit) {
  EXPECT_EQ(quota_with({}), kNoCpuQuota);
  EXPECT_EQ(quota_with({{"/sys/fs/cgroup/cpu.max", "max 100000"}}), kNoCpuQuota);
  EXPECT_EQ(quota_with({{"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1"},
                        {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"}}),
            kNoCpuQuota);
}

TEST(CpuQuota, IsRoundedUp) {
  EXPECT_EQ(quota_with({{"/sys/fs/cgroup/cpu.max", "250000 100000"}}), 3);
  EXPECT_EQ(quota_with({{"/sys/fs/cgroup/cpu.max", "1000 100000"}}), 1);
}

TEST(CpuQuota, IsTheLeastOfTheGroupAndThoseAboveIt) {
  EXPECT_EQ(quota_with({{"/proc/self/cgroup", "0::/pods/pod/job"},
                        {"/sys/fs/cgroup/pods/cpu.max", "800000 100000"},
                        {"/sys/fs/cgroup/pods/pod/cpu.max", "200000 50000"},
                        {"/sys/fs/cgroup/pods/pod/job/cpu.max", "max 100000"},
                        {"/sys/fs/cgroup/pods/other/cpu.max", "100000 100000"}}),
            4);
}

TEST(CpuQuota, FollowsTheCpuControllerOfVersion1) {
  EXPECT_EQ(quota_with({{"/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/job\n0::/"},
                        {"/sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "600000"},
                        {"/sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000"},
                        {"/sys/fs/cgroup/cpu,cpuacct/other/cpu.cfs_quota_us", "100000"},
                        {"/sys/fs/cgroup/cpu,cpuacct/other/cpu.cfs_period_us", "100000"}}),
            6);
}

TEST(CpuQuota, FindsAMountOfPartOfTheHierarchy) {
  EXPECT_EQ(quota_with({{"/proc/self/cgroup", "4:cpuacct,cpu:/docker/abc/job"},
                        {"/proc/self/mountinfo",
                         "9 8 0:7 /docker/abc /groups ro master:1 - cgroup cgroup rw,cpuacct,cpu"},
                        {"/groups/job/cpu.cfs_quota_us", "500000"},
                        {"/groups/job/cpu.cfs_period_us", "100000"}}),
            5);
}

}  // namespace
}  // namespace isoboost
