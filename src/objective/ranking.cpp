#include "objective/ranking.h"

#include "base/error.h"
#include "base/text.h"
#include "collective/totals.h"
#include "kernels/objective/ndcg.h"

namespace isoboost {
namespace {

constexpr uint32_t kDefaultDepth = 32;
constexpr float kLargestLinearGain = 1e30f;
constexpr const char* kClickBiases = "ti+";
constexpr const char* kSkipBiases = "tj-";

bool draws_pairs(const Params& params) {
  return params.lambdarank_pair_method == PairMethod::kMean;
}

uint32_t pair_count(const Params& params) {
  const int64_t given = params.lambdarank_num_pair_per_sample;
  if (given != kPairsByMethod) return static_cast<uint32_t>(given);
  return draws_pairs(params) ? 1 : kDefaultDepth;
}

LambdaMartSettings settings_for(PairWeight weight, const Params& params) {
  return {.weight = weight,
          .drawn = draws_pairs(params),
          .pairs = pair_count(params),
          .normalise = params.lambdarank_normalization,
          .by_gap = params.lambdarank_score_normalization,
          .exponential_gain = params.ndcg_exp_gain,
          .unbiased = params.lambdarank_unbiased,
          .bias_norm = params.lambdarank_bias_norm};
}

void require_relevance(const Matrix& matrix, const LambdaMartSettings& settings,
                       std::string_view name) {
  if (settings.weight == PairWeight::kMap) {
    matrix.require_labels({0, 1, true}, name, "labels 0 or 1; use 'rank:ndcg' for graded labels");
  } else if (settings.weight == PairWeight::kNdcg && settings.exponential_gain) {
    matrix.require_labels({0, kLargestGrade, true}, name,
                          concat("whole labels from 0 to ", kLargestGrade,
                                 "; set ndcg_exp_gain=0 to use labels as gains"));
  } else if (settings.weight == PairWeight::kNdcg) {
    matrix.require_labels({0, kLargestLinearGain}, name,
                          concat("labels from 0 to ", kLargestLinearGain));
  }
}

Queries training_queries(const ScoredMatrix& rows, std::string_view name) {
  const Matrix& matrix = rows.matrix;
  if (!all_have(rows.shards, matrix.rows(), matrix.queries().count() > 0, "qid")) {
    if (rows.shards.shards() > 1) refuse_one_order(name);
    if (rows.scored.weights) refuse_row_weights(name);
    return Queries::whole(matrix.rows());
  }
  if (total_weight(rows) == 0) {
    throw InvalidArgument("weight is 0 for every query, but some must be nonzero");
  }
  return matrix.queries();
}

// Those of clicks, then those of skips.
std::vector<float> recorded_biases(const ObjectiveRecord& record) {
  const auto array = [&](const char* key) {
    return record.arrays.contains(key) ? record.arrays.at(key) : std::vector<float>();
  };
  std::vector<float> biases = array(kClickBiases);
  const std::vector<float> skips = array(kSkipBiases);
  if (biases.size() != skips.size()) {
    throw InvalidArgument("the model has ", biases.size(), " position biases in '", kClickBiases,
                          "' and ", skips.size(), " in '", kSkipBiases,
                          "', but training on needs as many of each");
  }
  biases.insert(biases.end(), skips.begin(), skips.end());
  return biases;
}

}  // namespace

void ranking_gradients(PairWeight weight, const ScoredMatrix& rows, const Params& params,
                       const RoundState& state, Gradient* out) {
  const LambdaMartSettings settings = settings_for(weight, params);
  if (!state.plan || state.plan->settings() != settings) {
    require_relevance(rows.matrix, settings, params.objective);
    state.plan.emplace(rows.backend, settings, training_queries(rows, params.objective),
                       rows.scored.labels, rows.scratch, rows.shards, rows.row_numbers());
  }
  if (settings.unbiased && state.biases.empty()) {
    state.biases = upload(rows.backend, recorded_biases(state.record));
  }
  const RandomSource random = random_source(params.seed, state.round, Purpose::kRankingPairs);
  state.plan->compute_gradients(rows.backend, rows.scored.margins, random, state.biases,
                                rows.scratch, out);
}

ObjectiveRecord ranking_record(const Params& params) {
  ObjectiveRecord record = {
      .group = "lambdarank_param",
      .params = {{"lambdarank_bias_norm", format_float(params.lambdarank_bias_norm)},
                 {"lambdarank_normalization", concat(params.lambdarank_normalization)},
                 {"lambdarank_num_pair_per_sample", concat(params.lambdarank_num_pair_per_sample)},
                 {"lambdarank_pair_method", choice_name(params.lambdarank_pair_method)},
                 {"lambdarank_score_normalization", concat(params.lambdarank_score_normalization)},
                 {"lambdarank_unbiased", concat(params.lambdarank_unbiased)},
                 {"ndcg_exp_gain", concat(params.ndcg_exp_gain)}}};
  // XGBoost looks for these even before the first round.
  if (params.lambdarank_unbiased) record.arrays = {{kClickBiases, {}}, {kSkipBiases, {}}};
  return record;
}

std::string ranking_cutoff(const Params& params) {
  // No query is longer, and no metric takes a larger cut-off.
  return draws_pairs(params) ? "" : concat(math::min<uint32_t>(pair_count(params), INT32_MAX));
}

void record_biases(const Buffer<float>& biases, ObjectiveRecord& record) {
  if (biases.empty()) return;
  const std::vector<float> values = download(biases);
  const auto middle = values.begin() + std::ssize(values) / 2;
  record.arrays[kClickBiases].assign(values.begin(), middle);
  record.arrays[kSkipBiases].assign(middle, values.end());
}

}  // namespace isoboost
