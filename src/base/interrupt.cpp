#include "base/interrupt.h"

#include <utility>

#include "base/error.h"
#include "base/system.h"

namespace isoboost {
namespace {

// Python's check takes the GIL, which a busy thread can keep for 5 ms.
constexpr int64_t kMillisecondsBetweenChecks = 100;

struct InterruptState {
  IsoInterruptCheck check = nullptr;
  void* context = nullptr;
  int64_t next_check = 0;  // 0 until the call first reads the clock
  InterruptFlag own = false;
  InterruptFlag* obeyed = nullptr;
};

thread_local InterruptState interrupt_state;

void ask_if_due(InterruptState& state) {
  const int64_t now = os::rough_milliseconds();
  if (now < state.next_check) return;
  const bool is_first = std::exchange(state.next_check, now + kMillisecondsBetweenChecks) == 0;
  if (!is_first && state.check && state.check(state.context) != 0) state.own = true;
}

}  // namespace

void set_interrupt_check(IsoInterruptCheck check, void* context) {
  interrupt_state.check = check;
  interrupt_state.context = context;
}

InterruptFlag* start_interruptible_call() noexcept {
  InterruptState& state = interrupt_state;
  state.own.store(false, std::memory_order_relaxed);
  state.next_check = 0;
  return state.check ? &state.own : nullptr;
}

bool call_was_interrupted() noexcept { return interrupt_state.own; }

InterruptScope::InterruptScope(InterruptFlag* flag) noexcept
    : outer_(std::exchange(interrupt_state.obeyed, flag)) {}

InterruptScope::~InterruptScope() { interrupt_state.obeyed = outer_; }

InterruptFlag* current_interrupt_flag() noexcept { return interrupt_state.obeyed; }

bool is_interrupted() noexcept {
  InterruptState& state = interrupt_state;
  if (!state.obeyed) return false;
  if (state.obeyed == &state.own && !state.own) ask_if_due(state);
  return *state.obeyed;
}

void check_interrupt() {
  if (is_interrupted()) throw Error(ISO_INTERRUPTED, "the call was interrupted");
}

}  // namespace isoboost
