#include "matrix/joining.h"

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "base/integer_type.h"
#include "data/alignment.h"

namespace isoboost {
namespace {

template <class T, class Less>
void unite(std::vector<T>& all, const std::vector<T>& more, Less less) {
  all.insert(all.end(), more.begin(), more.end());
  std::sort(all.begin(), all.end(), less);
  all.erase(std::unique(all.begin(), all.end()), all.end());
}

void unite(Dictionary& all, const Dictionary& more) {
  const bool is_unsigned = all.integer_type == ISO_UINT64 || more.integer_type == ISO_UINT64;
  if (all.integer_type != more.integer_type)
    all.integer_type = is_unsigned ? ISO_UINT64 : ISO_INT64;
  unite(all.strings, more.strings, std::less());
  unite(all.integers, more.integers, [&](int64_t a, int64_t b) {
    return integer_key(a, is_unsigned) < integer_key(b, is_unsigned);
  });
}

}  // namespace

void JoinedSchema::add(const Schema& schema, int32_t columns, const std::string& part) {
  if (columns_ == 0) {
    columns_ = columns;
    schema_ = schema;
    merged_.resize(columns);
    return;
  }
  const auto places = match_columns(schema_, columns_, schema, columns, true, "the first", part);
  if (schema_.names.empty() && !schema.names.empty()) {
    throw InvalidArgument("feature_names mismatch: ", part, " has names, but the first has none");
  }
  for (int32_t column = 0; column < columns && !schema.types.empty(); ++column) {
    const int32_t place = places[column];
    if (schema.is_categorical(place) != schema_.is_categorical(column)) {
      throw InvalidArgument("data: column ", column_label(schema_, column), " is ",
                            schema.is_categorical(place) ? "categorical" : "numeric", " in ", part,
                            ", but not in the first");
    }
    // A column of integers turns to floats in a part where one is missing.
    if (!schema_.types.empty() && schema_.types[column] != schema.types[place]) {
      schema_.types[column] = "float";
    }
    if (!schema.has_dictionary(place)) continue;
    schema_.categories.resize(columns);
    Dictionary& all = schema_.categories[column];
    Dictionary own = schema.categories[place];
    if (all.size() == 0) all = own;
    if (all == own) continue;
    std::tie(all, own) = in_common_form(all, own);
    if (all.strings.empty() != own.strings.empty()) {
      throw InvalidArgument("data: the categories of column ", column_label(schema_, column),
                            " are ", own.strings.empty() ? "integers" : "strings", " in ", part,
                            ", but not before it");
    }
    unite(all, own);
    merged_[column] = true;
  }
}

void JoinedFields::add(const Matrix& batch, const ArrayView* ids, const std::string& part) {
  if (!batch.feature_weights().empty()) {
    if (!feature_weights_.empty() && feature_weights_ != batch.feature_weights()) {
      throw InvalidArgument("feature_weights of ", part, " differ from those given before");
    }
    feature_weights_ = batch.feature_weights();
  }
  if (batch.rows() == 0) return;

  const Queries& queries = batch.queries();
  const Grouping grouping =
      queries.count() == 0 ? Grouping::kNone : (ids ? Grouping::kIds : Grouping::kSizes);
  if (rows_ > 0 && grouping != grouping_) {
    constexpr std::array kWords = {"no queries", "group", "qid"};
    throw InvalidArgument(part, " has ", kWords[static_cast<size_t>(grouping)],
                          ", but the first has ", kWords[static_cast<size_t>(grouping_)]);
  }
  grouping_ = grouping;
  batch.check_weights();

  for (size_t i = 0; i < values_.size(); ++i) {
    const auto field = static_cast<Field>(i);
    const bool by_query = field == Field::kWeight && queries.count() > 0;
    const std::vector<float> values = batch.download_field(field);
    const int64_t width = by_query ? !values.empty() : std::ssize(values) / batch.rows();
    if (rows_ > 0 && width != widths_[i]) {
      throw InvalidArgument(kFieldNames[i], " has ", width, " columns in ", part, " but ",
                            widths_[i], " in the first; every batch must have the same fields");
    }
    widths_[i] = width;
    if (!by_query) values_[i].insert(values_[i].end(), values.begin(), values.end());
  }
  if (queries.count() > 0) add_queries(batch, ids);
  rows_ += batch.rows();
}

void JoinedFields::add_queries(const Matrix& batch, const ArrayView* ids) {
  const QueriesView queries = batch.queries().host_view();
  if (ids) {
    if (ids->rows != batch.rows()) {
      throw InvalidArgument("qid has ", ids->rows, " values, but there are ", batch.rows(),
                            " rows");
    }
    const std::vector<int64_t> own = read_integers(*ids, "qid");
    groups_.insert(groups_.end(), own.begin(), own.end());
    unsigned_ids_ |= ids->type == ISO_UINT64;
  } else if (!batch.queries().in_row_order()) {
    throw InvalidArgument("a batch's queries came from an unsorted qid, so that qid is required");
  }
  for (int32_t query = 0; query < queries.count; ++query) {
    if (!ids) groups_.push_back(queries.size(query));
    if (!queries.weights) continue;
    values_[static_cast<size_t>(Field::kWeight)].push_back(queries.weights[query]);
    if (ids) weighted_ids_.push_back(groups_[rows_ + queries.row(queries.starts[query])]);
  }
}

// Leaves one weight for each id, by rising id.
void JoinedFields::merge_query_weights() {
  std::vector<float>& weights = values_[static_cast<size_t>(Field::kWeight)];
  std::vector<std::pair<uint64_t, size_t>> order;
  for (size_t i = 0; i < weights.size(); ++i) {
    order.emplace_back(integer_key(weighted_ids_[i], unsigned_ids_), i);
  }
  std::sort(order.begin(), order.end());
  std::vector<float> merged;
  for (size_t i = 0; i < order.size(); ++i) {
    const size_t at = order[i].second;
    if (i == 0 || order[i].first != order[i - 1].first) merged.push_back(weights[at]);
    if (merged.back() == weights[at]) continue;
    throw InvalidArgument("weight is ", merged.back(), " in one batch and ", weights[at],
                          " in another for qid ", weighted_ids_[at],
                          ", but a query has one weight");
  }
  weights = std::move(merged);
}

void JoinedFields::give_to(Matrix& matrix) {
  if (grouping_ == Grouping::kSizes) matrix.set_queries(Queries::from_sizes(groups_, rows_));
  if (grouping_ == Grouping::kIds) {
    const int32_t type = unsigned_ids_ ? ISO_UINT64 : ISO_INT64;
    matrix.set_queries(
        Queries::from_ids(dense_array(groups_.data(), type, rows_, 1, Device::cpu()), rows_));
    merge_query_weights();
  }
  groups_ = std::vector<int64_t>();
  for (size_t i = 0; i < values_.size(); ++i) {
    const std::vector<float> values = std::move(values_[i]);
    if (values.empty()) continue;
    const ArrayView array = dense_array(values.data(), ISO_FLOAT32, std::ssize(values) / widths_[i],
                                        widths_[i], Device::cpu());
    matrix.set_field(static_cast<Field>(i), &array);
  }
  const ArrayView array = dense_array(feature_weights_.data(), ISO_FLOAT32,
                                      std::ssize(feature_weights_), 1, Device::cpu());
  matrix.set_feature_weights(&array);
}

}  // namespace isoboost
