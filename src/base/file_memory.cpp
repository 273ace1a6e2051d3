#include "base/file_memory.h"

#include <cstring>
#include <system_error>

#include "base/error.h"
#include "base/system.h"

namespace isoboost {
namespace {

// A mapping starts with its own size. The data then has the alignment of a cache line, and more.
constexpr size_t kHeadBytes = 4096;

os::ScratchFile make_cache_file(const std::string& prefix) {
  try {
    return os::ScratchFile(prefix);
  } catch (const std::system_error& error) {
    throw InvalidArgument("cache_prefix is '", prefix,
                          "', but no file can be made there: ", error.code().message());
  }
}

class FileMemory final : public Memory {
 public:
  explicit FileMemory(std::string prefix) : prefix_(std::move(prefix)) {}

  Device device() const override { return Device::cpu(); }

  void* allocate(size_t bytes) override {
    const os::ScratchFile file = make_cache_file(prefix_);
    const size_t size = kHeadBytes + bytes;
    void* mapping = nullptr;
    try {
      mapping = file.map(size);
    } catch (const std::system_error& error) {
      throw OutOfMemory("the cache at '", prefix_, "' needs ", size,
                        " more bytes: ", error.code().message(),
                        ". Free some space, or set cache_prefix to a path on another disk");
    }
    std::memcpy(mapping, &size, sizeof(size));
    return static_cast<std::byte*>(mapping) + kHeadBytes;
  }

  void release(void* data) noexcept override {
    std::byte* mapping = static_cast<std::byte*>(data) - kHeadBytes;
    size_t size = 0;
    std::memcpy(&size, mapping, sizeof(size));
    os::ScratchFile::unmap(mapping, size);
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
