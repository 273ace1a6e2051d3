#include "booster/booster.h"

#include <algorithm>
#include <mutex>

#include "base/text.h"
#include "capi/booster_handle.h"
#include "model/dump.h"
#include "model/importance.h"
#include "model/model_file.h"
#include "model/schema_json.h"
#include "predict/prediction_output.h"

using namespace isoboost;
using namespace isoboost::capi;

namespace {

// Calls plan(booster) under the booster's lock, and then run(jobs) without it, so that several
// threads can predict at once.
template <class Plan, class Run>
void predict_unlocked(IsoBooster* handle, Plan plan, Run run) {
  std::unique_lock lock(required(handle, "booster")->mutex);
  const bool quiet = handle->booster.params().verbosity == 0;
  const PredictionJobs jobs = plan(handle->booster);
  lock.unlock();
  if (!jobs.empty()) run(jobs);
  if (quiet) discard_warnings();
}

// `background` may be null.
void predict_matrix(IsoBooster* handle, const MatrixPtr& matrix, const Matrix* background,
                    const IsoPrediction& what, const ArrayView& out) {
  const auto plan = [&](Booster& self) {
    check_output(out, matrix->rows(), self.prediction_shape(what).width());
    if (!background && self.predict_from_margins(matrix, what, out)) return PredictionJobs();
    return self.plan_prediction(matrix, what, background);
  };
  predict_unlocked(handle, plan,
                   [&](const PredictionJobs& jobs) { run_prediction(jobs, *matrix, out); });
}

void predict_table(IsoBooster* handle, const Table& table, const ArrayView* base_margin,
                   const IsoPrediction& what, const ArrayView& out) {
  const auto plan = [&](Booster& self) {
    check_output(out, table.rows, self.prediction_shape(what).width());
    return self.plan_prediction(table, what, base_margin != nullptr);
  };
  predict_unlocked(handle, plan, [&](const PredictionJobs& jobs) {
    run_prediction(jobs, table, base_margin, out);
  });
}

// The texts must themselves be lent.
const char* const* lend_pointers(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return lend(std::move(pointers)).data();
}

FileFormat parse_format(std::string_view name) {
  if (name == "json") return FileFormat::kJson;
  if (name == "ubj") return FileFormat::kUbjson;
  throw InvalidArgument("the format is ", in_quotes(name), ", but it must be 'json' or 'ubj'");
}

// A model file with any other text could not be loaded.
const char* checked_utf8(const char* text, const char* name) {
  if (is_utf8(required(text, name))) return text;
  throw InvalidArgument(name, " is ", in_quotes(text), ", but it must be UTF-8");
}

}  // namespace

IsoStatus isoboost_booster_create(IsoBooster** out) {
  return guarded([&] {
    required(out, "out");
    *out = new IsoBooster;
  });
}

IsoStatus isoboost_booster_copy(IsoBooster* booster, IsoBooster** out) {
  return with_booster(booster, [&](Booster& self) {
    required(out, "out");
    *out = new IsoBooster{self.slice(0, self.rounds(), 1)};
  });
}

IsoStatus isoboost_booster_slice(IsoBooster* booster, int32_t begin, int32_t end, int32_t step,
                                 IsoBooster** out) {
  return with_booster(booster, [&](Booster& self) {
    required(out, "out");
    *out = new IsoBooster{self.slice(begin, end, step)};
  });
}

void isoboost_booster_free(IsoBooster* booster) { delete booster; }

IsoStatus isoboost_booster_set_params(IsoBooster* booster, const char* const* names,
                                      const char* const* values, int64_t count) {
  return with_booster(booster,
                      [&](Booster& self) { self.set_params(read_params(names, values, count)); });
}

IsoStatus isoboost_booster_get_params(IsoBooster* booster, const char** json) {
  return with_booster(booster, [&](Booster& self) {
    *required(json, "json") = lend(to_json(self.params().given)).c_str();
  });
}

IsoStatus isoboost_booster_update(IsoBooster* booster, IsoMatrix* train) {
  return with_booster(booster, train,
                      [&](Booster& self) { self.update(required(train, "train")->matrix); });
}

IsoStatus isoboost_booster_expect(IsoBooster* booster, IsoMatrix* train) {
  return with_booster(booster, train,
                      [&](Booster& self) { self.expect_round(*required(train, "train")->matrix); });
}

IsoStatus isoboost_booster_boost(IsoBooster* booster, IsoMatrix* train, const IsoArray* grad,
                                 const IsoArray* hess) {
  return with_booster(booster, train, [&](Booster& self) {
    const GivenGradients given = {view_array(*required(grad, "grad"), "grad"),
                                  view_array(*required(hess, "hess"), "hess")};
    self.update(required(train, "train")->matrix, &given);
  });
}

IsoStatus isoboost_booster_set_collective(IsoBooster* booster, IsoCollective* collective) {
  return with_booster(booster, [&](Booster& self) {
    self.set_collective(collective ? collective->shards : nullptr);
  });
}

IsoStatus isoboost_booster_reset(IsoBooster* booster) {
  return with_booster(booster, [](Booster& self) {
    self.end_revision();
    self.reset();
  });
}

IsoStatus isoboost_booster_wait(IsoBooster* booster) {
  return with_booster(booster, [](Booster& self) { self.model(); });
}

IsoStatus isoboost_booster_evaluate(IsoBooster* booster, IsoMatrix* matrix,
                                    const char* const** names, const double** values,
                                    int64_t* count) {
  return with_booster(booster, matrix, [&](Booster& self) {
    const MetricValues& result = lend(self.evaluate(required(matrix, "matrix")->matrix));
    *required(names, "names") = lend_pointers(result.names);
    *required(values, "values") = result.values.data();
    *required(count, "count") = static_cast<int64_t>(result.values.size());
  });
}

IsoStatus isoboost_booster_predict_width(IsoBooster* booster, const IsoPrediction* what,
                                         int64_t* width) {
  return with_booster(booster, [&](Booster& self) {
    *required(width, "width") = self.prediction_shape(*required(what, "what")).width();
  });
}

IsoStatus isoboost_booster_predict_shape(IsoBooster* booster, const IsoPrediction* what,
                                         int64_t* shape, int32_t* dimensions) {
  return with_booster(booster, [&](Booster& self) {
    const PredictionShape found = self.prediction_shape(*required(what, "what"));
    std::copy_n(found.sizes.begin(), found.dimensions, required(shape, "shape"));
    *required(dimensions, "dimensions") = found.dimensions;
  });
}

IsoStatus isoboost_booster_predict(IsoBooster* booster, IsoMatrix* matrix,
                                   const IsoPrediction* what, const IsoArray* out) {
  return guarded([&] {
    const ReadLock lock = lock_for_reading(matrix);
    predict_matrix(booster, required(matrix, "matrix")->matrix, nullptr, *required(what, "what"),
                   view_array(*required(out, "out"), "out"));
  });
}

IsoStatus isoboost_booster_predict_table(IsoBooster* booster, const IsoTable* table,
                                         const IsoArray* base_margin, const IsoPrediction* what,
                                         const IsoArray* out) {
  return guarded([&] {
    predict_table(booster, read_table(table), pointer_to(read_array(base_margin, "base_margin")),
                  *required(what, "what"), view_array(*required(out, "out"), "out"));
  });
}

IsoStatus isoboost_booster_predict_rows(IsoBooster* booster, const void* values, int32_t type,
                                        int32_t rows, int32_t columns, const IsoPrediction* what,
                                        float* out, int32_t width) {
  const auto row_major = [&](const void* data, int32_t element, int64_t count) {
    const int64_t size = element_bytes(element);
    return IsoArray{
        const_cast<void*>(data), element, ISO_HOST_MEMORY, rows, count, count * size, size, 0};
  };
  const IsoArray block = row_major(values, type, columns),
                 result = row_major(out, ISO_FLOAT32, width);
  const IsoTable table = {&block, 1, math::nan(), nullptr};
  return isoboost_booster_predict_table(booster, &table, nullptr, what, &result);
}

IsoStatus isoboost_booster_explain(IsoBooster* booster, IsoMatrix* matrix, IsoMatrix* background,
                                   const IsoPrediction* what, const IsoArray* out) {
  return guarded([&] {
    const auto locks = lock_for_reading(matrix, background);
    predict_matrix(booster, required(matrix, "matrix")->matrix,
                   required(background, "background")->matrix.get(), *required(what, "what"),
                   view_array(*required(out, "out"), "out"));
  });
}

IsoStatus isoboost_booster_shape(IsoBooster* booster, int32_t* rounds, int32_t* features) {
  return with_booster(booster, [&](Booster& self) {
    if (rounds) *rounds = self.rounds();
    if (features) *features = self.features();
  });
}

IsoStatus isoboost_booster_save(IsoBooster* booster, const char* format, const char** bytes,
                                int64_t* size) {
  return with_booster(booster, [&](Booster& self) {
    const std::string& file =
        lend(save_model(self.model(), parse_format(required(format, "format"))));
    *required(bytes, "bytes") = file.data();
    *required(size, "size") = static_cast<int64_t>(file.size());
  });
}

IsoStatus isoboost_booster_load(IsoBooster* booster, const char* bytes, int64_t size) {
  return with_booster(booster, [&](Booster& self) {
    if (size <= 0) throw InvalidArgument("the model file has ", size, " bytes; it is empty");
    self.set_model(load_model({required(bytes, "bytes"), static_cast<size_t>(size)}));
  });
}

IsoStatus isoboost_booster_save_config(IsoBooster* booster, const char** json) {
  return with_booster(
      booster, [&](Booster& self) { *required(json, "json") = lend(self.save_config()).c_str(); });
}

IsoStatus isoboost_booster_load_config(IsoBooster* booster, const char* bytes, int64_t size) {
  return with_booster(booster, [&](Booster& self) {
    if (size <= 0) throw InvalidArgument("the configuration has ", size, " bytes; it is empty");
    self.load_config({required(bytes, "bytes"), static_cast<size_t>(size)});
  });
}

IsoStatus isoboost_booster_dump(IsoBooster* booster, const char* format, int32_t with_stats,
                                const char* labels, const char* const** trees, int64_t* count) {
  return with_booster(booster, [&](Booster& self) {
    const auto& dumps = lend(dump_trees(self.model(), required(format, "format"), with_stats != 0,
                                        labels ? schema_from_json(labels) : self.schema()));
    *required(trees, "trees") = lend_pointers(dumps);
    *required(count, "count") = std::ssize(dumps);
  });
}

IsoStatus isoboost_booster_importances(IsoBooster* booster, const char* type,
                                       const int32_t** features, const double** scores,
                                       int64_t* count) {
  return with_booster(booster, [&](Booster& self) {
    const Importances& result = lend(feature_importances(self.model(), required(type, "type")));
    *required(features, "features") = result.features.data();
    *required(scores, "scores") = result.scores.data();
    *required(count, "count") = std::ssize(result.scores);
  });
}

IsoStatus isoboost_booster_get_schema(IsoBooster* booster, const char** json) {
  return with_booster(booster, [&](Booster& self) {
    *required(json, "json") = lend(schema_to_json(self.schema())).c_str();
  });
}

IsoStatus isoboost_booster_set_schema(IsoBooster* booster, const char* json) {
  return with_booster(booster, [&](Booster& self) {
    self.set_schema(schema_from_json(required(json, "json"), self.schema()));
  });
}

IsoStatus isoboost_booster_get_attributes(IsoBooster* booster, const char** json) {
  return with_booster(booster, [&](Booster& self) {
    *required(json, "json") = lend(to_json(self.attributes())).c_str();
  });
}

IsoStatus isoboost_booster_set_attribute(IsoBooster* booster, const char* name, const char* value) {
  return with_booster(booster, [&](Booster& self) {
    if (value) {
      self.attributes().insert_or_assign(checked_utf8(name, "name"), checked_utf8(value, "value"));
    } else {
      self.attributes().erase(required(name, "name"));
    }
  });
}
