// Worker threads for one calling thread.
//
// Unlike an OpenMP team, a run does not wait for workers that have taken no task. So when another
// program holds a core, the caller does the work itself rather than stall at a barrier.
#pragma once

#include <cstdint>

namespace isoboost {

// The number of threads to use when `wanted` are asked for. 0 or less means the calling thread's
// default if it has one, else OMP_NUM_THREADS if that is set, and otherwise all the cores that this
// process may use.
int resolve_threads(int wanted);

// 0 or less clears it.
void set_default_threads(int threads);

using TaskFunction = void (*)(void* context, int64_t task, int thread);

// Runs each task once, with `thread` below `threads`, as a TaskQueue hands them out. After an
// exception or an interrupt no more are started, and this throws. A call from within a task runs
// serially.
void run_tasks(int threads, int64_t tasks, TaskFunction function, void* context);

}  // namespace isoboost
