#include "objective/lambdamart_plan.h"

#include <algorithm>

#include "collective/totals.h"

namespace isoboost {
namespace {

// How many display positions get a bias when pairs are drawn, as in XGBoost.
constexpr uint32_t kDrawnPositions = 32;

double inverse_mean_weight(Collective& shards, const QueriesView& queries, int64_t all_queries) {
  if (!all_have(shards, queries.count, queries.weights != nullptr, "weight")) return 1;
  const double scale = unit_scale(largest_of(shards, queries.largest_weight()));
  LongSum own;
  for (const float weight : std::span(queries.weights, queries.count)) own.add(weight * scale);
  const double total = sum_of(shards, own).value();
  return total > 0 ? static_cast<double>(all_queries) * scale / total : 0;
}

// New positions start without bias.
std::vector<float> with_positions(const std::vector<float>& biases, size_t positions) {
  const size_t known = biases.size() / 2, kept = std::min(known, positions);
  std::vector<float> resized(2 * positions, 1);
  std::copy_n(biases.data(), kept, resized.data());
  std::copy_n(biases.data() + known, kept, resized.data() + positions);
  return resized;
}

}  // namespace

LambdaMartPlan::LambdaMartPlan(Backend& backend, const LambdaMartSettings& settings,
                               Queries queries, const float* labels, Scratch& scratch,
                               Collective& shards, RowNumbers numbers)
    : shards_(&shards), queries_(std::move(queries)) {
  job_.numbers = numbers;
  job_.settings = settings;
  job_.queries = queries_.view(backend);
  job_.labels = labels;
  lay_out(backend);
  if (rows_ == 0) return;
  if (settings.drawn || settings.weight != PairWeight::kEqual) find_label_stats(backend, scratch);
}

void LambdaMartPlan::lay_out(Backend& backend) {
  const QueriesView queries = queries_.host_view();
  std::vector<RankTile> tiles;
  std::vector<uint32_t> first_atomic;
  for (int32_t query = 0; query < queries.count; ++query) {
    const uint32_t size = queries.size(query);
    for (uint32_t rank = 0; rank < size; rank += RankTile::kSize) tiles.push_back({query, rank});
    first_atomic.push_back(atomic_ranks_);
    atomic_ranks_ += job_.settings.atomic_ranks(size);
  }
  rows_ = queries.count ? queries.starts[queries.count] : 0;
  longest_ = static_cast<uint32_t>(shards_->all_reduce_max(queries.longest()));
  tiles_ = upload(backend, tiles);
  first_atomic_ = upload(backend, first_atomic);
  job_.tiles = tiles_.data();
  job_.tile_count = std::ssize(tiles);
  job_.first_atomic = first_atomic_.data();
  job_.all_queries = sum_of(*shards_, queries.count);
  job_.weight_scale = inverse_mean_weight(*shards_, queries, job_.all_queries);
}

void LambdaMartPlan::find_label_stats(Backend& backend, Scratch& scratch) {
  const LambdaMartSettings& settings = job_.settings;
  if (settings.weight == PairWeight::kNdcg) {
    discounts_ = Buffer<float>(backend, job_.queries.longest());
    job_.discounts = discounts_.data();
    backend.run_lambdamart_pass(LambdaMartPass::kDiscounts, job_);
  }
  by_label_ = Buffer<uint32_t>(backend, rows_);
  backend.sort_queries(job_.queries, job_.labels, by_label_.data(), scratch);
  max_gains_ = Buffer<float>(backend, job_.queries.count);
  ideals_ = zeroed<int64_t>(backend, job_.queries.count);
  label_runs_ = Buffer<LabelRun>(backend, settings.drawn ? rows_ : 0);
  job_.by_label = by_label_.data();
  job_.max_gains = max_gains_.data();
  job_.ideals = ideals_.data();
  job_.label_runs = label_runs_.data();
  backend.run_lambdamart_pass(LambdaMartPass::kLabelStats, job_);
  if (!settings.drawn) {
    by_label_ = {};
    job_.by_label = nullptr;
  }
}

PositionBias LambdaMartPlan::open_biases(Backend& backend, Buffer<float>& biases,
                                         Scratch& scratch) const {
  const uint32_t most = job_.settings.drawn ? kDrawnPositions : job_.settings.pairs;
  const auto known = static_cast<uint32_t>(biases.size() / 2);
  const uint32_t positions = std::min(most, std::max(known, longest_));
  if (positions != known || biases.memory().device() != backend.device()) {
    biases = upload(backend, with_positions(download(biases), positions));
  }
  const uint32_t copies = std::clamp(2048 / positions, 1U, 64U);
  return {positions, biases.data(), scratch.take<int32_t>(1),
          scratch.take_zeroed<int64_t>(biases.size() * copies), copies};
}

void LambdaMartPlan::compute_gradients(Backend& backend, const float* scores, RandomSource random,
                                       Buffer<float>& biases, Scratch& scratch,
                                       Gradient* out) const {
  const Scratch::Frame frame(scratch);
  LambdaMartJob job = job_;
  job.scores = scores;
  job.random = random;
  job.out = out;
  if (job.settings.unbiased) {
    job.bias = open_biases(backend, biases, scratch);
    backend.run_lambdamart_pass(LambdaMartPass::kHeadroom, job);
  }
  if (rows_ > 0) add_pairs(backend, job, scratch);
  if (job.settings.unbiased) {
    shards_->all_reduce(backend, {job.bias.costs, biases.size() * job.bias.copies});
    backend.run_lambdamart_pass(LambdaMartPass::kUpdateBias, job);
  }
}

void LambdaMartPlan::add_pairs(Backend& backend, LambdaMartJob& job, Scratch& scratch) const {
  const LambdaMartSettings& settings = job.settings;
  auto* order = scratch.take<uint32_t>(rows_);
  backend.sort_queries(job.queries, job.scores, order, scratch);
  job.order = order;
  if (settings.weight == PairWeight::kMap) {
    job.hits = scratch.take<uint64_t>(rows_);
    backend.run_lambdamart_pass(LambdaMartPass::kMarkHits, job);
    backend.exclusive_scan(job.hits, rows_, scratch);
  }

  job.atomic_sums = scratch.take_zeroed<GradSum>(atomic_ranks_);
  job.abs_lambdas = scratch.take_zeroed<int64_t>(job.queries.count);
  if (settings.drawn) {
    job.ranks = scratch.take<uint32_t>(rows_);
    backend.run_lambdamart_pass(LambdaMartPass::kInvertOrder, job);
    backend.run_lambdamart_pass(LambdaMartPass::kDrawPairs, job);
  } else {
    backend.add_top_k_pairs(job);
  }

  job.factors = scratch.take<float>(job.queries.count);
  backend.run_lambdamart_pass(LambdaMartPass::kFactors, job);
  backend.run_lambdamart_pass(LambdaMartPass::kFinish, job);
}

}  // namespace isoboost
