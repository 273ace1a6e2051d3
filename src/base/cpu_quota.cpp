#include "base/cpu_quota.h"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <locale>
#include <sstream>
#include <vector>

#include "math/basics.h"

namespace isoboost {
namespace {

// A folder that shows a group of the CPU controller's hierarchy, with the groups below it.
struct CgroupMount {
  bool is_v2;
  std::string group;
  std::string folder;
};

bool lists_cpu(const std::string& names) {
  return ("," + names + ",").find(",cpu,") != std::string::npos;
}

// The usual places come first, since a sandbox may hide its mounts.
std::vector<CgroupMount> cgroup_mounts(const std::string& root) {
  std::vector<CgroupMount> mounts = {{true, "/", "/sys/fs/cgroup"},
                                     {false, "/", "/sys/fs/cgroup/cpu"},
                                     {false, "/", "/sys/fs/cgroup/cpu,cpuacct"}};
  std::ifstream file(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(file, line);) {
    // A line is: id, parent, device, group, folder, ..., "-", type, source, options.
    std::istringstream words(line);
    const std::vector<std::string> fields(std::istream_iterator<std::string>(words), {});
    if (fields.size() < 9) continue;
    const std::string& type = fields[fields.size() - 3];
    if (type == "cgroup2" || (type == "cgroup" && lists_cpu(fields.back()))) {
      mounts.push_back({type == "cgroup2", fields[3], fields[4]});
    }
  }
  return mounts;
}

std::string own_cgroup(const std::string& root, bool is_v2) {
  std::ifstream file(root + "/proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(file, id, ':') &&
                                           std::getline(file, controllers, ':') &&
                                           std::getline(file, group);) {
    if (is_v2 ? controllers.empty() : lists_cpu(controllers)) return group;
  }
  return "/";
}

// A group without a limit has the quota "max" under v2, and -1 under v1.
int64_t quota_in(const std::string& folder, bool is_v2) {
  const auto open = [&](const char* name) {
    std::ifstream file(folder + name);
    file.imbue(std::locale::classic());
    return file;
  };
  int64_t quota = 0, period = 0;
  if (is_v2) {
    open("/cpu.max") >> quota >> period;
  } else {
    open("/cpu.cfs_quota_us") >> quota;
    open("/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? math::ceil_div(quota, period) : kNoCpuQuota;
}

// The group's path from the mount's folder, which is empty if the group is not below that.
std::string path_within(const CgroupMount& mount, const std::string& group) {
  if (mount.group == "/") return group.starts_with("/..") ? "" : group;
  return group.starts_with(mount.group + "/") ? group.substr(mount.group.size()) : "";
}

}  // namespace

int64_t cpu_quota(const std::string& root) {
  int64_t least = kNoCpuQuota;
  for (const CgroupMount& mount : cgroup_mounts(root)) {
    const std::string top = root + mount.folder;
    std::string path = path_within(mount, own_cgroup(root, mount.is_v2));
    for (; path.starts_with('/'); path.resize(path.rfind('/'))) {
      least = std::min(least, quota_in(top + path, mount.is_v2));
    }
    least = std::min(least, quota_in(top, mount.is_v2));
  }
  return least;
}

}  // namespace isoboost
