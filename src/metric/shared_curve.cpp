#include "metric/shared_curve.h"

#include <algorithm>
#include <numeric>

#include "collective/totals.h"

namespace isoboost {
namespace {

// A range then misses its even share by at most 1 / 1024 of all rows.
constexpr uint32_t kSamples = 1024;

// The last key of a run of ranked rows.
struct Sample {
  uint32_t key;
  uint32_t rows;
};

template <class T>
Buffer<T> gathered(Backend& backend, const T* values, const uint32_t* rows, int64_t count) {
  Buffer<T> chosen(backend, count);
  backend.gather_rows(
      {.from = values, .layers = 1, .width = 1, .rows = rows, .count = count, .to = chosen.data()});
  return chosen;
}

// This shard's rising keys. They stay on the back end, but for a sample.
class SampledKeys {
 public:
  SampledKeys(Backend& backend, const uint32_t* keys, uint32_t size)
      : backend_(backend), keys_(keys), size_(size), stride_(size / kSamples + 1) {
    std::vector<uint32_t> lasts;
    for (uint32_t run = 0; run * stride_ < size; ++run) lasts.push_back(range(run).end - 1);
    const Buffer<uint32_t> places = upload(backend, lasts);
    for (const uint32_t key : download(gathered(backend, keys, places.data(), std::ssize(lasts)))) {
      samples_.push_back({key, range(samples_.size()).size()});
    }
  }

  const std::vector<Sample>& samples() const { return samples_; }

  uint32_t count_below(uint64_t key) const {
    const auto reaching = std::ranges::lower_bound(samples_, key, std::less(), &Sample::key);
    if (reaching == samples_.end()) return size_;
    const Range run = range(reaching - samples_.begin());
    const std::vector<uint32_t> keys = download(backend_, keys_ + run.begin, run.size());
    return run.begin + (std::lower_bound(keys.begin(), keys.end(), key) - keys.begin());
  }

 private:
  Range range(uint32_t run) const { return {run * stride_, std::min(size_, (run + 1) * stride_)}; }

  Backend& backend_;
  const uint32_t* keys_;
  uint32_t size_;
  uint32_t stride_;
  std::vector<Sample> samples_;
};

// Where each part starts among this shard's ranked rows, then their number.
std::vector<uint32_t> cut_into_parts(const RankedLabels& labels, const SampledKeys& keys) {
  const int shards = labels.shards().shards();
  std::vector<Sample> samples = all_gather_joined(labels.shards(), keys.samples());
  std::ranges::sort(samples, {}, &Sample::key);
  std::vector<uint32_t> starts = {0};
  auto cut = samples.begin();
  int64_t passed = cut->rows;
  for (int range = 1; range < shards; ++range) {
    while (passed * shards < labels.all_rows() * range) passed += (++cut)->rows;
    // A tie that spans several cuts belongs to the first.
    starts.push_back(std::max(starts.back(), keys.count_below(cut->key)));
    starts.push_back(keys.count_below(uint64_t{cut->key} + 1));
  }
  starts.push_back(labels.rows());
  return starts;
}

// `order` holds the row at each position.
std::vector<int64_t> part_weights(Backend& backend, const GainRule& rule, const uint32_t* order,
                                  const std::vector<uint32_t>& starts, Scratch& scratch) {
  const Scratch::Frame frame(scratch);
  auto* totals = scratch.take<uint64_t>(size_t{starts.back()} + 1);
  backend.scan_gains({rule, order}, starts.back(), totals, scratch);
  const Buffer<uint32_t> places = upload(backend, starts);
  const Buffer<int64_t> before(backend, starts.size());
  backend.gather_rows({.from = totals,
                       .layers = 1,
                       .width = 2,
                       .rows = places.data(),
                       .count = std::ssize(starts),
                       .to = before.data()});
  std::vector<int64_t> weights = download(before);
  std::adjacent_difference(weights.begin(), weights.end(), weights.begin());
  return {weights.begin() + 1, weights.end()};
}

}  // namespace

SharedCurve::SharedCurve(const RankedLabels& labels, const float* scores, const GainRule& rule,
                         Scratch& scratch)
    : backend_(labels.backend()), shards_(labels.shards()), scratch_(scratch), rule_(rule) {
  exchange_rows(labels, scores);
  if (scores_.empty()) return;
  rule_.labels = labels.weighted() ? labels_.data() : nullptr;
  rule_.weights = weights_.data();
  query_ = Queries::whole(std::ssize(scores_));
  const RankInput input = {query_.view(backend_), scores_.data(),
                           labels.weighted() ? nullptr : labels_.data()};
  evaluator_.emplace(backend_, scratch, input, static_cast<uint32_t>(scores_.size()), kWholeList);
}

void SharedCurve::exchange_rows(const RankedLabels& labels, const float* scores) {
  const Scratch::Frame frame(scratch_);
  const uint32_t rows = labels.rows();
  const Ranking ranking = {scratch_.take<uint32_t>(rows), scratch_.take<uint32_t>(rows)};
  if (rows > 0) backend_.rank_rows({labels.queries(), scores}, ranking, scratch_);
  const std::vector<uint32_t> starts = cut_into_parts(labels, {backend_, ranking.keys, rows});

  parts_.resize(starts.size() - 1);
  if (rows > 0) {
    GainRule by_row = rule_;
    by_row.labels = labels.labels();
    const auto positive = part_weights(backend_, by_row, ranking.values, starts, scratch_);
    const auto all = part_weights(backend_, by_row.whole_rows(), ranking.values, starts, scratch_);
    for (size_t part = 0; part < parts_.size(); ++part) parts_[part] = {positive[part], all[part]};
  }
  shards_.all_reduce(as_integers(parts_.data(), parts_.size()));

  const auto exchange_values = [&](const float* values) {
    const Buffer<float> ranked = gathered(backend_, values, ranking.values, rows);
    std::vector<std::span<const float>> ranges;
    for (size_t part = 0; part < parts_.size(); part += 2) {
      ranges.emplace_back(ranked.data() + starts[part], starts[part + 1] - starts[part]);
    }
    return shards_.all_to_all_floats(backend_, ranges);
  };
  scores_ = exchange_values(scores);
  labels_ = exchange_values(labels.labels());
  if (labels.weighted()) weights_ = exchange_values(labels.row_weights());
}

QuerySum SharedCurve::sum(RankTerm term) {
  const auto total = [&](size_t begin, size_t end) {
    return std::accumulate(parts_.data() + begin, parts_.data() + end, CurveWeights{});
  };
  LongSum sum;
  if (evaluator_) {
    const size_t own = 2 * static_cast<size_t>(shards_.rank());
    const OtherRows others = {total(0, own), total(0, own) + total(own + 1, parts_.size())};
    const Buffer<QuerySum> out(backend_, 1);
    evaluator_->sum({.term = term, .rule = rule_, .others = others}, out.data());
    sum = download(out)[0].sum;
  }
  sum = sum_of(shards_, sum);

  const double best = best_area(term, total(0, parts_.size()));
  const double scale = tie_scale(best);
  for (size_t tie = 1; best > 0 && tie < parts_.size(); tie += 2) {
    if (adds_area(term, parts_[tie])) sum.add(step_area(term, parts_[tie], total(0, tie)) * scale);
  }
  return {sum, best * scale, 0};
}

}  // namespace isoboost
