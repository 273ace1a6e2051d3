// The parameters that choose among a few named values.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "kernels/objective/aft_distribution.h"

namespace isoboost {

enum class BoosterKind : uint8_t { kTrees, kDart, kLinear };
enum class ProcessType : uint8_t { kDefault, kUpdate };
enum class FeatureSelector : uint8_t { kCyclic, kShuffle, kRandom, kGreedy, kThrifty };
// The steps that the parameter `updater` lists. Several of XGBoost's names stand for each.
enum class Updater : uint8_t { kGrow, kRefresh, kPrune, kSync, kCoordinateDescent };
enum class GrowPolicy : uint8_t { kDepthwise, kLossguide };
enum class MultiStrategy : uint8_t { kOneOutputPerTree, kMultiOutputTree };
enum class SamplingMethod : uint8_t { kUniform, kGradientBased };
enum class DropoutSampling : uint8_t { kUniform, kWeighted };
enum class DropoutNormalisation : uint8_t { kTree, kForest };
enum class PairMethod : uint8_t { kTopK, kMean };
enum class MetricTies : uint8_t { kExpected, kInput };

template <class Choice>
struct ChoiceName {
  Choice value;
  std::string_view name;
};

// The names of an enum's values, as parameters, configurations and model files spell them.
template <class Choice>
inline constexpr auto kChoiceNames = nullptr;

template <>
inline constexpr auto kChoiceNames<BoosterKind> = std::to_array<ChoiceName<BoosterKind>>({
    {BoosterKind::kTrees, "gbtree"},
    {BoosterKind::kDart, "dart"},
    {BoosterKind::kLinear, "gblinear"},
});

template <>
inline constexpr auto kChoiceNames<ProcessType> = std::to_array<ChoiceName<ProcessType>>({
    {ProcessType::kDefault, "default"},
    {ProcessType::kUpdate, "update"},
});

template <>
inline constexpr auto kChoiceNames<FeatureSelector> = std::to_array<ChoiceName<FeatureSelector>>({
    {FeatureSelector::kCyclic, "cyclic"},
    {FeatureSelector::kShuffle, "shuffle"},
    {FeatureSelector::kRandom, "random"},
    {FeatureSelector::kGreedy, "greedy"},
    {FeatureSelector::kThrifty, "thrifty"},
});

template <>
inline constexpr auto kChoiceNames<Updater> = std::to_array<ChoiceName<Updater>>({
    {Updater::kGrow, "grow_quantile_histmaker"},
    {Updater::kGrow, "grow_gpu_hist"},
    {Updater::kGrow, "grow_histmaker"},
    {Updater::kGrow, "grow_gpu_approx"},
    {Updater::kGrow, "grow_colmaker"},
    {Updater::kRefresh, "refresh"},
    {Updater::kPrune, "prune"},
    {Updater::kSync, "sync"},
    {Updater::kCoordinateDescent, "shotgun"},
    {Updater::kCoordinateDescent, "coord_descent"},
    {Updater::kCoordinateDescent, "gpu_coord_descent"},
});

template <>
inline constexpr auto kChoiceNames<GrowPolicy> = std::to_array<ChoiceName<GrowPolicy>>({
    {GrowPolicy::kDepthwise, "depthwise"},
    {GrowPolicy::kLossguide, "lossguide"},
});

template <>
inline constexpr auto kChoiceNames<MultiStrategy> = std::to_array<ChoiceName<MultiStrategy>>({
    {MultiStrategy::kOneOutputPerTree, "one_output_per_tree"},
    {MultiStrategy::kMultiOutputTree, "multi_output_tree"},
});

template <>
inline constexpr auto kChoiceNames<SamplingMethod> = std::to_array<ChoiceName<SamplingMethod>>({
    {SamplingMethod::kUniform, "uniform"},
    {SamplingMethod::kGradientBased, "gradient_based"},
});

template <>
inline constexpr auto kChoiceNames<DropoutSampling> = std::to_array<ChoiceName<DropoutSampling>>({
    {DropoutSampling::kUniform, "uniform"},
    {DropoutSampling::kWeighted, "weighted"},
});

template <>
inline constexpr auto kChoiceNames<DropoutNormalisation> =
    std::to_array<ChoiceName<DropoutNormalisation>>({
        {DropoutNormalisation::kTree, "tree"},
        {DropoutNormalisation::kForest, "forest"},
    });

template <>
inline constexpr auto kChoiceNames<PairMethod> = std::to_array<ChoiceName<PairMethod>>({
    {PairMethod::kTopK, "topk"},
    {PairMethod::kMean, "mean"},
});

template <>
inline constexpr auto kChoiceNames<MetricTies> = std::to_array<ChoiceName<MetricTies>>({
    {MetricTies::kExpected, "expected"},
    {MetricTies::kInput, "input"},
});

template <>
inline constexpr auto kChoiceNames<AftDistribution> = std::to_array<ChoiceName<AftDistribution>>({
    {AftDistribution::kNormal, "normal"},
    {AftDistribution::kLogistic, "logistic"},
    {AftDistribution::kExtreme, "extreme"},
});

template <class Choice>
std::string choice_name(Choice value) {
  return std::string(
      std::ranges::find(kChoiceNames<Choice>, value, &ChoiceName<Choice>::value)->name);
}

}  // namespace isoboost
