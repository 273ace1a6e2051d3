// A matrix's feature values: floats that are binned when training asks, or bins alone.
#pragma once

#include <optional>

#include "binning/bins.h"
#include "collective/collective.h"
#include "data/exact_columns.h"
#include "data/input.h"
#include "data/row_choice.h"

namespace isoboost {

class Features {
 public:
  explicit Features(Floats floats);
  explicit Features(std::shared_ptr<const Bins> bins, int64_t rows);

  int64_t rows() const { return shape_.rows; }
  int32_t columns() const { return shape_.columns; }
  Device device() const { return device_; }
  bool only_bins() const { return !floats_; }

  RowSource source(Memory& memory) const;
  const ExactColumns& exact() const { return exact_; }
  // Only before the features are shared.
  void set_exact(ExactColumns exact) { exact_ = std::move(exact); }
  // These rows, on the same device.
  std::shared_ptr<Features> slice(const RowChoice& rows, int threads) const;

  // Bins for training, made on `backend` if need be. Without `max_bin`, those of a binned matrix
  // or the default number. `weights` is in the back end's memory, or null. New cuts are those of
  // all shards' rows together.
  std::shared_ptr<const Bins> bins(Backend& backend, const Schema& schema, const float* weights,
                                   std::optional<int32_t> max_bin,
                                   Collective& shards = one_shard());

  // Null if floats have not been binned.
  std::shared_ptr<const Bins> existing_bins() const;
  // For when the weights or types that shaped the cuts have changed.
  void forget_derived_bins();

 private:
  std::shared_ptr<Features> slice_rounded(const RowChoice& rows, int threads) const;

  FloatView shape_;  // without its pointer
  Device device_;
  std::optional<Mirrored<float>> floats_;
  Mirrored<uint32_t> starts_{
      Buffer<uint32_t>()};  // these two are empty unless the floats are sparse
  Mirrored<uint32_t> indices_{Buffer<uint32_t>()};
  ExactColumns exact_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Bins> bins_;
  int cut_shards_ = 1;  // whose rows shaped the cuts of derived bins
};

}  // namespace isoboost
