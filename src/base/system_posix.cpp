#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <system_error>
#include <thread>
#include <vector>

#include "base/system.h"

namespace isoboost::os {
namespace {

[[noreturn]] void fail(int code) { throw std::system_error(code, std::generic_category()); }

void reserve(int file, size_t bytes) {
#ifdef __linux__
  int failure = EINTR;
  while (failure == EINTR) failure = posix_fallocate(file, 0, static_cast<off_t>(bytes));
  if (failure != 0) fail(failure);
#else
  const std::vector<char> zeros(size_t{1} << 20);
  while (bytes > 0) {
    const ssize_t written = write(file, zeros.data(), std::min(bytes, zeros.size()));
    if (written < 0 && errno != EINTR) fail(errno);
    if (written > 0) bytes -= static_cast<size_t>(written);
  }
#endif
}

}  // namespace

void* allocate_aligned(size_t bytes) noexcept {
  constexpr size_t kCacheLine = 64, kHugePage = size_t{2} << 20;
  const size_t alignment = bytes >= 2 * kHugePage ? kHugePage : kCacheLine;
  void* data = nullptr;
  if (posix_memalign(&data, alignment, std::max<size_t>(bytes, 1)) != 0) return nullptr;
#ifdef __linux__
  // Rows are gathered from all over these arrays, which thrashes the TLB on small pages.
  if (alignment == kHugePage) madvise(data, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  return data;
}

void free_aligned(void* data) noexcept { std::free(data); }

ScratchFile::ScratchFile(const std::string& prefix) {
  std::string path = prefix + ".XXXXXX";
  handle_ = mkostemp(path.data(), O_CLOEXEC);
  if (handle_ < 0) fail(errno);
  unlink(path.c_str());
}

ScratchFile::~ScratchFile() { close(static_cast<int>(handle_)); }

void* ScratchFile::map(size_t bytes) const {
  const int file = static_cast<int>(handle_);
  reserve(file, bytes);
  void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (mapping == MAP_FAILED) fail(errno);
  return mapping;
}

void ScratchFile::unmap(void* mapping, size_t bytes) noexcept { munmap(mapping, bytes); }

File open_file(const std::string& path, FileMode mode) {
  const char* writing = mode == FileMode::kCreate ? "wbx" : "wb";
  File file(std::fopen(path.c_str(), mode == FileMode::kRead ? "rb" : writing));
  if (!file) fail(errno);
  return file;
}

void sync_file(const File& file) {
  if (fsync(fileno(file.get())) != 0) fail(errno);
}

int64_t process_id() { return getpid(); }

std::string host_name() {
  std::array<char, 256> name = {};
  if (gethostname(name.data(), name.size() - 1) != 0) fail(errno);
  return name.data();
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

int64_t rough_milliseconds() {
  timespec now = {};
#ifdef CLOCK_MONOTONIC_COARSE
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
  clock_gettime(CLOCK_MONOTONIC, &now);
#endif
  return int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
}

void* load_library(const std::string& path) { return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL); }

void* find_loaded_library(const char* name) { return dlopen(name, RTLD_LAZY | RTLD_NOLOAD); }

void* find_symbol(void* library, const char* name) { return dlsym(library, name); }

std::string own_folder() {
  Dl_info own;
  if (!dladdr(reinterpret_cast<void*>(&own_folder), &own) || !own.dli_fname) return "";
  const std::string path = own.dli_fname;
  return path.substr(0, path.rfind('/') + 1);
}

int64_t allowed_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::thread::hardware_concurrency();
}

void after_fork(void (*function)()) { pthread_atfork(nullptr, nullptr, function); }

}  // namespace isoboost::os
