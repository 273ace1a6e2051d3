// The table of parameters as the page docs/parameters.md.
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "params/table.h"

namespace isoboost {

std::string param_reference() {
  const auto code = [](std::string_view text) {
    return text.empty() ? "" : concat("`", text, "`");
  };
  std::string page;
  for (const Param& param : param_table()) {
    const auto& [name, alias] = param.names;
    if (name.empty()) {
      page += concat("\n## ", param.meaning,
                     "\n\n| Name | Default | Values | Sets |\n|---|---|---|---|\n");
      continue;
    }
    std::string usual = param_text({}, name).value_or("");
    if (const auto x = parse_float(usual); x && param.rule.type == ParamRule::kReal) {
      usual = concat(std::round(*x * 1e6) / 1e6);
    }
    page += concat("| ", code(name), alias.empty() ? "" : ", ", code(alias), " | ", code(usual),
                   " | ", describe(param.rule), " | ", param.meaning, " |\n");
  }
  return page;
}

}  // namespace isoboost
