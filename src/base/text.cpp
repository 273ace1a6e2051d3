#include "base/text.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace isoboost {
namespace {

std::string_view trim(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

bool is_continuation(char byte) { return (static_cast<uint8_t>(byte) & 0xc0) == 0x80; }

// The length of the UTF-8 character that `text` starts with, or 0 if it is malformed.
size_t character_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  if (lead < 0x80) return 1;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc0 || lead >= 0xf8 || text.size() < length) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    if (!is_continuation(text[i])) return 0;
    code = code << 6 | (static_cast<uint8_t>(text[i]) & 0x3fU);
  }
  constexpr uint32_t kLeastOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code < kLeastOfLength[length] || code > 0x10ffff || surrogate ? 0 : length;
}

}  // namespace

std::optional<int64_t> parse_integer(std::string_view text) { return parse_number<int64_t>(text); }

std::optional<double> parse_double(std::string_view text) { return parse_number<double>(text); }

std::optional<float> parse_float(std::string_view text) {
  // Float32 comes first, because going through float64 would round twice.
  if (const auto value = parse_number<float>(text)) return value;
  if (const auto wide = parse_number<double>(text)) return static_cast<float>(*wide);
  return std::nullopt;
}

std::optional<std::vector<float>> parse_floats(std::string_view text) {
  text = trim(text);
  if ((text.starts_with('[') && text.ends_with(']')) ||
      (text.starts_with('(') && text.ends_with(')'))) {
    text = trim(text.substr(1, text.size() - 2));
  } else if (!parse_float(text)) {
    return std::nullopt;
  }
  std::vector<float> values;
  while (!text.empty()) {
    const size_t comma = std::min(text.find(','), text.size());
    const auto value = parse_float(text.substr(0, comma));
    if (!value) return std::nullopt;
    values.push_back(*value);
    text.remove_prefix(std::min(comma + 1, text.size()));
  }
  return values;
}

void append_float(std::string& out, float value) {
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity";
    return;
  }
  char buffer[24];
  char* end = std::to_chars(buffer, std::end(buffer), value, std::chars_format::scientific).ptr;
  // A float32 always ends in 'e', a sign and two digits.
  const char sign = end[-3];
  const char tens = end[-2];
  const char units = end[-1];
  end -= 4;
  *end++ = 'E';
  if (sign == '-') *end++ = sign;
  if (tens != '0') *end++ = tens;
  *end++ = units;
  out.append(buffer, static_cast<size_t>(end - buffer));
}

std::string format_float(float value) {
  std::string text;
  append_float(text, value);
  return text;
}

std::string format_double(double value) {
  char buffer[32];
  return {buffer, std::to_chars(buffer, std::end(buffer), value).ptr};
}

std::string nine_digits(float value) {
  char buffer[24];
  return {buffer,
          std::to_chars(buffer, std::end(buffer), value, std::chars_format::general, 9).ptr};
}

std::string format_floats(const std::vector<float>& values) {
  std::string text = "[";
  for (const float value : values) {
    if (text.size() > 1) text += ',';
    append_float(text, value);
  }
  return text + ']';
}

std::vector<std::string_view> split_at(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    parts.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const size_t length = character_length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::string in_quotes(std::string_view text) {
  constexpr size_t kLongest = 80;
  std::string shown = "'";
  while (!text.empty() && shown.size() <= kLongest) {
    const size_t length = static_cast<uint8_t>(text.front()) < ' ' ? 0 : character_length(text);
    shown += length > 0 ? text.substr(0, length) : "?";
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return shown + (text.empty() ? "'" : "...'");
}

}  // namespace isoboost
