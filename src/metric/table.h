// The table of metrics, and the parsing of their names.
#pragma once

#include <span>
#include <string_view>

#include "metric/ranked.h"
#include "metric/row_metrics.h"
#include "objective/task.h"

namespace isoboost {

// Which way a metric's value moves as a model improves.
enum class Better : uint8_t { kLower, kHigher };

// A metric has either `evaluate`, a function of the rows, or `formula`, a sum over their ranking.
struct Metric {
  std::string_view name;
  Task task;
  Better better;

  LabelKind labels = LabelKind::kReal;
  double (*evaluate)(row_metrics::Evaluation&, row_metrics::Argument) = nullptr;
  std::string_view argument;  // `argument_rule` in words; empty if nothing may follow '@'
  ValueRule argument_rule;

  MakeFormula formula = nullptr;

  // Whether the name may be followed by "@k" and a trailing minus.
  bool takes_cutoff() const { return task == Task::kRanking; }
};

std::span<const Metric> metric_table();

// A metric with what its full name says, as in "error@0.7" or "ndcg@10-".
struct MetricCall {
  const Metric& metric;
  row_metrics::Argument argument;
  RankedMetric ranked;
};

// Throws if the metric is unknown or its suffix is invalid. The result refers to `text`.
MetricCall parse_metric(std::string_view text);

}  // namespace isoboost
