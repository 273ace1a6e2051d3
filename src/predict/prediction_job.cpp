#include "predict/prediction_job.h"

#include <numeric>

#include "base/interrupt.h"
#include "data/derived_values.h"
#include "data/ranks.h"
#include "data/sparse.h"
#include "predict/prediction_output.h"

namespace isoboost {
namespace {

// Rows in the model's columns and codes.
struct AlignedRows {
  AlignedRows(const PredictionJob& job, const RowSource& given, const ExactColumns& exact,
              const Alignment& alignment)
      : source(given) {
    if (alignment.sources.empty()) return;
    owner = ranked_rows(*job.backend, given, exact, alignment, job.threads);
    source = owner.source();
  }

  RowSource source;
  Floats owner = {};
};

// Leaves and explanations may be far wider than the input, so they cross devices in parts.
int64_t part_rows(const ArrayView& out) {
  constexpr int64_t kMostStagedValues = int64_t{64} << 20;
  return std::max<int64_t>(kMostStagedValues / std::max<int64_t>(out.columns, 1), 1);
}

// The mean over some rows of each output's sum of leaves.
std::vector<float> mean_margins(Backend& backend, const ForestView& forest, const RowSource& rows,
                                int32_t outputs) {
  const int64_t count = rows.floats.rows;
  const auto margins = zeroed<float>(backend, count * outputs);
  backend.add_leaves(forest, rows, margins.data());
  const std::vector<float> values = download(margins);
  std::vector<float> means(outputs);
  for (int32_t k = 0; k < outputs; ++k) {
    const float* own = values.data() + k * count;
    means[k] =
        static_cast<float>(std::accumulate(own, own + count, 0.0) / static_cast<double>(count));
  }
  return means;
}

AlignedRows background_rows(const PredictionJob& job) {
  if (!job.background) return {job, {}, {}, {}};
  const Features& given = *job.background->features();
  return {job, given.source(*job.backend), given.exact(), job.background_alignment};
}

// The mean over some rows of each term of a linear model, as [output][feature].
std::vector<float> mean_terms(Backend& backend, const LinearRows& model) {
  constexpr int64_t kPartValues = 1 << 22;
  const int64_t rows = model.rows.floats.rows, side = model.features + 1;
  const int64_t width = model.outputs * side, step = math::ceil_div(kPartValues, width);
  const auto start = zeroed<float>(backend, rows * model.outputs);
  std::vector<double> sums(width);
  for (int64_t first = 0; first < rows; first += step) {
    const int64_t count = std::min(step, rows - first);
    const auto part = zeroed<float>(backend, count * width);
    backend.explain_linear({model, start.data(), nullptr, false, first, count, part.data()});
    const std::vector<float> terms = download(part);
    for (int64_t i = 0; i < count * width; ++i) sums[i % width] += terms[i];
  }
  std::vector<float> means;
  for (int64_t i = 0; i < width; ++i) {
    if (i % side == model.features) continue;
    means.push_back(static_cast<float>(sums[i] / static_cast<double>(rows)));
  }
  return means;
}

void explain_linear(const PredictionJob& job, const RowSource& rows, const float* start,
                    const ArrayView& out) {
  Backend& backend = *job.backend;
  const Buffer<float> means =
      job.background
          ? upload(backend, mean_terms(backend, job.linear->on(background_rows(job).source)))
          : Buffer<float>();
  write_out(backend, out, part_rows(out), [&](int64_t first, int64_t count, float* data) {
    backend.zero(data, count * out.columns * sizeof(float));
    backend.explain_linear(
        {job.linear->on(rows), start, means.data(), is_interaction(job.kind), first, count, data});
  });
}

void explain(const PredictionJob& job, const ForestView& forest, const RowSource& rows,
             const float* start, const ArrayView& out) {
  Backend& backend = *job.backend;
  const auto outputs = static_cast<int32_t>(job.intercepts.size());
  const AlignedRows background = background_rows(job);
  const Buffer<float> means =
      upload(backend, job.background ? mean_margins(backend, forest, background.source, outputs)
                                     : job.shap->means(job.first_tree, job.end_tree, outputs));
  const DerivedFeatures* derived = job.alignment.derived.get();
  const DerivedViews views(backend, derived ? *derived : std::span<const DerivedFeature>());
  const int64_t side = job.features + views.size() + 1;
  const int64_t wide_row = outputs * side * (is_interaction(job.kind) ? side : 1);
  const Buffer<double> ceilings = upload(
      backend,
      job.shap->ceilings(job.first_tree, job.end_tree, outputs, background.source.floats.rows));
  const auto explain_part = [&](int64_t first, int64_t count, float* data) {
    backend.zero(data, count * out.columns * sizeof(float));
    const Buffer<float> wide = derived ? zeroed<float>(backend, count * wide_row) : Buffer<float>();
    backend.explain({.forest = forest,
                     .shap = job.shap->view(job.first_tree),
                     .rows = rows,
                     .background = background.source,
                     .features = job.features + views.size(),
                     .outputs = outputs,
                     .interactions = is_interaction(job.kind),
                     .approximate = is_approximate(job.kind),
                     .start = start,
                     .means = means.data(),
                     .ceilings = ceilings.data(),
                     .first = first,
                     .count = count,
                     .out = derived ? wide.data() : data});
    if (!derived) return;
    backend.credit_columns(
        {wide.data(), views.data(), job.features, views.size(), is_interaction(job.kind), data},
        count * outputs);
  };
  // Neither a kernel nor the clearing of memory can be interrupted, so each gets a bounded part.
  // A GPU's part must still fill it.
  constexpr int64_t kGpuItems = int64_t{1} << 18;
  int64_t step = backend.device().is_gpu()
                     ? math::ceil_div<int64_t>(kGpuItems, outputs)
                     : std::max<int64_t>(part_rows(out) / 8, int64_t{16} * job.threads);
  if (derived) step = std::min(step, part_rows({.columns = wide_row}));
  write_out(backend, out, part_rows(out), [&](int64_t first, int64_t count, float* data) {
    for (int64_t done = 0; done < count; done += step) {
      if (done > 0) backend.wait();
      check_interrupt();
      explain_part(first + done, std::min(step, count - done), data + done * out.columns);
    }
  });
}

// The rows and their base margins are in the back end's memory.
void predict_rows(const PredictionJob& job, const RowSource& given, const ExactColumns& exact,
                  BaseMargins base, const ArrayView& out) {
  Backend& backend = *job.backend;
  const AlignedRows rows(job, given, exact, job.alignment);
  if (job.kind == ISO_PREDICT_LEAF) {
    return write_out(backend, out, part_rows(out), [&](int64_t first, int64_t count, float* data) {
      backend.find_leaves(job.forests[0].view, rows.source, first, count, data);
    });
  }
  const auto outputs = static_cast<int32_t>(job.intercepts.size());
  Buffer<float> margins(backend, out.rows * outputs);
  if (job.start) {
    backend.copy(margins.data(), job.start->margins.data(), margins.bytes());
  } else {
    start_margins(backend, job.intercepts, base, out.rows, margins.data());
  }
  if (job.linear) {
    if (is_explanation(job.kind)) return explain_linear(job, rows.source, margins.data(), out);
    backend.add_linear_terms(job.linear->on(rows.source), margins.data());
  }
  if (job.shap) return explain(job, job.forests[0].view, rows.source, margins.data(), out);
  for (const ForestPart& part : job.forests) {
    backend.add_leaves(part.view, rows.source, margins.data());
  }
  deliver_predictions(backend, job.link, {out.rows, outputs, margins.data()}, out);
  if (job.latest) job.latest->set(std::make_shared<Stage>(Stage{job.end_tree, std::move(margins)}));
}

// Rows are converted and uploaded so many at a time, which bounds the memory that they take.
int64_t batch_rows(const PredictionJob& job, int64_t columns) {
  constexpr int64_t kBatchValues = int64_t{32} << 20, kLeastRows = 4096;
  return std::max(kBatchValues / (columns + std::ssize(job.intercepts)), kLeastRows);
}

int64_t values_per_row(const Features& on_host) {
  const RowSource rows = on_host.source(*open_cpu(1));
  return rows.is_sparse() ? 2 * int64_t{rows.entries()} / std::max<int64_t>(on_host.rows(), 1)
                          : on_host.columns();
}

int64_t batch_rows(const PredictionJob& job, const Matrix& matrix) {
  const Features& features = *matrix.features();
  const bool uploads = features.device().is_cpu() && job.backend->device().is_gpu();
  return uploads ? batch_rows(job, values_per_row(features)) : matrix.rows();
}

// Calls predict(first, count, base) for each batch. `base` is in any memory, and may be empty.
template <class Predict>
void for_each_batch(const PredictionJob& job, int64_t rows, int64_t step, BaseMargins base,
                    Predict predict) {
  const int64_t outputs = std::ssize(job.intercepts);
  if (base.data) check_base_margins(base, rows, outputs);
  for (int64_t first = 0; first < rows; first += step) {
    check_interrupt();
    const int64_t count = std::min(step, rows - first);
    const Buffer<float> part(*job.backend, base.data ? count * outputs : 0);
    if (base.data) job.backend->transfer(part.data(), base.data + first * outputs, part.bytes());
    predict(first, count, BaseMargins{part.data(), part.size()});
  }
}

void predict_table(const PredictionJob& job, const Table& table, BaseMargins base,
                   const ArrayView& out) {
  const Floats floats = read_rows(table, *job.backend, job.threads);
  predict_rows(job, floats.source(),
               read_exact_columns(table, ranked_columns(job.alignment), job.threads), base, out);
}

}  // namespace

void resume_from(std::shared_ptr<LatestStage> latest, const Matrix& matrix, PredictionJob& job) {
  if (!latest || matrix.rows() == 0 || matrix.rows() > batch_rows(job, matrix)) return;
  const auto stage = latest->get();
  if (stage && stage->trees <= job.end_tree &&
      stage->margins.memory().device() == job.backend->device()) {
    job.start = stage;
    job.first_tree = stage->trees;
  }
  job.latest = std::move(latest);
}

void run_prediction(const PredictionJob& job, const Matrix& matrix, const ArrayView& out) {
  Backend& backend = *job.backend;
  const TrimAtEnd trim(backend);
  const Features& features = *matrix.features();
  const size_t base_size = matrix.field_size(Field::kBaseMargin);
  const int64_t step = batch_rows(job, matrix);
  if (matrix.rows() <= step) {
    return predict_rows(job, features.source(backend), features.exact(),
                        {matrix.field(Field::kBaseMargin, backend), base_size}, out);
  }
  for_each_batch(
      job, matrix.rows(), step, {matrix.field(Field::kBaseMargin, *open_cpu(1)), base_size},
      [&](int64_t first, int64_t count, BaseMargins base) {
        const auto batch = features.slice(RowChoice(first, count), job.threads);
        predict_rows(job, batch->source(backend), batch->exact(), base, rows_of(out, first, count));
      });
}

void run_prediction(const PredictionJob& job, const Table& table, const ArrayView* base_margin,
                    const ArrayView& out) {
  const TrimAtEnd trim(*job.backend);
  const Mirrored<float> margins(
      base_margin ? read_field(Field::kBaseMargin, *base_margin, table.rows, job.threads)
                  : Buffer<float>());
  const int64_t step = batch_rows(job, table.columns);
  const bool in_place = table.device.is_gpu() && needs_no_conversion(table, *job.backend);
  if (in_place || table.sparse || table.rows <= step) {
    return predict_table(job, table, {margins.on(*job.backend), margins.size()}, out);
  }
  Table batch = table;
  for_each_batch(job, table.rows, step, {margins.on(*open_cpu(1)), margins.size()},
                 [&](int64_t first, int64_t count, BaseMargins base) {
                   batch.rows = count;
                   for (size_t i = 0; i < table.blocks.size(); ++i) {
                     batch.blocks[i] = rows_of(table.blocks[i], first, count);
                   }
                   predict_table(job, batch, base, rows_of(out, first, count));
                 });
}

}  // namespace isoboost
