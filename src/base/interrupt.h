// Stopping a long call at its caller's request, as Ctrl-C does.
//
// The calling thread asks the caller's check now and then, and raises a flag that the call's other
// threads read. Work then stops by an exception, at points where any failure is already safe.
#pragma once

#include <atomic>

#include "isoboost/isoboost.h"

namespace isoboost {

using InterruptFlag = std::atomic<bool>;

// Sets the check of this thread's later calls. Null removes it.
void set_interrupt_check(IsoInterruptCheck check, void* context);

// Lowers and returns this thread's own flag, for a new call. Null if the thread has no check.
InterruptFlag* start_interruptible_call() noexcept;
// Whether this thread's check has stopped its latest call.
bool call_was_interrupted() noexcept;

// Makes this thread obey a flag for the length of a scope. With null, nothing interrupts it.
class InterruptScope {
 public:
  explicit InterruptScope(InterruptFlag* flag) noexcept;
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  InterruptFlag* outer_;
};

// The flag that this thread obeys, to pass to the threads that help it.
InterruptFlag* current_interrupt_flag() noexcept;

// Whether to stop. It takes a few nanoseconds. Work that is cut short because of it must be
// followed by check_interrupt, as every task of run_tasks is.
bool is_interrupted() noexcept;
// Throws ISO_INTERRUPTED if is_interrupted.
void check_interrupt();

}  // namespace isoboost
