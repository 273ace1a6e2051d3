// Reads a metric's full name: its entry in the table, what follows '@' and a trailing minus.
#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "base/text.h"
#include "metric/metric.h"
#include "metric/table.h"

namespace isoboost {

MetricCall parse_metric(std::string_view text) {
  const bool minus = text.ends_with('-');
  const std::string_view stem = text.substr(0, text.size() - (minus ? 1 : 0));
  const size_t at = stem.find('@');
  const std::span<const Metric> metrics = metric_table();
  const auto metric = std::ranges::find(metrics, stem.substr(0, at), &Metric::name);
  if (metric == metrics.end() || (minus && !metric->takes_cutoff())) {
    throw InvalidArgument("eval_metric is ", in_quotes(text),
                          ", which is unknown; it must be one of ", list_names(metrics));
  }
  MetricCall call = {*metric, {}, {{.name = text, .minus = minus}, metric->formula}};
  if (at == std::string_view::npos) return call;
  const auto refusal = [&](const auto&... takes) {
    return InvalidArgument("eval_metric is ", in_quotes(text), ", but '", metric->name, "' takes ",
                           takes..., " after '@'");
  };
  const std::string_view suffix = stem.substr(at + 1);
  if (!metric->argument.empty() && !minus) {
    const std::optional<float> argument = parse_float(suffix);
    if (argument && metric->argument_rule.allows(*argument)) {
      call.argument = argument;
      return call;
    }
  }
  if (!metric->takes_cutoff()) {
    throw refusal(metric->argument.empty() ? "nothing" : metric->argument);
  }
  const std::optional<int64_t> k = parse_integer(suffix);
  if (!k || *k < 1 || *k > INT32_MAX) {
    throw refusal("a whole number from 1 to ", INT32_MAX, metric->argument.empty() ? "" : " or ",
                  metric->argument);
  }
  call.ranked.cutoff = static_cast<uint32_t>(*k);
  return call;
}

void check_metric(std::string_view name) { parse_metric(name); }

MetricCall parse_model_free_metric(std::string_view text) {
  const MetricCall call = parse_metric(text);
  if (call.metric.evaluate) {
    std::vector<Metric> others;
    std::ranges::copy_if(metric_table(), std::back_inserter(others),
                         [](const Metric& other) { return other.evaluate == nullptr; });
    throw InvalidArgument("'", text, "' needs a model; scores alone give ", list_names(others));
  }
  return call;
}

}  // namespace isoboost
