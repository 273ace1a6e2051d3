#include "backend/cpu/tree/histogram.h"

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

// One tile of features of one request's histogram.
struct TileSums {
  static constexpr uint32_t kStripes = 16;  // which threads flush to one at a time
  enum Stripe : uint8_t { kUnwritten, kBusy, kWritten };

  const HistogramRequest* request;
  int32_t first_feature;
  std::span<const FeatureBins> features;
  uint8_t places[BinPage::kMaxTileWidth];  // of the features that are needed
  int needed;
  bool one_task;
  std::atomic<Stripe> stripes[kStripes];

  GradSum* out() const { return request->out + features.front().first; }
  uint32_t size() const {
    return features.back().first + features.back().size() - features.front().first;
  }
};

// Some of a tile's rows: `size` of them, after the first `skip` of `run`.
struct RowTask {
  TileSums* tile;
  const RowRun* run;
  uint32_t skip;
  uint32_t size;
};

// Reads the row numbers of a thread's tasks, without those that sampling left out.
class RowCursor {
 public:
  RowCursor(std::span<const RowTask> tasks, TaskQueue& queue, int seat)
      : tasks_(tasks), queue_(queue), seat_(seat) {}

  TileSums* tile = nullptr;  // null when no task is left
  alignas(64) uint32_t rows[kChunkRows];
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
      size += drop_zeros(out, taken);
      task_.size -= taken;
      task_.skip += taken;
      if (task_.skip == run.size) ++task_.run, task_.skip = 0;
    }
  }

 private:
  uint32_t drop_zeros(uint32_t* listed, uint32_t count) const {
    const TreeGradients& gradients = tile->request->gradients;
    if (!gradients.sampled || !gradients.scale.narrow) return count;
    const NarrowGradient* narrow = gradients.narrow;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; ++i) {
      const uint32_t row = listed[kept] = listed[i];
      kept += narrow[row] != 0;
    }
    return kept;
  }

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
  alignas(64) Bin bins[kChunkRows][BinPage::kMaxTileWidth];
  alignas(64) Accumulator gradients[kChunkRows];
  uint32_t size;
};

template <int kFeatures, bool kAdjacent, class Bin, class Accumulator>
[[gnu::noinline]] void sweep(const Chunk<Bin, Accumulator>& chunk, const uint8_t* places,
                             Accumulator* accumulators, const FeatureBins* features,
                             const void* const* wanted) {
  Accumulator* columns[kFeatures];
  size_t steps[kFeatures];
  for (int k = 0; k < kFeatures; ++k) {
    columns[k] = accumulators + (features[places[k]].first - features[0].first);
    steps[k] = kAdjacent ? k : places[k] - places[0];
  }
  const Bin* bins = &chunk.bins[0][places[0]];
  const auto add = [&](Accumulator gradient) {
#pragma GCC unroll 8
    for (int k = 0; k < kFeatures; ++k) columns[k][bins[steps[k]]] += gradient;
    bins += BinPage::kMaxTileWidth;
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
               const TileSums& tile, Wanted& wanted) {
  int done = 0;
  const auto sweep_by = [&](int count, auto* kernel) {
    for (; done + count <= tile.needed; done += count) {
      kernel(chunk, tile.places + done, accumulators, tile.features.data(),
             wanted.take(chunk.size / 2));
    }
  };
  // The registers hold the accumulators of eight features, or the accumulators and places of four.
  if (tile.needed == std::ssize(tile.features)) sweep_by(8, sweep<8, true, Bin, Accumulator>);
  sweep_by(4, sweep<4, false, Bin, Accumulator>);
  sweep_by(2, sweep<2, false, Bin, Accumulator>);
  sweep_by(1, sweep<1, true, Bin, Accumulator>);
}

template <class Bin>
const Bin* tile_bins(const BinPage& page, const TileSums& tile) {
  return static_cast<const Bin*>(page.data) + page.index(0, tile.first_feature);
}

// Fills the chunk from the cursor's rows, then moves the cursor on and lists what it will want.
template <class Tier, class Bin>
VECTORISED void gather(const BinPage& page, RowCursor& cursor,
                       Chunk<Bin, typename Tier::Accumulator>& __restrict chunk,
                       Wanted& __restrict wanted) {
  const TreeGradients gradients = cursor.tile->request->gradients;
  const Bin* bins = tile_bins<Bin>(page, *cursor.tile);
  const uint32_t size = chunk.size = cursor.size;
  const auto copy = [&](int64_t step) {  // which the compiler knows
    const int64_t width = std::min<int64_t>(step, BinPage::kMaxTileWidth);
    for (uint32_t i = 0; i < size; ++i) {
      memcpy(chunk.bins[i], bins + cursor.rows[i] * step, sizeof(Bin) * width);
    }
  };
  const int32_t step = page.row_step(cursor.tile->first_feature);
  step == 64   ? copy(64)
  : step == 32 ? copy(32)
  : step == 16 ? copy(16)
  : step == 8  ? copy(8)
               : copy(4);
  std::remove_cvref_t<decltype(*Tier::source(gradients))> raw[kChunkRows];
  for (uint32_t i = 0; i < size; ++i) raw[i] = Tier::source(gradients)[cursor.rows[i]];
  for (uint32_t i = 0; i < size; ++i) chunk.gradients[i] = Tier::convert(raw[i], gradients.scale);

  cursor.advance();
  const uint32_t next = cursor.size;
  wanted.size = 2 * next;
  wanted.done = 0;
  if (next == 0) return;
  bins = tile_bins<Bin>(page, *cursor.tile);
  const auto* source = Tier::source(cursor.tile->request->gradients);
  const int step_bits = std::countr_zero<uint32_t>(page.row_step(cursor.tile->first_feature));
  const void** sources = wanted.addresses + next;
  for (size_t i = 0; i < next; ++i) {
    wanted.addresses[i] = bins + (size_t{cursor.rows[i]} << step_bits);
  }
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

// Moves the accumulators into the histogram. Threads start at different stripes, so they seldom
// queue.
template <class Tier>
void flush(const typename Tier::Accumulator* accumulators, TileSums& tile, int seat) {
  const uint32_t size = tile.size(), stripe_size = math::ceil_div(size, TileSums::kStripes);
  for (uint32_t i = 0; i < TileSums::kStripes; ++i) {
    const uint32_t stripe = (i + seat) % TileSums::kStripes, begin = stripe * stripe_size;
    if (begin >= size) continue;
    TileSums::Stripe state;
    while ((state = tile.stripes[stripe].exchange(TileSums::kBusy)) == TileSums::kBusy) {
      std::this_thread::yield();
    }
    const auto move = WIDEST(move_accumulators<Tier>);
    move(accumulators + begin, std::min(stripe_size, size - begin), state == TileSums::kWritten,
         tile.out() + begin);
    tile.stripes[stripe].store(TileSums::kWritten, std::memory_order_release);
  }
}

// Takes the cursor's rows for as long as they are of one tile and fit the tier's accumulators.
template <class Tier, class Bin>
void add_tile_rows(const BinPage& page, RowCursor& cursor, Wanted& wanted, void* memory, int seat) {
  using Accumulator = typename Tier::Accumulator;
  TileSums& tile = *cursor.tile;
  const bool in_place = sizeof(Accumulator) == sizeof(GradSum) && tile.one_task;
  auto* accumulators = static_cast<Accumulator*>(in_place ? tile.out() : memory);
  memset(accumulators, 0, tile.size() * sizeof(Accumulator));
  Chunk<Bin, Accumulator> chunk;
  for (int64_t room = Tier::kRowsPerFlush; cursor.tile == &tile && room >= cursor.size;) {
    WIDEST(gather<Tier, Bin>)(page, cursor, chunk, wanted);
    add_chunk(chunk, accumulators, tile, wanted);
    room -= chunk.size;
  }
  if (!in_place) flush<Tier>(accumulators, tile, seat);
}

// Appends tasks of nearly equal size, and of about `task_rows`. There is always one.
void cut_tasks(TileSums& tile, int64_t task_rows, std::vector<RowTask>& tasks) {
  const int64_t rows = tile.needed > 0 ? tile.request->rows : 0;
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
void build_histograms(const TrainingBins& bins, std::span<const HistogramRequest> requests,
                      Scratch& scratch, int threads) {
  const BinPage& page = bins.page;
  if (page.is_sparse()) return build_sparse_histograms(bins, requests, scratch, threads);
  constexpr int64_t kLeastTaskRows = 1024, kTasksPerThread = 16;
  int64_t work = 0;
  for (const HistogramRequest& request : requests) work += request.rows * page.tiles();
  const int64_t task_rows =
      threads == 1 ? INT64_MAX : std::max(kLeastTaskRows, work / (threads * kTasksPerThread));

  std::vector<TileSums> tiles(requests.size() * page.tiles());
  std::vector<RowTask> tasks;
  size_t most_accumulators = 0;
  for (size_t i = 0; i < tiles.size(); ++i) {
    TileSums& tile = tiles[i];
    tile.request = &requests[i / page.tiles()];
    tile.first_feature = static_cast<int32_t>(i % page.tiles()) * page.tile_width;
    tile.features = bins.host_features.subspan(
        tile.first_feature, std::min(page.tile_width, page.features - tile.first_feature));
    for (int place = 0; place < std::ssize(tile.features); ++place) {
      const uint32_t* set = tile.request->features;
      if (!set || math::bit_at(set, tile.first_feature + place)) tile.places[tile.needed++] = place;
    }
    most_accumulators = std::max<size_t>(most_accumulators, tile.size());
    cut_tasks(tile, task_rows, tasks);
  }
  if (tasks.empty()) return;

  const Scratch::Frame frame(scratch);
  const int seats = static_cast<int>(std::min<size_t>(threads, tasks.size()));
  std::vector<GradSum*> accumulators(seats);
  for (GradSum*& own : accumulators) own = scratch.take<GradSum>(most_accumulators);
  TaskQueue queue(seats, std::ssize(tasks));
  parallel_for(seats, seats, [&](int64_t task, int thread) {
    const auto seat = static_cast<int>(task);
    RowCursor cursor(tasks, queue, seat);
    Wanted wanted;
    visit_bin_type(page.layout, [&]<class Bin>(Bin /*bin*/) {
      for (cursor.advance(); cursor.tile;) {
        const auto add = cursor.tile->request->gradients.scale.narrow
                             ? add_tile_rows<NarrowTier, Bin>
                             : add_tile_rows<WideTier, Bin>;
        add(page, cursor, wanted, accumulators[thread], seat);
      }
    });
  });
}

}  // namespace isoboost::cpu
