#include "data/cuts.h"

#include "base/error.h"
#include "data/alignment.h"

namespace isoboost {
namespace {

CutWeights scale_weights(Backend& backend, const float* weights, int64_t rows) {
  if (!weights) return {};
  const Magnitudes magnitudes = backend.count_magnitudes(weights, rows);
  const int64_t positive = rows - magnitudes.count[0];
  if (positive == 0) return {};
  int median = 0;
  for (int64_t seen = 0; 2 * seen < positive;) seen += magnitudes.count[++median];
  return {weights, math::pow2(CutWeights::kMedianBits - class_exponent(median))};
}

// A value that takes several quantiles gets a bin to itself, closed by its successor.
std::vector<float> edges_from_quantiles(const std::vector<Quantile>& quantiles) {
  std::vector<float> edges;
  for (size_t i = 0; i < quantiles.size(); ++i) {
    const bool repeated = i > 0 && quantiles[i].value == quantiles[i - 1].value;
    const float edge = repeated ? quantiles[i].successor : quantiles[i].value;
    if (edges.empty() || edge > edges.back()) edges.push_back(edge);
  }
  return edges;
}

void check_codes(const ColumnSummary& summary, const std::string& column) {
  if (!summary.complete) {
    throw InvalidArgument("data: categorical column ", column, " has more than ", kLargestMaxBin,
                          " different codes, which is the limit");
  }
  for (const float code : summary.distinct) {
    if (code < 0 || code >= kCategoryLimit) {
      throw InvalidArgument("data: categorical column ", column, " holds ", code,
                            ", but a code must be at least 0 and below 2^24");
    }
  }
}

}  // namespace

std::vector<uint32_t> checked_column_flags(Backend& backend, const FloatView& values,
                                           const Schema& schema) {
  std::vector<uint32_t> flags = backend.column_flags(values);
  for (int32_t column = 0; column < values.columns; ++column) {
    if (flags[column] & kHasInfinity) {
      throw InvalidArgument("data: column ", column_label(schema, column),
                            " holds inf or a number too large for float32, but features must be "
                            "finite or missing");
    }
  }
  return flags;
}

Cuts make_cuts(Backend& backend, const FloatView& values, const Schema& schema,
               const float* weights, int32_t max_bin, const CutsReference& reference) {
  const std::vector<uint32_t> flags = checked_column_flags(backend, values, schema);
  std::vector<std::vector<float>> edges(values.columns);
  std::vector<ColumnRequest> requests;
  for (int32_t column = 0; column < values.columns; ++column) {
    if (schema.is_categorical(column)) {
      requests.push_back({column, kLargestMaxBin, true});
    } else if (reference.cuts) {
      const auto lent = reference.cuts->edges_of(reference.columns[column]);
      edges[column].assign(lent.begin(), lent.end());
    } else {
      requests.push_back({column, max_bin - (flags[column] & kHasMissing ? 1U : 0U), false});
    }
  }

  if (values.rows > 0 && !requests.empty()) {
    auto summaries =
        backend.summarise_columns(values, scale_weights(backend, weights, values.rows), requests);
    for (size_t i = 0; i < requests.size(); ++i) {
      ColumnSummary& summary = summaries[i];
      if (requests[i].categorical) check_codes(summary, column_label(schema, requests[i].column));
      edges[requests[i].column] =
          summary.complete ? std::move(summary.distinct) : edges_from_quantiles(summary.quantiles);
    }
  }

  Cuts cuts = {.max_bin = max_bin};
  for (int32_t column = 0; column < values.columns; ++column) {
    std::vector<float>& own = edges[column];
    if (own.empty()) own.push_back(0);  // every value is missing
    const bool has_missing = flags[column] & kHasMissing;
    cuts.features.push_back({static_cast<uint32_t>(cuts.edges.size()),
                             static_cast<uint32_t>(own.size()), has_missing,
                             schema.is_categorical(column)});
    cuts.edges.insert(cuts.edges.end(), own.begin(), own.end());
    if (has_missing) cuts.edges.push_back(math::nan());
    if (cuts.edges.size() > INT32_MAX) {
      throw InvalidArgument("max_bin is ", max_bin, ", which gives these columns more than ",
                            INT32_MAX, " bins in all");
    }
  }
  return cuts;
}

}  // namespace isoboost
