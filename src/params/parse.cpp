// Reads a parameter's value by its rule, and puts the rule into words.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "params/table.h"

namespace isoboost {

std::optional<ParamValue> parse_value(const ParamRule& rule, std::string_view text) {
  const auto in_range = [&](double x) {
    return std::isfinite(x) && x >= rule.least && x <= rule.most;
  };
  switch (rule.type) {
    case ParamRule::kFlag:
      if (text == "1" || text == "true" || text == "True") return true;
      if (text == "0" || text == "false" || text == "False") return false;
      break;
    case ParamRule::kInteger:
      if (const auto n = parse_integer(text); n && in_range(static_cast<double>(*n))) return *n;
      break;
    case ParamRule::kLimit: {
      const bool digits = !text.empty() && text.find_first_not_of("0123456789") == text.npos;
      const int64_t n = parse_integer(text).value_or(digits ? INT32_MAX : 0);
      if (in_range(static_cast<double>(n))) return std::min<int64_t>(n, INT32_MAX);
      break;
    }
    case ParamRule::kReal:
      if (const auto x = parse_float(text); x && in_range(*x)) return *x;
      break;
    case ParamRule::kReals:
      if (const auto xs = parse_floats(text); xs && std::ranges::all_of(*xs, in_range)) {
        if (!xs->empty()) return *xs;
      }
      break;
    case ParamRule::kChoice:
      if (std::ranges::count(split_at(rule.choices, '|'), text) > 0) return std::string(text);
      break;
    case ParamRule::kText:
      if (is_utf8(text)) return std::string(text);
      break;
  }
  return std::nullopt;
}

bool is_true(std::string_view text) {
  return parse_value({ParamRule::kFlag}, text) == ParamValue(true);
}

std::string describe(const ParamRule& rule) {
  std::string range;
  if (rule.least > -kUnbounded) {
    const auto bound = [&](double x) {
      return rule.type == ParamRule::kInteger || rule.type == ParamRule::kLimit
                 ? concat(static_cast<int64_t>(x))
                 : concat(x);
    };
    range = rule.most < kUnbounded ? " from " + bound(rule.least) + " to " + bound(rule.most)
                                   : " of at least " + bound(rule.least);
  }
  switch (rule.type) {
    case ParamRule::kFlag:
      return "0, 1, true or false";
    case ParamRule::kInteger:
    case ParamRule::kLimit:
      return range.empty() ? "a 64-bit integer" : "an integer" + range;
    case ParamRule::kReal:
      return "a finite number" + range;
    case ParamRule::kReals:
      return "a finite number" + range + ", or a list of such";
    case ParamRule::kText:
      return "UTF-8 text";
    case ParamRule::kChoice:
      break;
  }
  std::string list;
  for (const std::string_view name : split_at(rule.choices, '|')) {
    list += (list.empty() ? "one of " : ", ") + in_quotes(name);
  }
  return list;
}

}  // namespace isoboost
