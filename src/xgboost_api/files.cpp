#include "xgboost_api/files.h"

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <filesystem>

#include "base/error.h"
#include "base/path.h"
#include "base/system.h"

namespace isoboost::xgb {
namespace {

namespace fs = std::filesystem;

using os::File;
using os::FileMode;

[[noreturn]] void throw_errno() { throw std::system_error(errno, std::generic_category()); }

void write_all(const File& file, std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size()) throw_errno();
  if (std::fflush(file.get()) != 0) throw_errno();
}

void replace_file(const fs::path& path, std::string_view bytes) {
  // The address tells threads apart.
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  const fs::path temporary =
      path.parent_path() / concat(".isoboost-", os::process_id(), '-', &now, '-', now, ".tmp");
  File file = os::open_file(path_text(temporary), FileMode::kCreate);
  std::error_code ignored;  // no old file, or a file system without modes
  try {
    if (fs::exists(path)) fs::permissions(temporary, fs::status(path).permissions(), ignored);
    write_all(file, bytes);
    os::sync_file(file);
    file.reset();
    fs::rename(temporary, path);
  } catch (...) {
    file.reset();  // Windows removes no open file
    fs::remove(temporary, ignored);
    throw;
  }
}

}  // namespace

std::vector<char> read_file(const std::string& path) {
  constexpr size_t kBlock = 1 << 16;
  try {
    const File file = os::open_file(path, FileMode::kRead);
    std::vector<char> bytes;
    if (const fs::path source = to_path(path); fs::is_regular_file(source)) {
      bytes.reserve(fs::file_size(source) + kBlock);
    }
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
    const fs::path target = to_path(path);
    if (fs::exists(target) && !fs::is_regular_file(target)) {  // a pipe or device must stay one
      write_all(os::open_file(path, FileMode::kOverwrite), bytes);
    } else {
      replace_file(fs::weakly_canonical(target), bytes);
    }
  } catch (const std::system_error& error) {
    throw InvalidArgument("Cannot write '", path, "': ", error.code().message(), ".");
  }
}

bool file_exists(const std::string& path) {
  std::error_code ignored;
  return fs::exists(to_path(path), ignored);
}

std::string temporary_prefix() { return path_text(fs::temp_directory_path() / "isoboost"); }

}  // namespace isoboost::xgb
