// Reads the parameter `device`.
#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "params/params.h"

namespace isoboost {
namespace {

constexpr size_t kMostShards = 256;

// Empty unless the text is whole numbers with commas between them.
std::vector<int> parse_ordinals(const std::string& text) {
  if (text.find_first_not_of("0123456789,") != std::string::npos) return {};
  std::vector<int> ordinals;
  for (const std::string_view part : split_at(text, ',')) {
    const auto ordinal = parse_integer(part);
    if (!ordinal || !std::in_range<int>(*ordinal) || ordinals.size() == kMostShards) return {};
    ordinals.push_back(static_cast<int>(*ordinal));
  }
  return ordinals;
}

}  // namespace

DeviceChoice parse_device(const std::string& text) {
  if (text == "cpu") return {DeviceChoice::kCpu};
  if (text == "auto") return {DeviceChoice::kAuto};
  if (text == "cuda" || text == "gpu") return {DeviceChoice::kCuda};
  const std::string list = text.substr(text.find(':') + 1);
  const std::vector<int> ordinals = parse_ordinals(list);
  if (text.starts_with("cuda:") || text.starts_with("gpu:")) {
    if (list == "all") return {.kind = DeviceChoice::kCuda, .all_gpus = true};
    if (ordinals.size() == 1) return {DeviceChoice::kCuda, ordinals[0]};
    if (ordinals.size() > 1) return {DeviceChoice::kCuda, ordinals[0], ordinals};
  }
  if (text.starts_with("cpu:") && ordinals.size() > 1 && std::ranges::max(ordinals) == 0) {
    return {.kind = DeviceChoice::kCpu, .shards = ordinals};
  }
  throw InvalidArgument("Parameter 'device' is ", in_quotes(text),
                        ", but must be 'cpu', 'auto', 'cuda', 'cuda:N' for GPU number N, "
                        "'cuda:all', or a list of up to ",
                        kMostShards, " shards such as 'cuda:0,1' or 'cpu:0,0'.");
}

}  // namespace isoboost
