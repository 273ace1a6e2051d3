#include "cpu/parallel.h"

#include <pthread.h>

#include <fstream>

namespace isoboost::cpu {

#ifdef _OPENMP
namespace {

// A container may see every core of its host yet be allowed the time of only a few.
int cpu_quota() {
  std::ifstream limit("/sys/fs/cgroup/cpu.max");
  int64_t quota = 0, period = 0;
  if (limit >> quota >> period && quota > 0 && period > 0) {
    return static_cast<int>(math::ceil_div(quota, period));
  }
  return omp_get_num_procs();
}

// A forked child inherits OpenMP's record of its threads but not the threads, and would wait for
// them for ever. So they are stopped before a fork, and both sides start new ones when needed.
void stop_threads() { omp_pause_resource_all(omp_pause_hard); }

}  // namespace

int resolve_threads(int wanted) {
  constexpr int kMostThreads = 1024;
  [[maybe_unused]] static const int kRegistered = pthread_atfork(stop_threads, nullptr, nullptr);
  static const int kQuota = cpu_quota();
  return wanted > 0 ? std::min(wanted, kMostThreads) : std::min(omp_get_max_threads(), kQuota);
}
#else
int resolve_threads(int /*wanted*/) { return 1; }
#endif

}  // namespace isoboost::cpu
