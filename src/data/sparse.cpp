#include "data/sparse.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/integer_type.h"
#include "base/limits.h"

namespace isoboost {
namespace {

// What a format's index arrays are called in errors.
struct FormatNames {
  const char* major;
  const char* minor;
};

constexpr std::array<FormatNames, 3> kFormatNames = {
    {{"data.indptr", "data.indices"}, {"data.indptr", "data.indices"}, {"data.row", "data.col"}}};

ArrayView view_vector(const IsoArray& array, std::string_view name, bool integers) {
  const ArrayView view = view_array(array, name);
  if (view.columns != 1) {
    throw InvalidArgument(name, " has ", view.columns, " columns, but it must be a vector");
  }
  if (integers && !is_integer_type(view.type)) {
    throw InvalidArgument(name, " holds floats, but indices must be integers");
  }
  return view;
}

bool is_contiguous_32_bits(const ArrayView& array, int32_t type) {
  return array.type == type && array.row_stride == 4;
}

std::string index_as_text(Backend& backend, const ArrayView& indices, int64_t at) {
  std::string text;
  visit_index_type(indices.type, [&]<class T>(T /*element*/) {
    const auto* address = static_cast<const char*>(indices.data) + at * indices.row_stride;
    text = concat(+download(backend, reinterpret_cast<const T*>(address), 1)[0]);
  });
  return text;
}

// A checked array of indices: the caller's own, or a copy in `owner`.
struct Indices {
  const uint32_t* data;
  Buffer<uint32_t> owner;
};

// Each must be below `end`, for the reason given.
Indices read_indices(Backend& backend, const ArrayView& source, std::string_view name, int64_t end,
                     const std::string& reason, bool borrow) {
  borrow &= is_contiguous_32_bits(source, ISO_INT32) || is_contiguous_32_bits(source, ISO_UINT32);
  Buffer<uint32_t> owner(backend, borrow ? 0 : source.rows);
  backend.follow_stream(source.stream);
  const int64_t at = backend.read_indices(source, end, owner.data());
  if (at < source.rows) {
    throw InvalidArgument(name, "[", at, "] is ", index_as_text(backend, source, at),
                          ", but it must be at least 0 and below ", end, ", as data has ", reason);
  }
  const uint32_t* data = borrow ? static_cast<const uint32_t*>(source.data) : owner.data();
  return {data, std::move(owner)};
}

// Returns the last.
uint32_t check_offsets(const std::vector<uint32_t>& offsets) {
  if (offsets[0] != 0)
    throw InvalidArgument("data.indptr[0] is ", offsets[0], ", but it must be 0");
  const auto fall = std::ranges::is_sorted_until(offsets);
  if (fall != offsets.end()) {
    throw InvalidArgument("data.indptr[", fall - offsets.begin(), "] is ", *fall,
                          ", but offsets may not fall, and the one before is ", fall[-1]);
  }
  return offsets.back();
}

Floats with_owners(const SparseView& view, SparseArrays owners) {
  return {.view = {nullptr, view.rows, view.columns, 0, 0, math::nan()},
          .owner = std::move(owners.values),
          .sparse = view,
          .starts = std::move(owners.starts),
          .indices = std::move(owners.indices)};
}

// Rows that are already as a SparseView wants them skip the sort and, if `borrow`, most copies.
Floats read_sparse(const Table& table, Backend& backend, bool borrow) {
  const SparseTable& source = *table.sparse;
  const FormatNames names = kFormatNames[source.format];
  const bool coordinates = source.format == ISO_SPARSE_COO;
  const bool by_column = source.format == ISO_SPARSE_CSC;
  const std::string rows = concat(table.rows, " rows"), columns = concat(table.columns, " columns");
  const int64_t held = source.values.rows;

  Indices major =
      read_indices(backend, source.major, names.major, coordinates ? table.rows : held + 1,
                   coordinates ? rows : concat(held, " stored entries"), borrow);
  const int64_t size =
      coordinates ? held : check_offsets(download(backend, major.data, source.major.rows));
  Indices minor =
      read_indices(backend, rows_of(source.minor, 0, size), names.minor,
                   by_column ? table.rows : table.columns, by_column ? rows : columns, borrow);
  const ArrayView values = rows_of(source.values, 0, size);
  backend.follow_stream(values.stream);

  SparseView view = {major.data, minor.data,    nullptr,
                     table.rows, table.columns, static_cast<uint32_t>(size)};
  if (source.format == ISO_SPARSE_CSR && backend.rows_are_ordered(view)) {
    const bool in_place =
        borrow && is_contiguous_32_bits(values, ISO_FLOAT32) && math::is_nan(table.missing);
    Buffer<float> floats(backend, in_place ? 0 : size);
    if (!floats.empty()) backend.to_float(values, table.missing, {floats.data(), 1, 1});
    view.values = in_place ? static_cast<const float*>(values.data) : floats.data();
    if (backend.find_invalid(view.values, size, {}) == size) {
      return with_owners(view, {std::move(major.owner), std::move(minor.owner), std::move(floats)});
    }
  }
  return as_floats(
      backend.canonicalize_entries({source.format, major.data, minor.data, values, table.missing,
                                    source.logical, table.rows, table.columns}),
      table.rows, table.columns);
}

Floats in_best_form(Backend& backend, Floats floats) {
  const SparseView& view = floats.sparse;
  if (is_better_sparse(view.rows, view.columns, view.entries)) return floats;
  return expand(backend, view);
}

}  // namespace

Floats expand(Backend& backend, const SparseView& values) {
  Buffer<float> owner(backend, values.rows * values.columns);
  backend.fill(owner.data(), values.rows * values.columns, math::nan());
  backend.entries_to_dense(values, owner.data());
  const FloatView view = row_major(owner.data(), values.rows, values.columns);
  return {view, std::move(owner)};
}

Floats as_floats(SparseArrays arrays, int64_t rows, int32_t columns) {
  const SparseView view = {arrays.starts.data(),
                           arrays.indices.data(),
                           arrays.values.data(),
                           rows,
                           columns,
                           static_cast<uint32_t>(arrays.values.size())};
  return with_owners(view, std::move(arrays));
}

Table view_sparse_table(const IsoSparse& source, float missing, Schema schema) {
  if (source.format < ISO_SPARSE_CSR || source.format > ISO_SPARSE_COO) {
    throw InvalidArgument("data has format ", source.format, ", which is no ISO_SPARSE_*");
  }
  if (source.rows < 0 || source.rows > kMaxRows || source.columns < 0 ||
      source.columns > kMaxModelFeatures) {
    throw InvalidArgument("data has shape (", source.rows, ", ", source.columns,
                          "), but it must have 0 to ", kMaxRows, " rows and 0 to ",
                          kMaxModelFeatures, " columns");
  }
  const FormatNames names = kFormatNames[source.format];
  const SparseTable arrays = {source.format, view_vector(source.values, "data.data", false),
                              view_vector(source.major, names.major, true),
                              view_vector(source.minor, names.minor, true), source.logical != 0};
  const int64_t size = arrays.values.rows;
  const auto require_size = [](const ArrayView& array, const char* name, int64_t wanted,
                               const char* what) {
    if (array.rows == wanted) return;
    throw InvalidArgument(name, " has ", array.rows, " elements, but it must have ", wanted,
                          ": one for each ", what);
  };
  require_size(arrays.minor, names.minor, size, "stored value");
  if (source.format == ISO_SPARSE_COO) {
    require_size(arrays.major, names.major, size, "stored value");
  } else if (source.format == ISO_SPARSE_CSR) {
    require_size(arrays.major, names.major, source.rows + 1, "row, and one more");
  } else {
    require_size(arrays.major, names.major, source.columns + 1, "column, and one more");
  }
  const Device device = arrays.major.device;
  if (size > 0 && (arrays.values.device != device || arrays.minor.device != device)) {
    throw InvalidArgument("data has its values and its indices on different devices");
  }
  check_schema(schema, source.columns);
  schema.reading.missing = missing;
  schema.reading.zeros = ZeroForm::kUnknown;
  return {.rows = source.rows,
          .columns = static_cast<int32_t>(source.columns),
          .device = device,
          .missing = missing,
          .schema = std::move(schema),
          .sparse = arrays};
}

Reading reading_of(const Table& table, int threads) {
  Reading reading = table.schema.reading;
  if (!table.sparse) return reading;
  const ArrayView& stored = table.sparse->values;
  if (stored.rows < table.rows * table.columns) reading.zeros = ZeroForm::kAbsent;
  if (stored.rows == 0) return reading;
  const auto backend = open_backend(table.device, threads);
  const Floats values =
      read_floats({.blocks = {stored}, .rows = stored.rows, .columns = 1, .device = table.device},
                  *backend, threads);
  const auto without = [&](float marker) {
    FloatView view = values.view;
    view.missing = marker;
    return view;
  };
  const auto holds_nan_or = [&](float value) {
    return (backend->column_flags(without(value))[0] & kHasMissing) != 0;
  };
  const auto count_without = [&](float value) {
    return static_cast<int64_t>(backend->fingerprint(without(value)).count);
  };
  // The flag is quick to find, and most tables store neither NaN nor zero.
  if (holds_nan_or(0)) {
    const int64_t numbers = count_without(math::nan());
    if (count_without(0) < numbers) reading.zeros = ZeroForm::kStored;
    reading.stores_missing = numbers < stored.rows;
  }
  reading.stores_missing |= reading.has_marker() && holds_nan_or(reading.missing);
  return reading;
}

Floats copy_rows(const Table& table, int threads) {
  if (!table.sparse) return copy_floats(table, threads);
  const auto backend = open_backend(table.device, threads);
  return in_best_form(*backend, read_sparse(table, *backend, false));
}

Floats read_rows(const Table& table, Backend& backend, int threads) {
  if (!table.sparse) return read_floats(table, backend, threads);
  const auto home = open_backend(table.device, threads);
  Floats floats = read_sparse(table, *home, true);
  if (table.device != backend.device()) floats = copy_sparse(backend, *home, floats.sparse);
  return in_best_form(backend, std::move(floats));
}

Floats copy_sparse(Memory& to, Memory& from, const SparseView& values) {
  from.wait();
  Memory& carrier = to.device().is_cpu() ? from : to;
  const auto copy = [&]<class T>(const T* data, size_t size) {
    Buffer<T> buffer(to, size);
    carrier.transfer(buffer.data(), data, buffer.bytes());
    return buffer;
  };
  return as_floats({copy(values.starts, values.rows + 1), copy(values.indices, values.entries),
                    copy(values.values, values.entries)},
                   values.rows, values.columns);
}

Floats with_inherited_missing(Backend& backend, const RowSource& rows, Schema& schema,
                              const InheritedMissing& inherited) {
  Alignment alignment;
  inherited.add_to(alignment, schema, rows.floats.columns);
  schema.reading = inherited.applied_to(schema.reading);
  Floats marked = aligned_rows(backend, rows, alignment);
  backend.wait();
  return marked;
}

Floats aligned_rows(Backend& backend, const RowSource& rows, const Alignment& alignment) {
  const auto count = static_cast<int32_t>(alignment.sources.size());
  if (!rows.is_sparse()) {
    Buffer<float> values = apply_alignment(backend, rows, alignment);
    const FloatView view = row_major(values.data(), rows.floats.rows, count);
    return {view, std::move(values)};
  }
  std::vector<ColumnSource> targets(count);
  for (int32_t feature = 0; feature < count; ++feature) {
    const ColumnSource source = alignment.sources[feature];
    if (source.column == ColumnSource::kAbsent) continue;
    targets[source.column] = source;
    targets[source.column].column = feature;
  }
  const Buffer<uint32_t> indices(backend, rows.entries());
  const Buffer<float> values(backend, rows.entries());
  backend.align_entries(rows, upload(backend, targets).data(),
                        upload(backend, alignment.codes).data(), indices.data(), values.data());
  const ArrayView floats = {values.data(), ISO_FLOAT32, backend.device(), rows.entries(), 1, 4};
  return as_floats(
      backend.canonicalize_entries({ISO_SPARSE_CSR, rows.starts(), indices.data(), floats,
                                    math::nan(), false, rows.floats.rows, count}),
      rows.floats.rows, count);
}

}  // namespace isoboost
