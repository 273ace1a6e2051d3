#include "base/file_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <system_error>

#include "base/error.h"

namespace isoboost {
namespace {

// A mapping starts with its own size. The data then has the alignment of a cache line, and more.
constexpr size_t kHeadBytes = 4096;

// Returns 0 or an errno value.
int reserve(int file, size_t bytes) {
#ifdef __linux__
  int failure = EINTR;
  while (failure == EINTR) failure = posix_fallocate(file, 0, static_cast<off_t>(bytes));
  return failure;
#else
  const std::vector<char> zeros(size_t{1} << 20);
  while (bytes > 0) {
    const ssize_t written = write(file, zeros.data(), std::min(bytes, zeros.size()));
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) bytes -= static_cast<size_t>(written);
  }
  return 0;
#endif
}

class FileMemory final : public Memory {
 public:
  explicit FileMemory(std::string prefix) : prefix_(std::move(prefix)) {}

  Device device() const override { return Device::cpu(); }

  void* allocate(size_t bytes) override {
    std::string path = prefix_ + ".XXXXXX";
    const int file = mkostemp(path.data(), O_CLOEXEC);
    if (file < 0) {
      const std::string cause = std::generic_category().message(errno);
      throw InvalidArgument("cache_prefix is '", prefix_,
                            "', but no file can be made there: ", cause);
    }
    unlink(path.c_str());
    const size_t size = kHeadBytes + bytes;
    void* mapping = nullptr;
    int failure = reserve(file, size);
    if (failure == 0) {
      mapping = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
      if (mapping == MAP_FAILED) failure = errno;
    }
    close(file);
    if (failure != 0 || !mapping) {
      throw OutOfMemory("the cache at '", prefix_, "' needs ", size,
                        " more bytes: ", std::generic_category().message(failure),
                        ". Free some space, or set cache_prefix to a path on another disk");
    }
    std::memcpy(mapping, &size, sizeof(size));
    return static_cast<std::byte*>(mapping) + kHeadBytes;
  }

  void release(void* data) noexcept override {
    std::byte* mapping = static_cast<std::byte*>(data) - kHeadBytes;
    size_t size = 0;
    std::memcpy(&size, mapping, sizeof(size));
    munmap(mapping, size);
  }

  void zero(void* data, size_t bytes) override {
    if (bytes) std::memset(data, 0, bytes);
  }
  void copy(void* to, const void* from, size_t bytes) override {
    if (bytes) std::memcpy(to, from, bytes);
  }
  void transfer(void* to, const void* from, size_t bytes) override { copy(to, from, bytes); }
  void wait() override {}
  void trim() noexcept override {}

 private:
  std::string prefix_;
};

}  // namespace

std::shared_ptr<Memory> open_file_memory(std::string prefix) {
  auto memory = std::make_shared<FileMemory>(std::move(prefix));
  memory->release(memory->allocate(1));  // a bad path is reported before any long work
  return memory;
}

}  // namespace isoboost
