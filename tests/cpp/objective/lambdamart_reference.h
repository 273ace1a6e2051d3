// LambdaMART in float64, straight from its definition: pairs are listed, and each is weighed by
// swapping it and evaluating the metric again.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "kernels/objective/lambdamart/job.h"

namespace isoboost::reference {

struct Row {
  uint32_t number;
  uint32_t position;  // in its query's input order
  double score;
  double label;
};

using Rows = std::vector<Row>;
using RankPairs = std::vector<std::pair<size_t, size_t>>;

inline Rows falling(Rows rows, double Row::*field) {
  std::ranges::stable_sort(rows, std::greater<>(), field);
  return rows;
}

inline double dcg(const Rows& ranked, size_t depth, bool exponential) {
  double sum = 0;
  for (size_t rank = 0; rank < std::min(depth, ranked.size()); ++rank) {
    const double label = ranked[rank].label;
    sum += (exponential ? std::exp2(label) - 1 : label) / std::log2(static_cast<double>(rank) + 2);
  }
  return sum;
}

inline double average_precision(const Rows& ranked) {
  double hits = 0, sum = 0;
  for (size_t rank = 0; rank < ranked.size(); ++rank) {
    hits += ranked[rank].label;
    sum += ranked[rank].label * hits / static_cast<double>(rank + 1);
  }
  return sum / hits;
}

class LambdaMart {
 public:
  std::vector<double> g, h;
  std::vector<double> biases;  // of clicks, then of skips

  LambdaMart(const LambdaMartSettings& settings, size_t positions)
      : biases(2 * positions, 1), settings_(settings), positions_(positions) {}

  void round(const QueriesView& queries, const std::vector<float>& scores,
             const std::vector<float>& labels, RandomSource random) {
    g.assign(scores.size(), 0);
    h = g;
    costs_.assign(biases.size(), 0);
    double mean_weight = 0;
    for (int32_t q = 0; q < queries.count; ++q) mean_weight += queries.weight(q);
    mean_weight /= queries.count;
    for (int32_t q = 0; q < queries.count; ++q) {
      Rows rows;
      for (uint32_t position = 0; position < queries.size(q); ++position) {
        const uint32_t row = queries.row(queries.starts[q] + position);
        rows.push_back({row, position, scores[row], labels[row]});
      }
      add_query(rows, queries.weight(q) / mean_weight, random);
    }
    for (size_t i = 0; i < biases.size(); ++i) {
      const double first = costs_[i < positions_ ? 0 : positions_];
      if (first > 0) biases[i] = std::pow(costs_[i] / first, 1 / (1.0 + settings_.bias_norm));
    }
  }

 private:
  RankPairs list_pairs(const Rows& ranked, const Rows& ideal, RandomSource random) const {
    RankPairs pairs;
    std::vector<size_t> rank_at(ranked.size());
    for (size_t rank = 0; rank < ranked.size(); ++rank) rank_at[ranked[rank].position] = rank;
    for (size_t rank = 0; rank < ranked.size(); ++rank) {
      if (!settings_.drawn && rank >= settings_.pairs) break;
      std::vector<size_t> others;
      for (const Row& other : ideal) {
        if (other.label != ranked[rank].label) others.push_back(rank_at[other.position]);
      }
      if (!settings_.drawn) {
        for (const size_t other : others) {
          if (other > rank) pairs.emplace_back(rank, other);
        }
      } else if (!others.empty()) {
        for (uint32_t draw = 0; draw < settings_.pairs; ++draw) {
          const RandomBits bits = random.draw(ranked[rank].number, draw);
          pairs.emplace_back(rank, others[bits.below(static_cast<uint32_t>(others.size()))]);
        }
      }
    }
    return pairs;
  }

  double metric(const Rows& ranked, double ideal_dcg) const {
    if (settings_.weight == PairWeight::kMap) return average_precision(ranked);
    return dcg(ranked, SIZE_MAX, settings_.exponential_gain) / ideal_dcg;
  }

  // Adds the pair's cost to the evidence, and returns what its gradient is divided by.
  double pair_bias(const Row& high, const Row& low, double cost) {
    if (std::max(high.position, low.position) >= positions_) return 1;
    const auto bounded = [](double bias) { return bias > 0 ? std::max(bias, 1 / 1024.0) : 0; };
    const double click = bounded(biases[high.position]);
    const double skip = bounded(biases[positions_ + low.position]);
    if (skip > 0) costs_[high.position] += cost / skip;
    if (click > 0) costs_[positions_ + low.position] += cost / click;
    return click * skip > 0 ? click * skip : 1;
  }

  void add_query(const Rows& rows, double weight, RandomSource random) {
    Rows ranked = falling(rows, &Row::score);
    const Rows ideal = falling(rows, &Row::label);
    const double ideal_dcg =
        dcg(ideal, settings_.drawn ? SIZE_MAX : settings_.pairs, settings_.exponential_gain);
    const double before = metric(ranked, ideal_dcg);
    double abs_lambdas = 0;
    for (const auto& [a, b] : list_pairs(ranked, ideal, random)) {
      double change = 1;
      if (settings_.weight != PairWeight::kEqual) {
        std::swap(ranked[a], ranked[b]);
        change = std::abs(metric(ranked, ideal_dcg) - before);
        std::swap(ranked[a], ranked[b]);
      }
      const Row high = ranked[ranked[a].label > ranked[b].label ? a : b];
      const Row low = ranked[ranked[a].label > ranked[b].label ? b : a];
      const double lead = high.score - low.score;
      if (settings_.by_gap && ranked.front().score != ranked.back().score) {
        change /= std::abs(lead) + 0.01;
      }
      const double wrong = 1 / (1 + std::exp(lead));
      change /= pair_bias(high, low, -std::log(wrong) * change);
      g[high.number] -= wrong * change;
      g[low.number] += wrong * change;
      for (const Row& row : {high, low}) h[row.number] += 2 * wrong * (1 - wrong) * change;
      abs_lambdas += 2 * wrong * change;
    }
    if (settings_.normalise && abs_lambdas > 0) {
      weight *= settings_.drawn ? 1.0 / settings_.pairs : std::log2(1 + abs_lambdas) / abs_lambdas;
    }
    for (const Row& row : rows) {
      g[row.number] *= weight;
      h[row.number] *= weight;
    }
  }

  LambdaMartSettings settings_;
  size_t positions_;
  std::vector<double> costs_;
};

}  // namespace isoboost::reference
