// Numbers as text, spelt the same in any locale, and checks on text from outside.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace isoboost {

// The parsers take the whole text or nothing, but allow spaces around it and a leading plus.
std::optional<int64_t> parse_integer(std::string_view text);

// Rounds to nearest, so a value beyond float32 becomes zero or infinite. Takes NaN and infinity.
std::optional<float> parse_float(std::string_view text);

std::optional<double> parse_double(std::string_view text);

// "[a,b]", "(a,b)", "(a,)", "[]" or a bare number.
std::optional<std::vector<float>> parse_floats(std::string_view text);

// The fewest digits that read back exactly, as in "2.5E-1" or "3E0": never an integer literal,
// which XGBoost refuses among floats. Otherwise "NaN", "Infinity" or "-Infinity".
void append_float(std::string& out, float value);

std::string format_float(float value);
// The fewest digits that read back exactly, as in "0.25" or "1e+20".
std::string format_double(double value);
// As printf's "%.9g", which also reads back exactly.
std::string nine_digits(float value);

// "[a,b]".
std::string format_floats(const std::vector<float>& values);

// The parts between separators, which may be empty. An empty text has none.
std::vector<std::string_view> split_at(std::string_view text, char separator);

// Some editors start a file with one.
std::string_view without_byte_order_mark(std::string_view text);

bool is_utf8(std::string_view text);

// For messages: in quotes, cut short if long, and with unprintable bytes replaced.
std::string in_quotes(std::string_view text);

}  // namespace isoboost
