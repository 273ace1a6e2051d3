// Threads and vector widths. Neither can change a result.
#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>

#include "base/interrupt.h"
#include "base/system.h"
#include "base/thread_pool.h"
#include "math/basics.h"

namespace isoboost {

// Calls work(task, thread) for each task, as run_tasks does.
template <class Work>
void parallel_for(int threads, int64_t tasks, Work work) {
  const auto call = [](void* context, int64_t task, int thread) {
    (*static_cast<Work*>(context))(task, thread);
  };
  run_tasks(threads, tasks, call, &work);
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

}  // namespace isoboost
