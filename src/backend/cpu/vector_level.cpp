#include "backend/hardware.h"
#include "base/system.h"

namespace isoboost {

// Asks what WIDEST asks when it picks a clone of a VECTORISED function.
const char* cpu_vector_level() {
#ifdef HAS_AVX512_CLONES
  if (__builtin_cpu_supports("x86-64-v4")) return "avx512";
#endif
#ifdef HAS_AVX2_CLONES
  if (__builtin_cpu_supports("x86-64-v3")) return "avx2";
#endif
#if defined(__x86_64__)
  return "sse2";
#elif defined(__aarch64__)
  return "neon";
#else
  return "baseline";
#endif
}

}  // namespace isoboost
