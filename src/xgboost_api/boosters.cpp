// Boosters: their parameters, training, evaluation and attributes.
#include <charconv>

#include "base/text.h"
#include "booster/booster.h"
#include "xgboost_api/handles.h"

using namespace isoboost;
using namespace isoboost::xgb;

namespace {

constexpr int kOutOfRange = -2;

// With XGBoost's 17 decimals, unless a small value would lose digits.
std::string score_text(double value) {
  std::array<char, 400> text = {};
  char* end =
      std::to_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed, 17)
          .ptr;
  const std::string fixed(text.data(), end);
  return parse_double(fixed) == value ? fixed : format_double(value);
}

void boost_from(BoosterHandle booster, DMatrixHandle train, const IsoArray& grad,
                const IsoArray& hess) {
  check(isoboost_booster_boost(model_at(booster).core, core_matrix(train), &grad, &hess));
}

}  // namespace

int XGBoosterCreate(const DMatrixHandle matrices[], bst_ulong count, BoosterHandle* out) {
  return answer([&] {
    auto booster = std::make_unique<ModelHandle>();
    // The core caches a matrix when it first meets it.
    for (DMatrixHandle matrix : items_at(matrices, count, "matrices")) {
      booster->announced_features = std::max(booster->announced_features, shape_at(matrix).second);
    }
    check(isoboost_booster_create(&booster->core));
    hand_over(std::move(booster), out);
  });
}

int XGBoosterFree(BoosterHandle booster) {
  return answer([&] { delete &model_at(booster); });
}

int XGBoosterReset(BoosterHandle booster) {
  return answer([&] {
    check(isoboost_booster_reset(model_at(booster).core));
    model_at(booster).lent(kPredictions) = {};
  });
}

int XGBoosterSlice(BoosterHandle booster, int begin, int end, int step, BoosterHandle* out) {
  bool beyond = false;
  const int code = answer([&] {
    int32_t rounds = 0;
    check(isoboost_booster_shape(model_at(booster).core, &rounds, nullptr));
    if (end == 0) end = rounds;
    beyond = begin >= rounds || end > rounds;
    if (beyond || begin == end) {
      throw InvalidArgument("the slice is ", begin, ":", end, ", but it must hold some of the ",
                            rounds, " rounds of the model and no others");
    }
    auto part = std::make_unique<ModelHandle>();
    check(isoboost_booster_slice(model_at(booster).core, begin, end, step, &part->core));
    for (const char* name : {"best_iteration", "best_score"}) {
      check(isoboost_booster_set_attribute(part->core, name, nullptr));
    }
    hand_over(std::move(part), out);
  });
  return beyond ? kOutOfRange : code;
}

int XGBoosterBoostedRounds(BoosterHandle booster, int* out) {
  return answer([&] {
    check(isoboost_booster_shape(model_at(booster).core, required(out, "out"), nullptr));
  });
}

int XGBoosterGetNumFeature(BoosterHandle booster, bst_ulong* out) {
  return answer([&] {
    int32_t features = 0;
    check(isoboost_booster_shape(model_at(booster).core, nullptr, &features));
    *required(out, "out") = features > 0 ? features : model_at(booster).announced_features;
  });
}

int XGBoosterSetParam(BoosterHandle booster, const char* name, const char* value) {
  return answer(
      [&] { check(isoboost_booster_set_params(model_at(booster).core, &name, &value, 1)); });
}

int XGBoosterSetParams(BoosterHandle booster, const char* config) {
  return answer([&] {
    const ParamList list = read_pairs(JsonArgument(config, "config").root().at("params"));
    use_booster(booster, [&](Booster& self) { self.set_params(list); });
  });
}

int XGBoosterUpdateOneIter(BoosterHandle booster, int /*iteration*/, DMatrixHandle train) {
  return answer(
      [&] { check(isoboost_booster_update(model_at(booster).core, core_matrix(train))); });
}

int XGBoosterTrainOneIter(BoosterHandle booster, DMatrixHandle train, int /*iteration*/,
                          const char* grad, const char* hess) {
  return answer([&] {
    const IsoArray gradients = read_interface(grad, "grad", Place::kEither);
    boost_from(booster, train, gradients, read_interface(hess, "hess", Place::kEither));
  });
}

int XGBoosterBoostOneIter(BoosterHandle booster, DMatrixHandle train, float* grad, float* hess,
                          bst_ulong count) {
  return answer([&] {
    boost_from(booster, train, contiguous(grad, ISO_FLOAT32, count),
               contiguous(hess, ISO_FLOAT32, count));
  });
}

int XGBoosterEvalOneIter(BoosterHandle booster, int iteration, DMatrixHandle matrices[],
                         const char* names[], bst_ulong count, const char** line) {
  return answer([&] {
    ModelHandle& self = model_at(booster);
    const auto sets = items_at(matrices, count, "matrices");
    const std::vector<std::string> labels = read_texts(names, count, "names");
    std::string text = '[' + std::to_string(iteration) + ']';
    for (size_t set = 0; set < sets.size(); ++set) {
      const char* const* metrics = nullptr;
      const double* scores = nullptr;
      int64_t size = 0;
      check(isoboost_booster_evaluate(self.core, core_matrix(sets[set]), &metrics, &scores, &size));
      for (int64_t i = 0; i < size; ++i) {
        text += '\t' + labels[set] + '-' + metrics[i] + ':' + score_text(scores[i]);
      }
    }
    *required(line, "line") = self.lent("evaluation").lend(std::move(text));
  });
}

int XGBoosterGetAttr(BoosterHandle booster, const char* name, const char** value, int* found) {
  return answer([&] {
    Lent& result = model_at(booster).lent("attribute");
    use_booster(booster, [&](Booster& self) {
      const auto entry = self.attributes().find(required(name, "name"));
      *required(found, "found") = entry != self.attributes().end();
      *required(value, "value") = *found ? result.lend(entry->second) : nullptr;
    });
  });
}

int XGBoosterSetAttr(BoosterHandle booster, const char* name, const char* value) {
  return answer(
      [&] { check(isoboost_booster_set_attribute(model_at(booster).core, name, value)); });
}

int XGBoosterGetAttrNames(BoosterHandle booster, bst_ulong* count, const char*** names) {
  return answer([&] {
    std::vector<std::string> all;
    use_booster(booster, [&](Booster& self) {
      for (const auto& entry : self.attributes()) all.push_back(entry.first);
    });
    model_at(booster).lent("attribute names").lend(std::move(all), count, names);
  });
}
