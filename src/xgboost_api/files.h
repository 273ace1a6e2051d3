// Whole files, since XGBoost's functions take paths where our own take bytes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace isoboost::xgb {

// The bytes are aligned for any number.
std::vector<char> read_file(const std::string& path);

// A crash or a full disk leaves the old file whole.
void write_file(const std::string& path, std::string_view bytes);

bool file_exists(const std::string& path);

// The start of a path in the system's temporary folder.
std::string temporary_prefix();

}  // namespace isoboost::xgb
