// Models, configurations, and snapshots of both, in files and buffers.
#include <algorithm>

#include "booster/booster.h"
#include "model/file_parts.h"
#include "model/model_file.h"
#include "model/schema_json.h"
#include "xgboost_api/files.h"
#include "xgboost_api/handles.h"

using namespace isoboost;
using namespace isoboost::xgb;

namespace {

// A configuration cannot tell a given value from an equal default, and some defaults depend on the
// data. So a snapshot also lists the given parameters, under a key that XGBoost passes over.
constexpr const char* kGivenParams = "isoboost_params";

std::string_view bytes_at(const void* bytes, bst_ulong size) {
  const auto items = items_at(static_cast<const char*>(bytes), size, "bytes");
  return {items.data(), items.size()};
}

bool names_json(std::string path) {
  std::ranges::transform(path, path.begin(),
                         [](char c) { return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c; });
  return path.ends_with(".json");
}

std::string_view saved_model(BoosterHandle booster, const char* format) {
  const char* bytes = nullptr;
  int64_t size = 0;
  check(isoboost_booster_save(model_at(booster).core, format, &bytes, &size));
  return bytes_at(bytes, size);
}

void load_from(BoosterHandle booster, std::string_view bytes) {
  check(isoboost_booster_load(model_at(booster).core, bytes.data(), std::ssize(bytes)));
}

void lend_bytes(Lent& result, std::string bytes, bst_ulong* size, const char** out) {
  *required(size, "size") = bytes.size();
  *required(out, "out") = result.lend(std::move(bytes));
}

std::string write_snapshot(Booster& booster) {
  Json config = read_json(booster.save_config());
  for (auto& [key, value] : std::get<Json::Object>(config.value)) {
    if (key == "version") value = write_version();  // XGBoost refuses it as a packed list
  }
  std::string bytes =
      write_ubjson(Json::Object{{"Config", std::move(config)},
                                {kGivenParams, read_json(to_json(booster.params().given))},
                                {"Model", nullptr}});
  // The model's own bytes take the place of the null, which is the byte before the closing brace.
  return bytes.replace(bytes.size() - 2, 1, save_model(booster.model(), FileFormat::kUbjson));
}

Booster read_snapshot(std::string_view bytes) {
  Booster booster;
  booster.set_model(load_model(bytes));
  const Json document = read_document(bytes, "snapshot");
  if (const auto given = JsonField(document, "snapshot").find(kGivenParams)) {
    booster.set_params(read_pairs(*given));
    discard_warnings();  // the parameters gave theirs when they were set
  } else {
    booster.load_config(bytes);
  }
  return booster;
}

}  // namespace

int XGBoosterSaveModel(BoosterHandle booster, const char* path) {
  return answer([&] {
    const bool json = names_json(required(path, "path"));
    write_file(path, saved_model(booster, json ? "json" : "ubj"));
  });
}

int XGBoosterLoadModel(BoosterHandle booster, const char* path) {
  return answer([&] {
    const std::vector<char> bytes = read_file(required(path, "path"));
    load_from(booster, bytes_at(bytes.data(), bytes.size()));
  });
}

int XGBoosterSaveModelToBuffer(BoosterHandle booster, const char* config, bst_ulong* size,
                               const char** bytes) {
  return answer([&] {
    const std::string format = JsonArgument(config, "config").root().at("format").string();
    std::string file(saved_model(booster, format.c_str()));
    lend_bytes(model_at(booster).lent("model"), std::move(file), size, bytes);
  });
}

int XGBoosterLoadModelFromBuffer(BoosterHandle booster, const void* bytes, bst_ulong size) {
  return answer([&] { load_from(booster, bytes_at(bytes, size)); });
}

int XGBoosterSaveJsonConfig(BoosterHandle booster, bst_ulong* size, const char** json) {
  return answer([&] {
    Lent& result = model_at(booster).lent("configuration");
    use_booster(booster,
                [&](Booster& self) { lend_bytes(result, self.save_config(), size, json); });
  });
}

int XGBoosterLoadJsonConfig(BoosterHandle booster, const char* config) {
  return answer([&] {
    use_booster(booster, [&](Booster& self) { self.load_config(required(config, "config")); });
  });
}

int XGBoosterSerializeToBuffer(BoosterHandle booster, bst_ulong* size, const char** bytes) {
  return answer([&] {
    Lent& result = model_at(booster).lent("snapshot");
    use_booster(booster,
                [&](Booster& self) { lend_bytes(result, write_snapshot(self), size, bytes); });
  });
}

int XGBoosterUnserializeFromBuffer(BoosterHandle booster, const void* bytes, bst_ulong size) {
  return answer([&] {
    use_booster(booster, [&](Booster& self) {
      Booster restored = read_snapshot(bytes_at(bytes, size));
      self.reset();
      self = std::move(restored);
    });
  });
}
