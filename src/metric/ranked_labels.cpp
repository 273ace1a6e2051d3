#include "metric/ranked_labels.h"

#include <algorithm>

#include "base/error.h"
#include "collective/totals.h"
#include "matrix/scored_matrix.h"

namespace isoboost {
namespace {

// The value for a key, from compute() if the list lacks it.
template <class Key, class Value, class Compute>
const Value& remembered(std::vector<std::pair<Key, Value>>& known, const Key& key,
                        Compute compute) {
  const auto found = std::ranges::find(known, key, &std::pair<Key, Value>::first);
  return found != known.end() ? found->second : known.emplace_back(key, compute()).second;
}

}  // namespace

RankedLabels::RankedLabels(Backend& backend, int64_t rows, const float* labels,
                           const float* row_weights, const Queries& queries, Collective& shards,
                           RowNumbers numbers)
    : backend_(&backend),
      shards_(&shards),
      numbers_(numbers),
      scored_{rows, 1, nullptr, labels, queries.count() > 0 ? nullptr : row_weights},
      all_rows_(sum_of(shards, rows)),
      grouped_(all_have(shards, rows, queries.count() > 0, "qid")),
      weighted_(all_have(shards, rows, scored_.weights != nullptr, "weight")),
      queries_(grouped_ ? queries : Queries::whole(rows)),
      view_(queries_.view(backend)),
      longest_query_(all_rows_) {
  if (!grouped_) return;
  const QueriesView host = queries_.host_view();
  longest_query_ = static_cast<int64_t>(shards.all_reduce_max(host.longest()));
  if (all_have(shards, rows, host.weights != nullptr, "weight")) {
    largest_query_weight_ = static_cast<float>(largest_of(shards, host.largest_weight()));
  }
}

bool RankedLabels::keep(ValueRule rule) {
  return remembered(kept_, rule,
                    [&] { return shards_->all_reduce_max(first_invalid(rule) < rows()) == 0; });
}

int64_t RankedLabels::first_invalid(ValueRule rule) {
  return remembered(first_invalid_, rule,
                    [&] { return backend_->find_invalid(labels(), scored_.rows, rule); });
}

void RankedLabels::require(ValueRule rule, std::string_view metric, std::string_view demand) {
  const int64_t row = first_invalid(rule);
  if (row == scored_.rows) return;
  throw InvalidArgument("label[", number_of(row), "] is ",
                        download(*backend_, labels() + row, 1)[0], ", but '", metric, "' needs ",
                        demand);
}

double RankedLabels::largest_magnitude() {
  if (!largest_magnitude_) {
    largest_magnitude_ =
        largest_of(*shards_, backend_->largest_term(plain_terms(labels(), scored_.rows)));
  }
  return *largest_magnitude_;
}

const uint32_t* RankedLabels::max_labels() {
  if (max_labels_.empty()) {
    Buffer<uint32_t> max_labels = zeroed<uint32_t>(*backend_, view_.count);
    if (rows() > 0) backend_->find_max_labels(view_, labels(), rows(), max_labels.data());
    max_labels_ = std::move(max_labels);
  }
  return max_labels_.data();
}

double RankedLabels::weight(std::optional<int32_t> of_class) {
  if (!of_class && !weighted_) return static_cast<double>(all_rows_);
  return remembered(weights_, of_class, [&] {
    const RowTerms terms = {.term = of_class ? Term::kIsClass : Term::kOne,
                            .scored = scored_,
                            .parameter = static_cast<float>(of_class.value_or(0))};
    return weighted_sum(*backend_, *shards_, terms);
  });
}

const double* RankedLabels::ideal(RankSum wanted, Scratch& scratch) {
  if (rows() == 0) return nullptr;
  wanted.merge_ties = false;  // tied rows have equal labels
  const auto compute = [&] {
    RankEvaluator evaluator(*backend_, scratch, {view_, labels(), labels()}, rows(), wanted.cutoff);
    auto* sums = scratch.take<QuerySum>(view_.count);
    evaluator.sum(wanted, sums);
    Buffer<double> values(*backend_, view_.count);
    backend_->sums_to_doubles(sums, view_.count, values.data());
    return values;
  };
  return remembered(ideals_, wanted, compute).data();
}

}  // namespace isoboost
