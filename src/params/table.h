// The entries of the table in table.cpp, and the values that they take.
#pragma once

#include <limits>
#include <span>
#include <variant>

#include "params/params.h"

namespace isoboost {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

// A type and a closed range. Reals must be finite.
struct ParamRule {
  // A kLimit is an integer of any size, which counts as at most the largest int32.
  enum Type { kFlag, kInteger, kLimit, kReal, kReals, kChoice, kText } type;
  double least = -kUnbounded;
  double most = kUnbounded;
  std::string_view choices = {};  // separated by '|'
};

using ParamValue = std::variant<bool, int64_t, float, std::vector<float>, std::string>;

// Empty if the text breaks the rule.
std::optional<ParamValue> parse_value(const ParamRule& rule, std::string_view text);
// Of a flag's text.
bool is_true(std::string_view text);
// The rule in words, such as "an integer from 0 to 3".
std::string describe(const ParamRule& rule);

struct ParamNames {
  std::string_view main;
  std::string_view alias = {};
};

// What a valid value does.
struct ParamEffect {
  void (*store)(Params&, const ParamValue&) = nullptr;
  std::optional<std::string> (*show)(const Params&) = nullptr;
};

struct Param {
  ParamNames names;
  ParamRule rule;
  ParamEffect effect;
  std::string_view meaning;
};

// An entry without a name is a heading of the reference page.
std::span<const Param> param_table();
// By either name; null if there is none.
const Param* find_param(std::string_view name);

}  // namespace isoboost
