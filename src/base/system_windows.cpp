#define WIN32_LEAN_AND_MEAN
#include <fcntl.h>
#include <io.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/stat.h>
#include <windows.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <system_error>
#include <utility>
#include <vector>

#include "base/path.h"
#include "base/system.h"

namespace isoboost::os {
namespace {

// Windows's own messages are in the user's code page, so the usual causes go by their errno.
[[noreturn]] void fail(DWORD code = GetLastError()) {
  const std::error_code error(static_cast<int>(code), std::system_category());
  const std::error_condition usual = error.default_error_condition();
  throw std::system_error(usual.value(), usual.category());
}

[[noreturn]] void fail_with_errno() { throw std::system_error(errno, std::generic_category()); }

// This also keeps the library loaded for good, since its threads outlive the calls into it.
HMODULE own_module() {
  HMODULE own = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<LPCWSTR>(&own_module), &own);
  return own;
}

using Leftovers = std::vector<std::pair<void (*)(void*), void*>>;

DWORD WINAPI destroy_leftovers(void* list) {
  const std::unique_ptr<Leftovers> leftovers(static_cast<Leftovers*>(list));
  for (const auto& [destroy, object] : *leftovers) destroy(object);
  return 0;
}

// Runs as a thread ends, under the loader's lock. The new thread starts once that is free.
void hand_over_leftovers(void* list) {
  if (HANDLE thread = CreateThread(nullptr, 0, destroy_leftovers, list, 0, nullptr)) {
    CloseHandle(thread);
  }
}

pthread_key_t make_leftovers_key() {
  own_module();
  pthread_key_t key = {};
  if (pthread_key_create(&key, hand_over_leftovers) != 0) throw std::bad_alloc();
  return key;
}

}  // namespace

void* allocate_aligned(size_t bytes) noexcept {
  constexpr size_t kCacheLine = 64;
  return _aligned_malloc(std::max<size_t>(bytes, 1), kCacheLine);
}

void free_aligned(void* data) noexcept { _aligned_free(data); }

ScratchFile::ScratchFile(const std::string& prefix) {
  static std::atomic<uint64_t> made = 0;
  const std::string stem = prefix + '.' + std::to_string(process_id()) + '-';
  HANDLE file = INVALID_HANDLE_VALUE;
  while (file == INVALID_HANDLE_VALUE) {
    const std::filesystem::path path = to_path(stem + std::to_string(made++));
    file = CreateFileW(path.c_str(), GENERIC_READ | GENERIC_WRITE, 0, nullptr, CREATE_NEW,
                       FILE_FLAG_DELETE_ON_CLOSE, nullptr);
    if (file == INVALID_HANDLE_VALUE && GetLastError() != ERROR_FILE_EXISTS) fail();
  }
  handle_ = reinterpret_cast<intptr_t>(file);
}

ScratchFile::~ScratchFile() { CloseHandle(reinterpret_cast<HANDLE>(handle_)); }

// The section grows the file, which reserves its blocks. The view keeps both alive.
void* ScratchFile::map(size_t bytes) const {
  HANDLE section =
      CreateFileMappingW(reinterpret_cast<HANDLE>(handle_), nullptr, PAGE_READWRITE,
                         static_cast<DWORD>(bytes >> 32), static_cast<DWORD>(bytes), nullptr);
  if (!section) fail();
  void* view = MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, bytes);
  const DWORD failure = GetLastError();
  CloseHandle(section);
  if (!view) fail(failure);
  return view;
}

void ScratchFile::unmap(void* mapping, size_t /*bytes*/) noexcept { UnmapViewOfFile(mapping); }

// The fopen of this C library has no "x".
File open_file(const std::string& path, FileMode mode) {
  const bool reads = mode == FileMode::kRead;
  const int writing = _O_WRONLY | _O_CREAT | (mode == FileMode::kCreate ? _O_EXCL : _O_TRUNC);
  const int flags = (reads ? _O_RDONLY : writing) | _O_BINARY | _O_NOINHERIT;
  const int descriptor = _wopen(to_path(path).c_str(), flags, _S_IREAD | _S_IWRITE);
  if (descriptor < 0) fail_with_errno();
  File file(_fdopen(descriptor, reads ? "rb" : "wb"));
  if (!file) {
    _close(descriptor);
    fail(ERROR_TOO_MANY_OPEN_FILES);
  }
  return file;
}

void sync_file(const File& file) {
  if (_commit(_fileno(file.get())) != 0) fail_with_errno();
}

int64_t process_id() { return GetCurrentProcessId(); }

std::string host_name() {
  std::array<wchar_t, 256> name = {};
  DWORD size = name.size();
  if (!GetComputerNameExW(ComputerNameDnsHostname, name.data(), &size)) fail();
  return path_text(name.data());
}

// getenv would miss what a program with another C library, such as Python, has set.
std::string environment_variable(const char* name) {
  const std::filesystem::path wide_name = to_path(name);
  std::wstring value(GetEnvironmentVariableW(wide_name.c_str(), nullptr, 0), L'\0');
  GetEnvironmentVariableW(wide_name.c_str(), value.data(), static_cast<DWORD>(value.size()));
  return path_text(value.c_str());
}

int64_t rough_milliseconds() { return static_cast<int64_t>(GetTickCount64()); }

// These flags leave out the working folder, where anyone could have put a library.
void* load_library(const std::string& path) {
  return LoadLibraryExW(to_path(path).c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
}

void* find_loaded_library(const char* name) { return GetModuleHandleW(to_path(name).c_str()); }

void* find_symbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

std::string own_folder() {
  constexpr DWORD kLongestPath = 32768;
  std::wstring path(kLongestPath, L'\0');
  path.resize(GetModuleFileNameW(own_module(), path.data(), kLongestPath));
  return path_text(std::filesystem::path(path).remove_filename());
}

int64_t allowed_cores() {
  DWORD_PTR allowed = 0, present = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present);
  // The mask is empty if the process has threads in several groups of 64 cores.
  return allowed ? std::popcount(allowed) : GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

void after_fork(void (* /*function*/)()) {}

void after_thread(void (*destroy)(void*), void* object) {
  static const pthread_key_t kKey = make_leftovers_key();
  auto* leftovers = static_cast<Leftovers*>(pthread_getspecific(kKey));
  if (!leftovers) pthread_setspecific(kKey, leftovers = new Leftovers);
  leftovers->emplace_back(destroy, object);
}

}  // namespace isoboost::os
