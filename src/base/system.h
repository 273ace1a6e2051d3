// All that differs between operating systems. system_posix.cpp and system_windows.cpp implement it,
// and the build takes one of them. Text is UTF-8, and a failure is a std::system_error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>

// VECTORISED marks a function that is compiled for each width of vector, and WIDEST(function) is
// the widest form that the processor runs. The function must not throw.
#if defined(__x86_64__) && defined(__linux__) && !defined(__clang__)
#define VECTORISED \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), flatten))
#define WIDEST(...) __VA_ARGS__  // the loader has chosen
#define HAS_AVX512_CLONES
#define HAS_AVX2_CLONES
#elif defined(__x86_64__) && defined(_WIN32) && !defined(__clang__)
#define VECTORISED
#define WIDEST(...) ::isoboost::os::Clones<&__VA_ARGS__>::widest
#define HAS_AVX2_CLONES
#else
#define VECTORISED
#define WIDEST(...) __VA_ARGS__
#endif

namespace isoboost::os {

// Memory

// Returns null if there is too little. A large block gets huge pages where the system has them.
void* allocate_aligned(size_t bytes) noexcept;
void free_aligned(void* data) noexcept;

// A new file whose path starts with `prefix`. It goes when it is closed and unmapped, or however
// the process ends.
class ScratchFile {
 public:
  explicit ScratchFile(const std::string& prefix);
  ~ScratchFile();
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;

  // Reserves the blocks on the disk, and maps them. The mapping outlives this object.
  void* map(size_t bytes) const;
  static void unmap(void* mapping, size_t bytes) noexcept;

 private:
  intptr_t handle_ = -1;
};

// Files

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

enum class FileMode { kRead, kOverwrite, kCreate };  // kCreate fails if the file exists

File open_file(const std::string& path, FileMode mode);

// Returns once what was flushed is on the disk.
void sync_file(const File& file);

// The process

int64_t process_id();
std::string host_name();

// Empty if the variable is not set.
std::string environment_variable(const char* name);

// A steady clock that is quick to read, and may be some milliseconds behind.
int64_t rough_milliseconds();

// Shared libraries. Each of the first three returns null if it finds nothing.

void* load_library(const std::string& path);
void* find_loaded_library(const char* name);
void* find_symbol(void* library, const char* name);

// The folder that holds this library, with its last separator, or nothing if it is unknown.
std::string own_folder();

// Threads

// The cores on which this process may run.
int64_t allowed_cores();

// Has `function` called in the child of each later fork.
void after_fork(void (*function)());

#ifndef _WIN32

// This thread's T, which is made at its first use and ends with the thread. `Owner` tells objects
// of one type apart. Use it in place of thread_local for a type that has a destructor.
template <class T, class Owner = T>
T& per_thread() {
  thread_local T object;
  return object;
}

#else

// Calls destroy(object) on another thread, once this one has ended.
void after_thread(void (*destroy)(void*), void* object);

// MinGW frees a thread_local before it calls the destructor. It also calls that under the loader's
// lock, where a pool that waits for its workers would wait for ever.
template <class T, class Owner = T>
T& per_thread() {
  thread_local T* object = nullptr;
  if (!object) {
    auto made = std::make_unique<T>();
    after_thread([](void* ended) { delete static_cast<T*>(ended); }, made.get());
    object = made.release();
  }
  return *object;
}

#endif

#if defined(_WIN32) && defined(HAS_AVX2_CLONES)

// Windows's loader cannot choose among clones, so each call does.
template <auto kFunction>
struct Clones;

template <class Result, class... Arguments, Result (*kFunction)(Arguments...)>
struct Clones<kFunction> {
  // The features are listed because GCC inlines nothing into a function with another "arch".
  [[gnu::target("avx2,bmi,bmi2,f16c,fma,lzcnt,movbe,popcnt"), gnu::flatten]] static Result avx2(
      Arguments... arguments) {
    return kFunction(arguments...);
  }

  static Result widest(Arguments... arguments) {
    return __builtin_cpu_supports("x86-64-v3") ? avx2(arguments...) : kFunction(arguments...);
  }
};

#endif

}  // namespace isoboost::os
