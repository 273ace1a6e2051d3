#include "metric/prediction_metrics.h"

#include "base/error.h"
#include "matrix/scored_matrix.h"

namespace isoboost::prediction_metrics {
namespace {

double total(const Predictions& rows, const ScoredRows& scored, Term term, float parameter = 0) {
  return weighted_sum(rows.backend, rows.shards, {term, scored, Link::kIdentity, parameter});
}

ScoredRows one_output(const Predictions& rows, int32_t output) {
  ScoredRows one = rows.scored;
  one.outputs = 1;
  one.margins += output * one.rows;
  if (rows.classes == 0) one.labels += output * one.rows;
  return one;
}

// Two classes are a binary problem, whose positive class is the second.
Predictions as_binary_if_possible(Predictions rows) {
  if (rows.classes == 2) {
    rows.scored = one_output(rows, 1);
    rows.classes = 0;
  }
  if (rows.classes > 0 && rows.threshold) {
    throw InvalidArgument("a metric has the threshold ", *rows.threshold, ", but with ",
                          rows.classes, " classes the likeliest one is predicted");
  }
  return rows;
}

float threshold_of(const Predictions& rows) { return rows.threshold.value_or(kEvenChance); }

// The weights of the rows that are positive, that are predicted to be, and that are both.
struct Confusion {
  double actual;
  double predicted;
  double both;
};

// One for each column of labels, or for each class that some row has or is predicted to have.
std::vector<Confusion> confusions(const Predictions& rows) {
  std::vector<Confusion> found;
  if (rows.classes == 0) {
    for (int32_t k = 0; k < rows.scored.outputs; ++k) {
      const ScoredRows column = one_output(rows, k);
      found.push_back({total(rows, column, Term::kLabel),
                       total(rows, column, Term::kPredictedPositive, threshold_of(rows)),
                       total(rows, column, Term::kTruePositive, threshold_of(rows))});
    }
    return found;
  }
  const Scratch::Frame frame(rows.scratch);
  ScoredRows chosen = one_output(rows, 0);
  if (rows.scored.outputs > 1 && chosen.rows > 0) {
    auto* likeliest = rows.scratch.take<float>(chosen.rows);
    rows.backend.write_predictions(Link::kArgmax, rows.scored, likeliest);
    chosen.margins = likeliest;
  }
  for (int32_t k = 0; k < rows.classes; ++k) {
    const auto of_class = [&](Term term) {
      return total(rows, chosen, term, static_cast<float>(k));
    };
    const Confusion confusion = {of_class(Term::kIsClass), of_class(Term::kPredictedClass),
                                 of_class(Term::kTrueClass)};
    if (confusion.actual > 0 || confusion.predicted > 0) found.push_back(confusion);
  }
  return found;
}

// The plain mean of both / divisor(confusion), which counts as 0 where the divisor is.
double macro_average(const Predictions& rows, double (*divisor)(const Confusion&)) {
  const std::vector<Confusion> all = confusions(as_binary_if_possible(rows));
  double sum = 0;
  for (const Confusion& one : all) sum += one.both > 0 ? one.both / divisor(one) : 0;
  return sum / static_cast<double>(all.size());
}

}  // namespace

double precision(const Predictions& rows) {
  return macro_average(rows, [](const Confusion& one) { return one.predicted; });
}

double recall(const Predictions& rows) {
  return macro_average(rows, [](const Confusion& one) { return one.actual; });
}

double f1(const Predictions& rows) {
  return macro_average(rows, [](const Confusion& one) { return (one.actual + one.predicted) / 2; });
}

double accuracy(const Predictions& rows) {
  const Predictions own = as_binary_if_possible(rows);
  if (own.classes == 0) {
    return total(own, own.scored, Term::kAllRight, threshold_of(own)) / own.weight;
  }
  if (own.scored.outputs == 1) return total(own, own.scored, Term::kEqual) / own.weight;
  return (own.weight - total(own, own.scored, Term::kClassError)) / own.weight;
}

double brier(const Predictions& rows) {
  const Predictions own = as_binary_if_possible(rows);
  const Term term = own.classes > 0 ? Term::kSquaredClassError : Term::kSquaredError;
  double sum = 0;
  for (int32_t k = 0; k < own.scored.outputs; ++k) {
    sum += total(own, one_output(own, k), term, static_cast<float>(k));
  }
  return sum / own.weight / (own.classes > 0 ? 1 : own.scored.outputs);
}

double r2(const Predictions& rows) {
  double sum = 0;
  for (int32_t k = 0; k < rows.scored.outputs; ++k) {
    const ScoredRows column = one_output(rows, k);
    // The term's centre is a float, so the sum is moved from there to the true mean.
    const double mean = total(rows, column, Term::kLabel) / rows.weight;
    const auto centre = static_cast<float>(mean);
    const double spread = total(rows, column, Term::kSquaredDeviation, centre) -
                          rows.weight * (mean - centre) * (mean - centre);
    const double error = total(rows, column, Term::kSquaredError);
    if (math::is_nan(error)) return error;
    sum += spread > 0 ? 1 - error / spread : error == 0 ? 1 : 0;
  }
  return sum / rows.scored.outputs;
}

}  // namespace isoboost::prediction_metrics
