#include "backend/cpu/tree/histogram.h"

#include <array>
#include <atomic>
#include <bit>
#include <thread>

#include "backend/cpu/tree/sparse.h"
#include "backend/cpu/tree/tiers.h"
#include "base/parallel.h"
#include "base/task_queue.h"

namespace isoboost::cpu {
namespace {

// Rows are gathered a chunk at a time, then swept once for each few features, so that the
// accumulators being added to fit in the first-level cache. The sweeps prefetch the next chunk as
// they go.
constexpr int kChunkRows = 1024;
// A tile of so few features is summed without being gathered, which would take longer than its
// sweep.
constexpr int kMostUngathered = 4;
constexpr int kRowsAhead = 24;  // which it prefetches

// One tile of one request's histogram.
struct TileSums {
  static constexpr int32_t kParts = 16;  // which threads flush to one at a time
  enum Part : uint8_t { kUnwritten, kBusy, kWritten };

  const HistogramRequest* request;
  const Tile* shape;
  uint8_t places[kTileWidth];  // of the features that are needed
  int needed;
  bool one_task;
  std::atomic<Part> parts[kParts];
};

// Some of a tile's rows: `size` of them, after the first `skip` of `run`.
struct RowTask {
  TileSums* tile;
  const RowRun* run;
  uint32_t skip;
  uint32_t size;
};

// Reads the row numbers of a thread's tasks.
class RowCursor {
 public:
  RowCursor(std::span<const RowTask> tasks, TaskQueue& queue, int seat)
      : tasks_(tasks), queue_(queue), seat_(seat) {}

  TileSums* tile = nullptr;  // null when no task is left
  alignas(64) uint32_t rows[kChunkRows + kRowsAhead] = {};
  uint32_t size = 0;

  HOST_DEVICE void advance() {
    size = 0;
    if (task_.size == 0) {
      const auto next = queue_.next(seat_);
      task_ = next ? tasks_[*next] : RowTask{};
      tile = task_.tile;
    }
    while (size < kChunkRows && task_.size > 0) {
      const RowRun run = *task_.run;
      const uint32_t taken = std::min({run.size - task_.skip, kChunkRows - size, task_.size});
      const uint16_t* offsets = run.offsets + task_.skip;
      uint32_t* out = rows + size;
      for (uint32_t i = 0; i < taken; ++i)
        out[i] = static_cast<uint32_t>(run.first_row) + offsets[i];
      size += taken;
      task_.size -= taken;
      task_.skip += taken;
      if (task_.skip == run.size) ++task_.run, task_.skip = 0;
    }
  }

 private:
  std::span<const RowTask> tasks_;
  TaskQueue& queue_;
  int seat_;
  RowTask task_ = {};
};

// What the next chunk will read. Each sweep prefetches one address for every two rows.
struct Wanted {
  const void* addresses[2 * kChunkRows + kChunkRows / 2] = {};
  uint32_t size = 0;
  uint32_t done = 0;

  // Beyond `size` they are stale, which does no harm.
  const void* const* take(uint32_t count) {
    return addresses + std::exchange(done, std::min(done + count, size));
  }
};

template <class Bin, class Accumulator>
struct Chunk {
  alignas(64) Bin copied[kChunkRows][kTileWidth];
  alignas(64) Accumulator gradients[kChunkRows];
  const Bin* bins;  // those copied, or the page's own if they lie alike
  uint32_t size;
};

template <int kFeatures, bool kAdjacent, class Bin, class Accumulator>
[[gnu::noinline]] void sweep(const Chunk<Bin, Accumulator>& chunk, const uint8_t* places,
                             Accumulator* accumulators, const uint32_t* starts,
                             const void* const* wanted) {
  Accumulator* columns[kFeatures];
  size_t steps[kFeatures];
  for (int k = 0; k < kFeatures; ++k) {
    columns[k] = accumulators + starts[places[k]];
    steps[k] = kAdjacent ? k : places[k] - places[0];
  }
  const Bin* bins = chunk.bins + places[0];
  const auto add = [&](Accumulator gradient) {
    if constexpr (kAdjacent && kFeatures > 1 && sizeof(Bin) == 1) {
      // Loads and stores limit this loop, so one load takes two bins.
#pragma GCC unroll 4
      for (int k = 0; k < kFeatures; k += 2) {
        const uint32_t both = bins[k] | bins[k + 1] << 8;
        columns[k][both & 0xff] += gradient;
        columns[k + 1][both >> 8] += gradient;
      }
    } else {
#pragma GCC unroll 8
      for (int k = 0; k < kFeatures; ++k) columns[k][bins[steps[k]]] += gradient;
    }
    bins += kTileWidth;
  };
  const Accumulator* at = chunk.gradients;
  for (const Accumulator* end = at + (chunk.size & ~1U); at != end; at += 2) {
    __builtin_prefetch(*wanted++, 0, 2);
    add(at[0]);
    add(at[1]);
  }
  if (chunk.size % 2) add(*at);
}

template <class Bin, class Accumulator>
void add_chunk(const Chunk<Bin, Accumulator>& chunk, Accumulator* accumulators,
               const uint32_t* starts, const TileSums& tile, Wanted& wanted) {
  int done = 0;
  const auto sweep_by = [&](int count, auto* kernel) {
    for (; done + count <= tile.needed; done += count) {
      kernel(chunk, tile.places + done, accumulators, starts, wanted.take(chunk.size / 2));
    }
  };
  // The registers hold the accumulators of eight features, or the accumulators and places of four.
  if (tile.needed == tile.shape->count) {
    sweep_by(8, sweep<8, true, Bin, Accumulator>);
    sweep_by(4, sweep<4, true, Bin, Accumulator>);
  }
  sweep_by(4, sweep<4, false, Bin, Accumulator>);
  sweep_by(2, sweep<2, false, Bin, Accumulator>);
  sweep_by(1, sweep<1, true, Bin, Accumulator>);
}

// Adds the cursor's rows to all the features of a tile of kFeatures. Four-bit bins can be read as
// bytes, since the other halves are padding.
template <class Tier, class Bin, int kFeatures>
[[gnu::noinline]] void add_ungathered(const RowCursor& cursor,
                                      typename Tier::Accumulator* accumulators,
                                      const uint32_t* starts) {
  const TreeScale scale = cursor.tile->request->gradients.scale;
  const auto* source = Tier::source(cursor.tile->request->gradients);
  const auto* bins =
      reinterpret_cast<const Bin(*)[kMostUngathered]>(cursor.tile->shape->first.data);
  typename Tier::Accumulator* columns[kFeatures];
  for (int k = 0; k < kFeatures; ++k) columns[k] = accumulators + starts[k];
  for (const uint32_t& row : std::span(cursor.rows, cursor.size)) {
    const uint32_t ahead = (&row)[kRowsAhead];
    __builtin_prefetch(bins + ahead);
    __builtin_prefetch(source + ahead);
    const auto gradient = Tier::convert(source[row], scale);
    const Bin* own = bins[row];
#pragma GCC unroll 4
    for (int k = 0; k < kFeatures; ++k) columns[k][own[k]] += gradient;
  }
}

// Fills the chunk from the cursor's rows, then moves the cursor on and lists what it will want.
template <class Tier, class Bin>
VECTORISED void gather(RowCursor& cursor, Chunk<Bin, typename Tier::Accumulator>& __restrict chunk,
                       Wanted& __restrict wanted) {
  const TreeGradients gradients = cursor.tile->request->gradients;
  const Tile& tile = *cursor.tile->shape;
  const int needed = cursor.tile->needed;
  const uint32_t size = chunk.size = cursor.size;
  const auto convert = [&](const auto* from) {
    for (size_t i = 0; i < size; ++i) chunk.gradients[i] = Tier::convert(from[i], gradients.scale);
  };
  const bool consecutive = size > 0 && cursor.rows[size - 1] - cursor.rows[0] == size - 1;
  if (consecutive && tile.first.bits != 4 && tile.first.step == sizeof(chunk.copied[0])) {
    chunk.bins = reinterpret_cast<const Bin*>(tile.first.address(cursor.rows[0]));
  } else {
    tile.copy_rows(cursor.rows, size, chunk.copied);
    chunk.bins = reinterpret_cast<const Bin*>(chunk.copied);
  }
  if (consecutive) {
    convert(Tier::source(gradients) + cursor.rows[0]);
  } else {
    std::remove_cvref_t<decltype(*Tier::source(gradients))> raw[kChunkRows];
    for (uint32_t i = 0; i < size; ++i) raw[i] = Tier::source(gradients)[cursor.rows[i]];
    convert(raw);
  }

  cursor.advance();
  const uint32_t next = cursor.size;
  wanted.size = 2 * next;
  wanted.done = 0;
  if (next == 0) return;
  const uint8_t* bins = cursor.tile->shape->first.data;
  const auto* source = Tier::source(cursor.tile->request->gradients);
  const int step_bits = std::countr_zero(cursor.tile->shape->first.step);
  const auto bins_of = [&](size_t i) { return bins + (size_t{cursor.rows[i]} << step_bits); };
  // The bins are the likelier to miss. They go first, unless there are sweeps enough for
  // everything, when their misses are better spread out.
  if (needed > 3 * 8) {
    for (size_t i = 0; i < next; ++i) {
      wanted.addresses[2 * i] = bins_of(i);
      wanted.addresses[2 * i + 1] = source + cursor.rows[i];
    }
    return;
  }
  const void** sources = wanted.addresses + next;
  for (size_t i = 0; i < next; ++i) wanted.addresses[i] = bins_of(i);
  for (size_t i = 0; i < next; ++i) sources[i] = source + cursor.rows[i];
}

template <class Tier>
VECTORISED void move_accumulators(const typename Tier::Accumulator* __restrict accumulators,
                                  uint32_t size, bool add, GradSum* __restrict out) {
  if (add) {
    for (uint32_t i = 0; i < size; ++i) out[i] += Tier::widen(accumulators[i]);
  } else {
    for (uint32_t i = 0; i < size; ++i) out[i] = Tier::widen(accumulators[i]);
  }
}

// Moves the accumulators into the histogram. Threads start at different parts, so they seldom
// queue.
template <class Tier>
void flush(const typename Tier::Accumulator* accumulators, TileSums& tile, int seat) {
  const Tile& shape = *tile.shape;
  const auto move = WIDEST(move_accumulators<Tier>);
  for (int32_t i = 0; i < TileSums::kParts; ++i) {
    const int32_t part = (i + seat) % TileSums::kParts;
    if (part >= tile.needed) continue;
    TileSums::Part state;
    while ((state = tile.parts[part].exchange(TileSums::kBusy)) == TileSums::kBusy) {
      std::this_thread::yield();
    }
    for (int32_t k = part; k < tile.needed; k += TileSums::kParts) {
      const int place = tile.places[k];
      move(accumulators + shape.starts[place], shape.bins(place), state == TileSums::kWritten,
           tile.request->out + shape.firsts[place]);
    }
    tile.parts[part].store(TileSums::kWritten, std::memory_order_release);
  }
}

// Takes the cursor's rows for as long as they are of one tile and fit the tier's accumulators.
template <class Tier, class Bin>
void add_tile_rows(RowCursor& cursor, Wanted& wanted, void* memory, int seat) {
  using Accumulator = typename Tier::Accumulator;
  TileSums& tile = *cursor.tile;
  const Tile& shape = *tile.shape;
  const bool in_place = sizeof(Accumulator) == sizeof(GradSum) && tile.one_task;
  auto* accumulators = static_cast<Accumulator*>(in_place ? tile.request->out : memory);
  const uint32_t* starts = in_place ? shape.firsts : shape.starts;
  for (const int place : std::span(tile.places, tile.needed)) {
    memset(accumulators + starts[place], 0, shape.bins(place) * sizeof(Accumulator));
  }
  constexpr std::array kUngathered = {add_ungathered<Tier, Bin, 1>, add_ungathered<Tier, Bin, 2>,
                                      add_ungathered<Tier, Bin, 3>, add_ungathered<Tier, Bin, 4>};
  Chunk<Bin, Accumulator> chunk;
  for (int64_t room = Tier::kRowsPerFlush; cursor.tile == &tile && room >= cursor.size;) {
    room -= cursor.size;
    if (shape.count <= kMostUngathered) {
      kUngathered[shape.count - 1](cursor, accumulators, starts);
      cursor.advance();
    } else {
      WIDEST(gather<Tier, Bin>)(cursor, chunk, wanted);
      add_chunk(chunk, accumulators, starts, tile, wanted);
    }
  }
  if (!in_place) flush<Tier>(accumulators, tile, seat);
}

// Appends tasks of nearly equal size, and of about `task_rows`. There is always one.
void cut_tasks(TileSums& tile, int64_t task_rows, std::vector<RowTask>& tasks) {
  const int64_t rows = tile.request->rows;
  const int64_t count = std::max<int64_t>(1, rows / task_rows);
  tile.one_task = count == 1;
  const RowRun* run = tile.request->runs.data();
  for (int64_t i = 0, run_start = 0; i < count; ++i) {
    const int64_t begin = rows * i / count, end = rows * (i + 1) / count;
    for (; begin > 0 && run_start + run->size <= begin; ++run) run_start += run->size;
    tasks.push_back(
        {&tile, run, static_cast<uint32_t>(begin - run_start), static_cast<uint32_t>(end - begin)});
  }
}

}  // namespace

// A thread's tasks are mostly of one tile, and it flushes its accumulators only when it leaves that
// tile.
void build_histograms(const TrainingBins& bins, std::span<const Tile> shapes,
                      std::span<const HistogramRequest> requests, Scratch& scratch, int threads) {
  if (bins.page.is_sparse()) return build_sparse_histograms(bins, requests, scratch, threads);
  constexpr int64_t kLeastTaskRows = 1024, kTasksPerThread = 16;
  int64_t work = 0;
  for (const HistogramRequest& request : requests) work += request.rows * std::ssize(shapes);
  const int64_t task_rows =
      threads == 1 ? INT64_MAX : std::max(kLeastTaskRows, work / (threads * kTasksPerThread));

  std::vector<TileSums> tiles(requests.size() * shapes.size());
  std::vector<RowTask> tasks;
  size_t most_accumulators = 0;
  for (size_t i = 0; i < tiles.size(); ++i) {
    TileSums& tile = tiles[i];
    tile.request = &requests[i / shapes.size()];
    const Tile& shape = *(tile.shape = &shapes[i % shapes.size()]);
    tile.needed = shape.list_places(tile.request->features, tile.places);
    if (tile.needed == 0) continue;
    if (shape.count <= kMostUngathered) tile.needed = shape.list_places(nullptr, tile.places);
    most_accumulators = std::max<size_t>(most_accumulators, shape.starts[shape.count]);
    cut_tasks(tile, task_rows, tasks);
  }
  if (tasks.empty()) return;
  // A sweep prefetches for the next task, so those that are gathered follow each other.
  std::stable_partition(tasks.begin(), tasks.end(), [](const RowTask& task) {
    return task.tile->shape->count > kMostUngathered;
  });

  const Scratch::Frame frame(scratch);
  const int seats = static_cast<int>(std::min<size_t>(threads, tasks.size()));
  std::vector<GradSum*> accumulators(seats);
  for (GradSum*& own : accumulators) own = scratch.take<GradSum>(most_accumulators);
  TaskQueue queue(seats, std::ssize(tasks));
  parallel_for(seats, seats, [&](int64_t task, int thread) {
    const auto seat = static_cast<int>(task);
    RowCursor cursor(tasks, queue, seat);
    Wanted wanted;
    for (cursor.advance(); cursor.tile;) {
      const bool wide_bins = cursor.tile->shape->first.bits == 16;
      const auto add =
          cursor.tile->request->gradients.scale.narrow
              ? (wide_bins ? add_tile_rows<NarrowTier, uint16_t>
                           : add_tile_rows<NarrowTier, uint8_t>)
              : (wide_bins ? add_tile_rows<WideTier, uint16_t> : add_tile_rows<WideTier, uint8_t>);
      add(cursor, wanted, accumulators[thread], seat);
    }
  });
}

}  // namespace isoboost::cpu
