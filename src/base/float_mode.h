// Standard floating-point behaviour for a scope, whatever the host program has set. Flush-to-zero,
// which some libraries turn on as they load, would change our results.
#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace isoboost {

class StandardFloatMode {
 public:
#ifdef __x86_64__
  StandardFloatMode() : saved_(_mm_getcsr()) { _mm_setcsr(kStandard); }
  ~StandardFloatMode() { _mm_setcsr(saved_); }
#else
  StandardFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~StandardFloatMode() { std::fesetenv(&saved_); }
#endif
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
#ifdef __x86_64__
  static constexpr unsigned kStandard = 0x1f80;  // round to nearest, no traps, no flushing
  unsigned saved_;
#else
  std::fenv_t saved_;
#endif
};

}  // namespace isoboost
