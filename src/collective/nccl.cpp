#include "collective/nccl.h"

#include <chrono>
#include <map>

#include "base/error.h"
#include "base/system.h"

namespace isoboost {
namespace {

// The little of NCCL 2's ABI that we use. A result of 0 is success.
constexpr int kNcclInt64 = 4, kNcclSum = 0;

struct Api {
  int (*get_version)(int* version);
  const char* (*error_string)(int result);
  int (*get_unique_id)(Nccl::Id* id);
  int (*init_rank)(void** comm, int ranks, Nccl::Id id, int rank);
  int (*init_all)(void** comms, int count, const int* gpus);
  int (*abort)(void* comm);
  int (*group_start)();
  int (*group_end)();
  int (*all_reduce)(const void* from, void* to, size_t count, int type, int op, void* comm,
                    uintptr_t stream);
};

void* open_library() {
  if (const std::string path = os::environment_variable("ISOBOOST_NCCL_LIBRARY"); !path.empty()) {
    return os::load_library(path);
  }
  // A second copy beside one that is already loaded would be asking for trouble.
  if (void* loaded = os::find_loaded_library("libnccl.so.2")) return loaded;
  // pip puts NVIDIA's wheel beside ours.
  if (const std::string folder = os::own_folder(); !folder.empty()) {
    if (void* found = os::load_library(folder + "../nvidia/nccl/lib/libnccl.so.2")) return found;
  }
  return os::load_library("libnccl.so.2");
}

std::optional<Api> load() {
  void* library = open_library();
  if (!library) return std::nullopt;
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(os::find_symbol(library, name));
    return function != nullptr;
  };
  Api api = {};
  const bool whole =
      find(api.get_version, "ncclGetVersion") && find(api.error_string, "ncclGetErrorString") &&
      find(api.get_unique_id, "ncclGetUniqueId") && find(api.init_rank, "ncclCommInitRank") &&
      find(api.init_all, "ncclCommInitAll") && find(api.abort, "ncclCommAbort") &&
      find(api.group_start, "ncclGroupStart") && find(api.group_end, "ncclGroupEnd") &&
      find(api.all_reduce, "ncclAllReduce");
  return whole ? std::optional(api) : std::nullopt;
}

const std::optional<Api>& loaded() {
  static const std::optional<Api> kApi = load();
  return kApi;
}

const Api& api() {
  if (const std::optional<Api>& found = loaded()) return *found;
  throw DeviceError(
      "libnccl.so.2 cannot be loaded; install NCCL, name its file in ISOBOOST_NCCL_LIBRARY, or "
      "unset ISOBOOST_NCCL");
}

void check(int result, const char* doing) {
  if (result == 0) return;
  throw DeviceError("NCCL failed while ", doing, ": ", api().error_string(result),
                    ". ISOBOOST_NCCL=0 does without it");
}

}  // namespace

std::string nccl_version() {
  int code = 0;
  if (!loaded() || api().get_version(&code) != 0) return "";
  const int major_unit = code < 10000 ? 1000 : 10000;  // it changed with 2.9
  return concat(code / major_unit, ".", code % major_unit / 100, ".", code % 100);
}

bool nccl_is_forced() { return os::environment_variable("ISOBOOST_NCCL") == "1"; }

bool wants_nccl(int gpus) {
  return nccl_is_forced() ||
         (gpus > 1 && os::environment_variable("ISOBOOST_NCCL") != "0" && loaded());
}

Nccl& Nccl::of_gpus(const std::vector<int>& gpus) {
  static std::mutex mutex;
  static auto* started = new std::map<std::vector<int>, Nccl*>;  // CUDA may be gone before exit
  const std::lock_guard lock(mutex);
  Nccl*& nccl = (*started)[gpus];
  if (!nccl) nccl = new Nccl(gpus);
  return *nccl;
}

Nccl::Nccl(const std::vector<int>& gpus) : ranks_(gpus.size()) {
  check(api().init_all(ranks_.data(), static_cast<int>(gpus.size()), gpus.data()), "starting");
}

Nccl::Id Nccl::make_id() {
  Id id = {};
  check(api().get_unique_id(&id), "starting");
  return id;
}

Nccl::Nccl(Backend& gpu, const Id& id, int rank, int ranks) : ranks_(1) {
  gpu.while_current([&] { check(api().init_rank(ranks_.data(), ranks, id, rank), "starting"); });
}

void Nccl::all_reduce(std::span<const ReduceBuffer> buffers) {
  const std::lock_guard lock(in_call_);
  if (aborted_) throw DeviceError("NCCL was stopped, because another shard failed");
  check(api().group_start(), "summing");
  int result = 0;
  for (size_t i = 0; i < buffers.size() && result == 0; ++i) {
    const auto [backend, values] = buffers[i];
    result = api().all_reduce(values.data(), values.data(), values.size(), kNcclInt64, kNcclSum,
                              ranks_[i], backend->stream());
  }
  const int ended = api().group_end();
  check(result != 0 ? result : ended, "summing");
}

void Nccl::abort() {
  if (aborted_.exchange(true)) return;
  // A call that lasts this long is waiting for the lost rank, and only the abort can end it.
  const std::unique_lock lock(in_call_, std::chrono::seconds(2));
  for (void* rank : ranks_) api().abort(rank);
}

}  // namespace isoboost
