// Paths as UTF-8 text, whatever the system's own encoding is.
#pragma once

#include <filesystem>
#include <string>

namespace isoboost {

inline std::filesystem::path to_path(const std::string& text) {
  return std::u8string(text.begin(), text.end());
}

inline std::string path_text(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

}  // namespace isoboost
