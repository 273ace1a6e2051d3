#include "metric/row_sums.h"

#include "base/error.h"

namespace isoboost {

double weighted_sum(const ScoredMatrix& rows, Term term, Link link, float parameter) {
  const RowTerms terms = {term, rows.scored, link, parameter};
  const auto largest =
      math::bit_cast<double>(rows.shards.max(magnitude_bits(rows.backend.largest_term(terms))));
  if (largest == 0 || !std::isfinite(largest)) return largest;
  const double scale = unit_scale(largest);
  const LongSum own = rows.backend.sum_terms(terms, scale);
  std::array<int64_t, 2> parts = {own.high, own.low};
  rows.shards.sum(parts);
  return LongSum{parts[0], parts[1]}.value() / scale;
}

double total_weight(const ScoredMatrix& rows) {
  if (rows.shards.max(rows.scored.weights != nullptr)) return weighted_sum(rows, Term::kOne);
  int64_t count = rows.scored.rows;
  rows.shards.sum({&count, 1});
  return static_cast<double>(count);
}

void require_labels(const ScoredMatrix& rows, LabelKind kind, std::string_view user) {
  const int32_t outputs = rows.scored.outputs;
  if ((kind == LabelKind::kClass) != (outputs > 1)) {
    throw InvalidArgument("'", user, "' is for models with ",
                          outputs > 1 ? "one output" : "several classes", ", but this one has ",
                          outputs, outputs > 1 ? " outputs" : " output");
  }
  switch (kind) {
    case LabelKind::kReal:
      return rows.matrix.require_labels({}, user, "finite labels");
    case LabelKind::kProbability:
      return rows.matrix.require_labels({0, 1}, user, "labels from 0 to 1");
    case LabelKind::kClass:
      return rows.matrix.require_labels(
          {0, static_cast<float>(outputs - 1), true}, user,
          concat("whole labels from 0 to ", outputs - 1, ", as num_class is ", outputs));
  }
}

}  // namespace isoboost
