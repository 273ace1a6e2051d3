#include "data/queries.h"

#include <algorithm>
#include <numeric>
#include <type_traits>

#include "backend/backend.h"
#include "base/error.h"
#include "base/integer_type.h"
#include "base/limits.h"

namespace isoboost {
namespace {

template <class T>
Buffer<T> on_host(const std::vector<T>& values) {
  return upload(*open_cpu(1), values);
}

// A view of the same vector in host memory, which `storage` holds if it had to be copied.
ArrayView readable(ArrayView vector, const char* name, std::vector<char>& storage) {
  if (vector.columns != 1) {
    throw InvalidArgument(name, " has ", vector.columns, " columns, but it must be a vector");
  }
  if (vector.device.is_cpu() || vector.rows == 0) return vector;
  const int64_t to_last = (vector.rows - 1) * vector.row_stride;
  const int64_t to_lowest = std::min<int64_t>(to_last, 0);
  const auto gpu = open_gpu(vector.device.ordinal);
  gpu->follow_stream(vector.stream);
  storage = download(*gpu, static_cast<const char*>(vector.data) + to_lowest,
                     std::abs(to_last) + element_bytes(vector.type));
  vector.data = storage.data() - to_lowest;
  vector.device = Device::cpu();
  return vector;
}

// Calls visit(index, value) for each element, as an int64_t or, for that type, a uint64_t.
template <class Visit>
void for_each_integer(const ArrayView& source, const char* name, Visit visit) {
  std::vector<char> storage;
  const ArrayView vector = readable(source, name, storage);
  visit_element_type(vector.type, [&]<class T>(T) {
    for (int64_t i = 0; i < vector.rows; ++i) {
      const T value = vector.at<T>(i, 0);
      if constexpr (std::is_same_v<T, uint64_t>) {
        visit(i, value);
      } else if constexpr (std::is_integral_v<T>) {
        visit(i, int64_t{value});
      } else {
        const double real = static_cast<std::conditional_t<sizeof(T) == 8, double, float>>(value);
        if (!(std::abs(real) < 0x1p63) || real != std::floor(real)) {
          throw InvalidArgument(name, "[", i, "] is ", real, ", but it must be a whole number");
        }
        visit(i, static_cast<int64_t>(real));
      }
    }
  });
}

// Consecutive rows with one id.
struct Run {
  uint64_t key;  // sorts as the id does
  uint32_t begin;
  uint32_t end;
};

std::vector<Run> find_runs(const ArrayView& ids) {
  std::vector<Run> runs;
  uint64_t previous = 0;
  for_each_integer(ids, "qid", [&]<class Id>(int64_t index, Id id) {
    const uint64_t key = integer_key(static_cast<int64_t>(id), std::is_unsigned_v<Id>);
    if (index > 0 && key == previous) return;
    const auto row = static_cast<uint32_t>(index);
    if (index > 0) runs.back().end = row;
    runs.push_back({key, row, static_cast<uint32_t>(ids.rows)});
    previous = key;
  });
  return runs;
}

// For each row, value(its query).
template <class T, class Value>
std::vector<T> by_row(const QueriesView& queries, Value value) {
  std::vector<T> values(queries.starts[queries.count]);
  for (int32_t query = 0; query < queries.count; ++query) {
    for (uint32_t at = queries.starts[query]; at < queries.starts[query + 1]; ++at) {
      values[queries.row(at)] = value(query);
    }
  }
  return values;
}

void require_countable(int64_t rows) {
  if (rows > kMaxRows) {
    throw InvalidArgument("there are ", rows, " rows, but queries can hold at most ", kMaxRows);
  }
}

}  // namespace

std::vector<int64_t> read_integers(const ArrayView& vector, const char* name) {
  std::vector<int64_t> values;
  values.reserve(vector.rows);
  for_each_integer(vector, name,
                   [&](int64_t, auto value) { values.push_back(static_cast<int64_t>(value)); });
  return values;
}

Queries::Queries(const std::vector<uint32_t>& starts, const std::vector<uint32_t>& rows,
                 std::vector<bool> declared) {
  const QueriesView view = {.starts = starts.data()};
  const auto size_of = [&](int32_t query) { return view.size(query); };
  std::vector<int32_t> by_size(starts.size() - 1);
  std::iota(by_size.begin(), by_size.end(), 0);
  std::stable_sort(by_size.begin(), by_size.end(),
                   [&](int32_t a, int32_t b) { return size_of(a) < size_of(b); });
  std::vector<uint32_t> sizes(by_size.size());
  std::ranges::transform(by_size, sizes.begin(), size_of);
  layout_.reset(new Layout{Mirrored(on_host(starts)), Mirrored(on_host(rows)),
                           Mirrored(on_host(by_size)), std::move(sizes), std::move(declared)});
}

Queries Queries::from_sizes(const std::vector<int64_t>& sizes, int64_t rows) {
  require_countable(rows);
  std::vector<uint32_t> starts = {0};
  std::vector<bool> declared;
  int64_t total = 0;
  for (const int64_t size : sizes) {
    if (size < 0 || size > rows) {
      throw InvalidArgument("group[", declared.size(), "] is ", size,
                            ", but a group's size must be from 0 to the number of rows, ", rows);
    }
    total += size;
    declared.push_back(size > 0);
    if (size > 0) starts.push_back(static_cast<uint32_t>(total));
  }
  if (total != rows) {
    throw InvalidArgument("the sizes in group add up to ", total, ", but there are ", rows,
                          " rows");
  }
  if (declared.size() == starts.size() - 1) declared.clear();
  return rows == 0 ? Queries() : Queries(starts, {}, std::move(declared));
}

Queries Queries::from_sizes(const ArrayView& sizes, int64_t rows) {
  return from_sizes(read_integers(sizes, "group"), rows);
}

Queries Queries::from_ids(const ArrayView& ids, int64_t rows) {
  require_countable(rows);
  if (ids.rows != rows) {
    throw InvalidArgument("qid has ", ids.rows, " values, but there are ", rows, " rows");
  }
  if (rows == 0) return {};
  std::vector<Run> runs = find_runs(ids);
  const auto by_id = [](const Run& a, const Run& b) { return a.key < b.key; };
  const bool in_order = std::ranges::is_sorted(runs, by_id);
  if (!in_order) std::stable_sort(runs.begin(), runs.end(), by_id);

  std::vector<uint32_t> starts;
  std::vector<uint32_t> row_at(in_order ? 0 : rows);
  uint32_t position = 0;
  for (size_t i = 0; i < runs.size(); ++i) {
    const Run& run = runs[i];
    if (i == 0 || run.key != runs[i - 1].key) starts.push_back(position);
    const uint32_t size = run.end - run.begin;
    if (!in_order) std::iota(&row_at[position], &row_at[position] + size, run.begin);
    position += size;
  }
  starts.push_back(position);
  return {starts, row_at, {}};
}

bool Queries::fits_weights(size_t size) const {
  return size == 0 || size == static_cast<size_t>(count()) ||
         (layout_ && size == layout_->declared.size());
}

void Queries::require_weights(size_t size) const {
  if (fits_weights(size)) return;
  throw InvalidArgument("weight has ", size, " values, but there are ", count(),
                        " queries; grouped rows take one weight for each query");
}

Queries Queries::with_weights(std::vector<float> weights) const {
  require_weights(weights.size());
  if (weights.size() > static_cast<size_t>(count())) {
    size_t kept = 0;
    for (size_t group = 0; group < weights.size(); ++group) {
      if (layout_->declared[group]) weights[kept++] = weights[group];
    }
    weights.resize(kept);
  }
  Queries weighted = *this;
  weighted.weights_ =
      weights.empty() ? nullptr : std::make_shared<const Mirrored<float>>(on_host(weights));
  return weighted;
}

QueriesView Queries::view(Memory& memory) const {
  if (!layout_) return {};
  return {count(),
          layout_->starts.on(memory),
          layout_->rows.on(memory),
          weights_ ? weights_->on(memory) : nullptr,
          layout_->by_size.on(memory),
          layout_->sorted_sizes.data()};
}

QueriesView Queries::host_view() const {
  return layout_ ? view(layout_->starts.home().memory()) : QueriesView{};
}

std::vector<float> Queries::row_weights() const {
  if (!layout_ || !weights_) return {};
  const QueriesView queries = host_view();
  return by_row<float>(queries, [&](int32_t query) { return queries.weights[query]; });
}

std::vector<int64_t> Queries::declared_sizes() const {
  const QueriesView queries = host_view();
  std::vector<int64_t> sizes;
  for (int32_t query = 0;
       layout_ && (query < queries.count || sizes.size() < layout_->declared.size());) {
    const bool has_rows = layout_->declared.empty() || layout_->declared[sizes.size()];
    sizes.push_back(has_rows ? queries.size(query++) : 0);
  }
  return sizes;
}

std::vector<int32_t> Queries::query_of_each_row() const {
  if (!layout_) return {};
  return by_row<int32_t>(host_view(), [](int32_t query) { return query; });
}

void refuse_row_weights(std::string_view name) {
  throw InvalidArgument("weight has a value for each row, but '", name,
                        "' takes one for each query; set group or qid");
}

}  // namespace isoboost
