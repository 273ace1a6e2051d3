#include "binning/table_bins.h"

#include <algorithm>

#include "base/interrupt.h"
#include "data/table_parts.h"

namespace isoboost {
namespace {

// As make_cuts, from the counts of a block's bytes.
Cuts cuts_of_bytes(Backend& backend, const ArrayView& block, float missing, const Schema& schema,
                   int32_t max_bin, const CutsReference& reference, int32_t first_column) {
  backend.follow_stream(block.stream);
  const std::vector<uint32_t> counts = backend.count_bytes(block);
  const auto for_each_value = [&](int64_t column, auto visit) {
    const int least = block.type == ISO_INT8 ? INT8_MIN : 0;
    for (int value = least; value < least + kByteValues; ++value) {
      const uint32_t count = counts[column * kByteValues + static_cast<uint8_t>(value)];
      if (count > 0) visit(nan_if_missing(static_cast<float>(value), missing), count);
    }
  };
  std::vector<uint32_t> flags(block.columns);
  for (int64_t column = 0; column < block.columns; ++column) {
    for_each_value(column,
                   [&](float value, uint32_t /*count*/) { flags[column] |= flags_of(value); });
    if (flags[column] & kHasMissing) flags[column] |= kHasCountedMissing;
  }
  const auto summarise = [&](std::span<const ColumnRequest> requests) {
    std::vector<ColumnSummary> summaries;
    for (const ColumnRequest& request : requests) {
      std::vector<uint32_t> keys;
      std::vector<int64_t> through;
      for_each_value(request.column, [&](float value, uint32_t count) {
        if (request.key(value) == kMissingKey) return;
        keys.push_back(request.key(value));
        through.push_back(count + (through.empty() ? 0 : through.back()));
      });
      summaries.push_back(summarise_sorted(
          std::ssize(keys), [&](int64_t i) { return keys[i]; },
          [&](int64_t i) { return through[i]; }, request));
    }
    return summaries;
  };
  return make_cuts(*open_cpu(1), summarise, flags, schema, max_bin, reference, first_column);
}

}  // namespace

// A large table's floats take no more than a byte for each of its values, as its bins soon will.
int64_t floats_at_once(const Table& table, const Backend& backend) {
  constexpr int64_t kLeast = 8 << 20, kMost = 96 << 20;
  const int64_t values = table.rows * table.columns;
  if (table.sparse || needs_no_conversion(table, backend)) return values;
  return std::clamp(values / 4, kLeast, kMost);
}

std::shared_ptr<Bins> bin_in_parts(const Table& table, Backend& backend, const Schema& schema,
                                   const float* weights, int32_t max_bin,
                                   const CutsReference& reference, int64_t room, int threads) {
  const auto is_byte = [](const ArrayView& block) { return element_bytes(block.type) == 1; };
  Cuts cuts = {.max_bin = max_bin, .start_at_least_values = true};
  if (!weights && table.rows >= 4 * kByteValues && std::ranges::all_of(table.blocks, is_byte)) {
    const auto home = open_backend(table.device, threads);
    for (const ArrayView& block : table.blocks) {
      if (block.columns == 0) continue;
      const auto first = static_cast<int32_t>(cuts.features.size());
      cuts.append(
          cuts_of_bytes(*home, block, table.missing_in(first), schema, max_bin, reference, first));
    }
  } else {
    const auto width = static_cast<int32_t>(math::even_step(table.columns, room / table.rows));
    const Buffer<float> floats(backend, table.rows * width);
    for (int32_t first = 0; first < table.columns; first += width) {
      check_interrupt();
      const TablePart part = {0, table.rows, first, std::min(width, table.columns - first)};
      const RowSource values = {read_part(table, part, backend, threads, floats.data())};
      cuts.append(make_cuts(backend, values, schema, weights, max_bin, reference, first));
    }
  }

  backend.trim();
  auto bins = std::make_shared<Bins>(backend, table.rows, std::move(cuts));
  const int64_t height = math::even_step(table.rows, room / 4 / table.columns);
  const Buffer<float> floats(backend, height * table.columns);
  for (int64_t first = 0; first < table.rows; first += height) {
    check_interrupt();
    const TablePart part = {first, std::min(height, table.rows - first), 0, table.columns};
    bins->fill(backend, first, read_part(table, part, backend, threads, floats.data()));
  }
  return bins;
}

}  // namespace isoboost
