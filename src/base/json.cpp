#include "base/json.h"

namespace isoboost {
namespace {

// Returns false if the list is not packed with the item's kind.
bool append_packed(Json& list, const Json& item) {
  if (auto* integers = std::get_if<Json::Integers>(&list.value)) {
    const auto* integer = item.get_if<int64_t>();
    if (integer) integers->values.push_back(*integer);
    return integer != nullptr;
  }
  if (auto* floats = std::get_if<Json::Floats>(&list.value)) {
    const auto* real = item.get_if<float>();
    if (real) floats->push_back(*real);
    return real != nullptr;
  }
  return false;
}

}  // namespace

void append_item(Json& list, Json item) {
  if (const auto* items = list.get_if<Json::Array>(); items && items->empty()) {
    if (item.get_if<int64_t>()) list = Json::Integers();
    if (item.get_if<float>()) list = Json::Floats();
  }
  if (append_packed(list, item)) return;
  if (const auto* integers = list.get_if<Json::Integers>()) {
    list = Json::Array(integers->values.begin(), integers->values.end());
  } else if (const auto* floats = list.get_if<Json::Floats>()) {
    list = Json::Array(floats->begin(), floats->end());
  }
  std::get<Json::Array>(list.value).push_back(std::move(item));
}

}  // namespace isoboost
