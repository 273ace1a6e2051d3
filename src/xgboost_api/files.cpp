#include "xgboost_api/files.h"

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <memory>

#include "base/error.h"

namespace isoboost::xgb {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void throw_errno() { throw std::system_error(errno, std::generic_category()); }

File open_file(const fs::path& path, const char* mode) {
  File file(std::fopen(path.string().c_str(), mode));
  if (!file) throw_errno();
  return file;
}

void write_all(const File& file, std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size()) throw_errno();
  if (std::fflush(file.get()) != 0) throw_errno();
}

void replace_file(const fs::path& path, std::string_view bytes) {
  // The address tells threads apart.
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  const fs::path temporary =
      path.parent_path() / concat(".isoboost-", getpid(), '-', &now, '-', now, ".tmp");
  File file = open_file(temporary, "wbx");
  std::error_code ignored;  // no old file, or a file system without modes
  try {
    if (fs::exists(path)) fs::permissions(temporary, fs::status(path).permissions(), ignored);
    write_all(file, bytes);
    if (fsync(fileno(file.get())) != 0) throw_errno();
    file.reset();
    fs::rename(temporary, path);
  } catch (...) {
    fs::remove(temporary, ignored);
    throw;
  }
}

}  // namespace

std::vector<char> read_file(const std::string& path) {
  constexpr size_t kBlock = 1 << 16;
  try {
    const File file = open_file(path, "rb");
    std::vector<char> bytes;
    if (fs::is_regular_file(path)) bytes.reserve(fs::file_size(path) + kBlock);
    for (size_t read = kBlock; read == kBlock;) {
      const size_t size = bytes.size();
      bytes.resize(size + kBlock);
      read = std::fread(bytes.data() + size, 1, kBlock, file.get());
      bytes.resize(size + read);
    }
    if (std::ferror(file.get())) throw_errno();
    return bytes;
  } catch (const std::system_error& error) {
    throw InvalidArgument("Cannot read '", path, "': ", error.code().message(), ".");
  }
}

void write_file(const std::string& path, std::string_view bytes) {
  try {
    if (fs::exists(path) && !fs::is_regular_file(path)) {  // a pipe or device must stay one
      write_all(open_file(path, "wb"), bytes);
    } else {
      replace_file(fs::weakly_canonical(path), bytes);
    }
  } catch (const std::system_error& error) {
    throw InvalidArgument("Cannot write '", path, "': ", error.code().message(), ".");
  }
}

bool file_exists(const std::string& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::string temporary_prefix() { return (fs::temp_directory_path() / "isoboost").string(); }

}  // namespace isoboost::xgb
