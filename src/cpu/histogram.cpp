#include "cpu/histogram.h"

#include <array>
#include <mutex>

#include "cpu/parallel.h"
#include "cpu/sparse.h"
#include "cpu/tiers.h"

namespace isoboost::cpu {
namespace {

// Rows are gathered a chunk at a time, then swept once for each few features, so that the cells
// being added to fit in the first-level cache. The sweeps prefetch the next chunk as they go.
constexpr int kChunkRows = 256;
constexpr int kSweepFeatures = 8;
static_assert(kNarrowSumRows % kChunkRows == 0);

// Some runs of one request, for one tile of features.
struct Task {
  const HistogramRequest* request;
  std::span<const RowRun> runs;
  int32_t first_feature;
  std::mutex* shared;  // null if no other task adds to the same bins
};

// Reads the row numbers of some runs, a chunk at a time, without those that sampling left out.
class RowCursor {
 public:
  RowCursor(std::span<const RowRun> runs, const TreeGradients& gradients)
      : runs_(runs),
        filter_(gradients.sampled && gradients.scale.narrow ? gradients.narrow : nullptr) {}

  int read(uint32_t (&rows)[kChunkRows]) {
    uint32_t size = 0;
    while (size < kChunkRows && !runs_.empty()) {
      const RowRun run = runs_.front();
      const uint32_t taken = std::min(run.size - done_, kChunkRows - size);
      const uint16_t* offsets = run.offsets + done_;
      uint32_t* out = rows + size;
      for (uint32_t i = 0; i < taken; ++i)
        out[i] = static_cast<uint32_t>(run.first_row) + offsets[i];
      size += filter_ ? drop_zeros(out, taken) : taken;
      done_ += taken;
      if (done_ < run.size) continue;
      runs_ = runs_.subspan(1);
      done_ = 0;
    }
    return static_cast<int>(size);
  }

 private:
  uint32_t drop_zeros(uint32_t* rows, uint32_t size) const {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < size; ++i) {
      const uint32_t row = rows[kept] = rows[i];
      kept += filter_[row] != 0;
    }
    return kept;
  }

  std::span<const RowRun> runs_;
  const NarrowGradient* filter_;
  uint32_t done_ = 0;  // of the first run
};

template <class Bin, class Cell>
struct Chunk {
  alignas(64) Bin bins[kChunkRows][BinPage::kMaxTileWidth];
  alignas(64) Cell gradients[kChunkRows];
  // What the next chunk will read. Each sweep prefetches one for every two rows.
  const void* wanted[2 * kChunkRows];
};

template <int kFeatures, class Bin, class Cell>
[[gnu::noinline]] void sweep(const Chunk<Bin, Cell>& chunk, int size, int place, Cell* cells,
                             const FeatureBins* features) {
  Cell* columns[kFeatures];
  for (int k = 0; k < kFeatures; ++k) {
    columns[k] = cells + (features[place + k].first - features[0].first);
  }
  const void* const* wanted = chunk.wanted + place / kSweepFeatures * (kChunkRows / 2);
  const Bin* bins = &chunk.bins[0][place];
  const auto add = [&](Cell gradient) {
#pragma GCC unroll 8
    for (int k = 0; k < kFeatures; ++k) columns[k][bins[k]] += gradient;
    bins += BinPage::kMaxTileWidth;
  };
  const Cell* at = chunk.gradients;
  for (const Cell* end = at + (size & ~1); at != end; at += 2) {
    __builtin_prefetch(*wanted++, 0, 2);
    add(at[0]);
    add(at[1]);
  }
  if (size % 2) add(*at);
}

template <class Bin, class Cell>
void add_chunk(const Chunk<Bin, Cell>& chunk, int size, Cell* cells,
               std::span<const FeatureBins> features) {
  const auto count = static_cast<int>(features.size());
  int place = 0;
  for (; place + kSweepFeatures <= count; place += kSweepFeatures) {
    sweep<kSweepFeatures>(chunk, size, place, cells, features.data());
  }
  for (; place + 4 <= count; place += 4) sweep<4>(chunk, size, place, cells, features.data());
  for (; place + 2 <= count; place += 2) sweep<2>(chunk, size, place, cells, features.data());
  if (place < count) sweep<1>(chunk, size, place, cells, features.data());
}

// Fills the chunk from `rows`, and then reads the next chunk's rows over them and returns how many.
template <class Tier, int kWidth, class Bin>
int gather(const Bin* tile, const TreeGradients& gradients, uint32_t (&rows)[kChunkRows], int size,
           RowCursor& cursor, Chunk<Bin, typename Tier::Cell>& chunk) {
  const TreeGradients own = gradients;  // which the stores below cannot alias
  for (int i = 0; i < size; ++i) {
    const int64_t row = rows[i];
    memcpy(chunk.bins[i], tile + row * kWidth, sizeof(Bin) * kWidth);
    chunk.gradients[i] = Tier::load(own, row);
  }
  const int next_size = cursor.read(rows);
  for (int i = 0; i < next_size; ++i) {
    chunk.wanted[i] = tile + int64_t{rows[i]} * kWidth;
    chunk.wanted[kChunkRows + i] = Tier::source(own) + rows[i];
  }
  return next_size;
}

// Moves the cells into the histogram.
template <class Tier>
VECTORISED void flush(typename Tier::Cell* __restrict cells, uint32_t size, bool add,
                      Sums* __restrict out) {
  if (add) {
    for (uint32_t i = 0; i < size; ++i) out[i] += Tier::widen(cells[i]);
  } else {
    for (uint32_t i = 0; i < size; ++i) out[i] = Tier::widen(cells[i]);
  }
}

std::span<const FeatureBins> tile_features(const TrainingBins& bins, int32_t first) {
  return bins.host_features.subspan(first,
                                    std::min(bins.page.tile_width, bins.page.features - first));
}

uint32_t bin_count(std::span<const FeatureBins> features) {
  return features.back().first + features.back().size() - features.front().first;
}

template <class Tier, class Bin>
void run_task(const TrainingBins& bins, const Task& task, void* memory) {
  using Cell = typename Tier::Cell;
  const auto features = tile_features(bins, task.first_feature);
  const uint32_t cell_count = bin_count(features);
  const Bin* tile =
      static_cast<const Bin*>(bins.page.data) + bins.page.index(0, task.first_feature);
  const TreeGradients gradients = task.request->gradients;
  const auto gather_chunk = bins.page.tile_width == 32   ? gather<Tier, 32, Bin>
                            : bins.page.tile_width == 16 ? gather<Tier, 16, Bin>
                            : bins.page.tile_width == 8  ? gather<Tier, 8, Bin>
                                                         : gather<Tier, 4, Bin>;
  auto* cells = static_cast<Cell*>(memory);
  Chunk<Bin, Cell> chunk;
  int64_t unflushed = 0;
  bool add = task.shared;
  const auto flush_cells = [&] {
    const auto lock = task.shared ? std::unique_lock(*task.shared) : std::unique_lock<std::mutex>();
    flush<Tier>(cells, cell_count, std::exchange(add, true), task.request->out + features[0].first);
  };

  std::fill_n(cells, cell_count, Cell{});
  std::ranges::fill(chunk.wanted, cells);
  RowCursor cursor(task.runs, gradients);
  uint32_t rows[kChunkRows];
  for (int size = cursor.read(rows); size > 0;) {
    if (unflushed == Tier::kRowsPerFlush) {
      flush_cells();
      std::fill_n(cells, cell_count, Cell{});
      unflushed = 0;
    }
    const int next_size = gather_chunk(tile, gradients, rows, size, cursor, chunk);
    add_chunk(chunk, size, cells, features);
    unflushed += std::exchange(size, next_size);
  }
  flush_cells();
}

}  // namespace

std::vector<std::span<const RowRun>> cut_runs(std::span<const RowRun> runs, int64_t rows) {
  std::vector<std::span<const RowRun>> parts;
  size_t first = 0;
  int64_t held = 0;
  for (size_t i = 0; i + 1 < runs.size(); ++i) {
    held += runs[i].size;
    if (held < rows) continue;
    parts.push_back(runs.subspan(first, i + 1 - first));
    first = i + 1;
    held = 0;
  }
  parts.push_back(runs.subspan(first));
  return parts;
}

void build_histograms(const TrainingBins& bins, std::span<const HistogramRequest> requests,
                      Scratch& scratch, int threads) {
  if (bins.page.is_sparse()) return build_sparse_histograms(bins, requests, scratch, threads);
  constexpr int64_t kLeastTaskRows = 4096, kTasksPerThread = 8;
  int64_t work = 0;
  for (const HistogramRequest& request : requests) work += request.rows * bins.page.tiles();
  const int64_t task_rows =
      threads == 1 ? INT64_MAX : std::max(kLeastTaskRows, work / (threads * kTasksPerThread));

  std::array<std::mutex, 64> locks;
  std::vector<Task> tasks;
  size_t most_cells = 0;
  for (const HistogramRequest& request : requests) {
    const auto parts = cut_runs(request.runs, task_rows);
    if (parts.size() > 1) std::fill_n(request.out, bins.total_bins, Sums{0, 0});
    for (int32_t first = 0; first < bins.page.features; first += bins.page.tile_width) {
      most_cells = std::max<size_t>(most_cells, bin_count(tile_features(bins, first)));
      std::mutex* lock = parts.size() > 1 ? &locks[tasks.size() % locks.size()] : nullptr;
      for (const auto runs : parts) tasks.push_back({&request, runs, first, lock});
    }
  }
  // The longest first, so that the threads end together.
  std::ranges::stable_sort(tasks, std::greater(),
                           [](const Task& task) { return task.request->rows; });

  const Scratch::Frame frame(scratch);
  std::vector<Sums*> cells(threads);
  for (Sums*& own : cells) own = scratch.take<Sums>(most_cells);
  parallel_for(threads, std::ssize(tasks), [&](int64_t i, int thread) {
    visit_bin_type(bins.page.layout, [&]<class Bin>(Bin /*bin*/) {
      if (tasks[i].request->gradients.scale.narrow) {
        run_task<NarrowTier, Bin>(bins, tasks[i], cells[thread]);
      } else {
        run_task<WideTier, Bin>(bins, tasks[i], cells[thread]);
      }
    });
  });
}

}  // namespace isoboost::cpu
