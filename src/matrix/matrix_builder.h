// Makes a matrix from batches of rows, which its caller hands over in several passes. The result is
// that of all the rows together, and only one batch's floats need exist at a time.
#pragma once

#include "binning/streaming_quantiles.h"
#include "data/alignment.h"
#include "matrix/feature_store.h"
#include "matrix/joining.h"

namespace isoboost {

struct BuildPlan {
  int32_t keep = ISO_KEEP_BINS;  // an ISO_KEEP_* value
  int32_t max_bin = 0;           // 0: that of the reference, or the default
  std::shared_ptr<const Matrix> reference;
  std::optional<std::string> cache_prefix;
  int threads = 0;
  // The back end to build on, given where the first rows live.
  std::function<std::shared_ptr<Backend>(Device data_device)> open;
};

// The first pass surveys the batches, the last fills the matrix, and those between find the cuts.
// On several shards, each gets its own rows, with the columns, categories and cuts of them all; a
// shard may have no batches. After a failure the builder is of no more use.
class MatrixBuilder {
 public:
  explicit MatrixBuilder(BuildPlan plan);
  // Makes this one of several shards. Only before the first pass ends.
  void join(std::shared_ptr<Collective> shards);

  // The pass's next batch: a matrix of floats and, if its queries came from one, its qid.
  void add(const Matrix& given, const ArrayView* ids);
  // Whether another pass is needed. Every shard must call it.
  bool end_pass();
  std::shared_ptr<Matrix> finish();

 private:
  enum class Stage : uint8_t { kSurvey, kCuts, kFill, kDone, kOver };

  Stage begin_step(bool finishing);
  Collective& shards() const { return shards_ ? *shards_ : one_shard(); }
  bool keeps_bins() const { return plan_.keep != ISO_KEEP_FLOATS; }
  void open_backend_for(Device data_device);
  void start_columns(const Schema& schema, int32_t columns);
  RowSource conform(const Matrix& batch, const std::string& part, Floats& owner) const;
  void check_codes(const RowSource& rows, const Schema& own, const Alignment& alignment,
                   const std::string& part) const;

  std::unique_ptr<Matrix> read_as_reference(const Matrix& batch) const;
  CountedRows counted_rows(const Matrix& batch, const RowSource& rows) const;
  void survey(const Matrix& batch, const std::string& part);
  std::vector<int32_t> columns_of(const Matrix& batch) const;
  void survey_rounding(const Matrix& batch);
  void append_exact(const Matrix& batch);
  std::vector<int64_t> join_schemas();
  void end_survey();
  Stage next_stage();

  BuildPlan plan_;
  std::shared_ptr<Collective> shards_;
  Stage stage_ = Stage::kSurvey;
  std::shared_ptr<Backend> backend_;
  std::shared_ptr<Memory> cache_;  // null: the back end's own memory

  int passes_ = 0;                         // that have ended
  size_t given_ = 0;                       // batches in this pass
  size_t filled_ = 0;                      // those of them that have rows
  int64_t row_ = 0;                        // rows in this pass
  std::vector<Fingerprint> fingerprints_;  // of the first pass's batches that have rows
  int64_t rows_ = 0;
  int64_t present_ = 0;  // values
  bool any_sparse_ = false;
  bool open_ended_ = false;  // as in Schema, of any batch
  Reading reading_ = {.zeros = ZeroForm::kUnknown};

  JoinedSchema joined_;
  JoinedSchema of_empty_batches_;  // for when there are no rows at all
  Schema schema_;                  // that batches conform to; without categories in the survey
  int32_t columns_ = 0;
  JoinedFields fields_;

  std::vector<uint32_t> flags_;
  Magnitudes weights_ = {};
  double weight_scale_ = 0;  // in the survey, a guess from the first batch
  CutsReference lent_;
  std::optional<StreamingQuantiles> quantiles_;

  ExactColumns exact_;
  std::optional<FeatureStore> store_;
};

}  // namespace isoboost
