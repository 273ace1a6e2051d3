// The JSON texts that cross the C ABI.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/schema.h"

namespace isoboost {

// In the form that IsoTable describes, with all three keys; an empty list is null.
std::string schema_to_json(const Schema& schema);

// `base` with the lists that `json` gives; null clears one. The caller runs check_schema.
Schema schema_from_json(std::string_view json, Schema base = {});

// An object of strings.
std::string to_json(const std::map<std::string, std::string>& strings);

// A list of [name, value].
std::string to_json(const std::vector<std::pair<std::string, std::string>>& pairs);

}  // namespace isoboost
