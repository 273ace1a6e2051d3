#include "xgboost_api/calls.h"

#include <cstdio>

#include "base/text.h"
#include "params/table.h"

namespace isoboost::xgb {
namespace {

struct GlobalConfig {
  int32_t verbosity = 1;
  int32_t threads = 0;
  // These two change nothing, since GPU memory always comes from a stream-ordered pool.
  bool use_rmm = false;
  bool use_async_pool = false;
};

thread_local GlobalConfig global_config;
thread_local void (*log_callback)(const char*) = nullptr;
thread_local std::array<char, 2048> last_failure = {};

void keep_failure(const char* message) {
  std::snprintf(last_failure.data(), last_failure.size(), "%s", message);
}

GlobalConfig with_settings(const GlobalConfig& old, const JsonArgument& given) {
  for (const auto& [name, field] : given.root().members()) {
    if (name == "verbosity" || name == "nthread") continue;
    if (name == "use_rmm" || name == "use_cuda_async_pool") continue;
    field.refuse(
        "is no global setting; they are nthread, use_cuda_async_pool, use_rmm and verbosity");
  }
  const int32_t verbosity = given.integer("verbosity", old.verbosity);
  if (verbosity < 0 || verbosity > 3) {
    throw InvalidArgument("verbosity is ", verbosity, ", but it must be from 0 to 3");
  }
  return {verbosity, given.integer("nthread", old.threads), given.flag("use_rmm", old.use_rmm),
          given.flag("use_cuda_async_pool", old.use_async_pool)};
}

}  // namespace

void log_line(const std::string& line) {
  if (log_callback) return log_callback(line.c_str());
  std::fprintf(stderr, "%s\n", line.c_str());
}

int succeed() noexcept {
  try {
    while (const auto warning = take_warning()) {
      // Clients tell a warning from other lines by this word.
      if (global_config.verbosity > 0) log_line("WARNING: " + *warning);
    }
  } catch (...) {
    discard_warnings();  // the call's own work is done, and stands
  }
  return 0;
}

int fail() noexcept {
  succeed();
  try {
    throw;
  } catch (const std::bad_alloc&) {
    keep_failure("out of host memory");
  } catch (const std::exception& error) {
    keep_failure(error.what());
  } catch (...) {
    keep_failure("an exception of unknown type");
  }
  return -1;
}

void check(IsoStatus status) {
  if (status != ISO_OK) throw Error(status, isoboost_last_error());
}

std::vector<std::string> read_texts(const char* const* texts, uint64_t count, const char* name) {
  std::vector<std::string> copies;
  for (const char* text : items_at(texts, count, name)) {
    if (!text || !is_utf8(text)) {
      throw InvalidArgument(name, "[", copies.size(), "] must be UTF-8 text");
    }
    copies.emplace_back(text);
  }
  return copies;
}

ParamList read_pairs(const JsonField& list) {
  ParamList pairs;
  for (const JsonField& item : list.items()) {
    const std::vector<std::string> pair = item.strings();
    if (pair.size() != 2) item.refuse("must hold a name and a value");
    pairs.emplace_back(pair[0], pair[1]);
  }
  return pairs;
}

std::optional<JsonField> find_given(const JsonField& object, std::string_view key) {
  std::optional<JsonField> field = object.find(key);
  if (field && field->is<std::nullptr_t>()) field.reset();
  return field;
}

JsonArgument::JsonArgument(const char* text, const char* name) : name_(name) {
  required(text, name);
  try {
    json_ = read_json(text);
  } catch (const InvalidArgument& error) {
    throw InvalidArgument(name, " must be JSON: ", error.what());
  }
}

int32_t JsonArgument::integer(std::string_view key, int32_t fallback) const {
  const auto field = find_given(root(), key);
  if (!field) return fallback;
  const std::optional<int64_t> value =
      field->is<std::string>() ? parse_integer(field->string()) : field->integer();
  if (!value || !std::in_range<int32_t>(*value)) field->refuse("must be a 32-bit integer");
  return static_cast<int32_t>(*value);
}

bool JsonArgument::flag(std::string_view key, bool fallback) const {
  const auto field = find_given(root(), key);
  if (!field) return fallback;
  if (field->is<bool>()) return field->boolean();
  const std::string word = field->is<int64_t>()       ? std::to_string(field->integer())
                           : field->is<std::string>() ? field->string()
                                                      : "";
  const auto value = parse_value({ParamRule::kFlag}, word);
  if (!value) field->refuse("must be true or false");
  return std::get<bool>(*value);
}

float JsonArgument::real(std::string_view key, float fallback) const {
  const auto field = find_given(root(), key);
  return field ? field->real() : fallback;
}

std::string JsonArgument::text(std::string_view key) const {
  const auto field = find_given(root(), key);
  return field ? field->string() : "";
}

}  // namespace isoboost::xgb

using namespace isoboost;
using namespace isoboost::xgb;

void XGBoostVersion(int* major, int* minor, int* patch) {
  if (major) *major = 3;
  if (minor) *minor = 5;
  if (patch) *patch = 0;
}

int XGBuildInfo(const char** json) {
  return answer([&] {
    // The USE_NCCL flags tell a client how to join a tracker, which it cannot do here.
    static const std::string info = write_json(Json::Object{{"DEBUG", false},
                                                            {"USE_CUDA", built_with_cuda()},
                                                            {"USE_DLOPEN_NCCL", false},
                                                            {"USE_FEDERATED", false},
                                                            {"USE_NCCL", false},
                                                            {"USE_OPENMP", false},
                                                            {"USE_RMM", false},
                                                            {"isoboost", ISOBOOST_VERSION}});
    *required(json, "json") = info.c_str();
  });
}

const char* XGBGetLastError() { return last_failure.data(); }

int XGBGetLastErrorCode() { return -1; }

int XGBRegisterLogCallback(void (*callback)(const char*)) {
  log_callback = callback;
  return 0;
}

int XGBSetGlobalConfig(const char* config) {
  return answer([&] {
    const GlobalConfig changed = with_settings(global_config, {config, "config"});
    if (changed.threads != global_config.threads) {
      check(isoboost_set_default_threads(changed.threads));
    }
    global_config = changed;
  });
}

int XGBGetGlobalConfig(const char** json) {
  return answer([&] {
    const Json::Object settings = {{"nthread", global_config.threads},
                                   {"use_cuda_async_pool", global_config.use_async_pool},
                                   {"use_rmm", global_config.use_rmm},
                                   {"verbosity", global_config.verbosity}};
    *required(json, "json") = capi::lend(write_json(settings)).c_str();
  });
}
