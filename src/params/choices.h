// The parameters that choose among a few named values.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "kernels/objective/aft_distribution.h"

namespace isoboost {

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
