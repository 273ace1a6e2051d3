// Metrics by name.
#pragma once

#include "metric/row_sums.h"

namespace isoboost {

// Throws unless the name is that of a metric, with a valid argument after any '@'.
void check_metric(std::string_view name);

// `link` is the objective's.
std::vector<double> evaluate_metrics(const ScoredMatrix& rows, Link link,
                                     const std::vector<std::string>& names);

}  // namespace isoboost
