// Threads and vector widths. Neither can change a result.
#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>
#include <mutex>

#include "base/float_mode.h"
#include "math/basics.h"

#ifdef _OPENMP
#include <omp.h>
#endif

// Compiles a function for AVX-512, AVX2 and the baseline; the loader picks one. It must not throw.
#if defined(__x86_64__) && defined(__linux__) && !defined(__clang__)
#define VECTORISED \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), flatten))
#else
#define VECTORISED
#endif

namespace isoboost::cpu {

// The number of threads to use when `wanted` are asked for; 0 or less means all cores.
int resolve_threads(int wanted);

// Calls work(task, thread) for each task, with `thread` below `threads`. Idle threads take the next
// task. The first exception is rethrown once all have stopped.
template <class Work>
void parallel_for(int threads, int64_t tasks, Work work) {
#ifdef _OPENMP
  if (threads > 1 && tasks > 1) {
    std::exception_ptr failure;
    std::mutex mutex;
#pragma omp parallel num_threads(threads)
    {
      const StandardFloatMode mode;
#pragma omp for schedule(dynamic) nowait
      for (int64_t task = 0; task < tasks; ++task) {
        try {
          work(task, omp_get_thread_num());
        } catch (...) {
          const std::lock_guard lock(mutex);
          if (!failure) failure = std::current_exception();
        }
      }
    }
    if (failure) std::rethrow_exception(failure);
    return;
  }
#else
  static_cast<void>(threads);
#endif
  for (int64_t task = 0; task < tasks; ++task) work(task, 0);
}

// Calls work(begin, end, thread) on consecutive ranges of at most `grain` items.
template <class Work>
void parallel_ranges(int threads, int64_t size, int64_t grain, Work work) {
  parallel_for(threads, math::ceil_div(size, grain), [&](int64_t task, int thread) {
    work(task * grain, std::min(size, (task + 1) * grain), thread);
  });
}

// Combines `start` with work(begin, end) of each range, in no fixed order.
template <class T, class Work, class Combine>
T parallel_reduce(int threads, int64_t size, int64_t grain, T start, Work work, Combine combine) {
  std::mutex mutex;
  parallel_ranges(threads, size, grain, [&](int64_t begin, int64_t end, int /*thread*/) {
    const T part = work(begin, end);
    const std::lock_guard lock(mutex);
    start = combine(std::move(start), part);
  });
  return start;
}

}  // namespace isoboost::cpu
