// A collective whose messages the caller carries.
#include <algorithm>
#include <mutex>

#include "capi/boundary.h"
#include "collective/nccl.h"

using namespace isoboost;
using namespace isoboost::capi;

namespace isoboost::capi {

class CallerCollective final : public Collective {
 public:
  CallerCollective(int rank, int shards, IsoExchange carry, void* context)
      : rank_(rank), shards_(shards), carry_(carry), context_(context) {}

  int shards() const override { return shards_; }
  int rank() const override { return rank_; }

  std::vector<Message> all_to_all(std::vector<Message> messages) override {
    std::vector<IsoBytes> outgoing;
    outgoing.reserve(messages.size());
    for (const Message& message : messages)
      outgoing.push_back({message.data(), std::ssize(message)});
    return carry(outgoing);
  }

  std::vector<Message> all_gather(Message message) override {
    return carry(std::vector<IsoBytes>(shards_, {message.data(), std::ssize(message)}));
  }

  using Collective::all_reduce;
  void all_reduce(Memory& memory, std::span<int64_t> values) override {
    auto& backend = dynamic_cast<Backend&>(memory);
    if (!std::exchange(chose_transport_, true)) start_nccl(backend);
    if (!nccl_) return Collective::all_reduce(memory, values);
    if (backend.device() != nccl_gpu_) {
      throw InvalidArgument("device has changed, but this collective sums on GPU ",
                            nccl_gpu_.ordinal);
    }
    const ReduceBuffer buffer = {&backend, values};
    nccl_->all_reduce({&buffer, 1});
  }

  void set_encrypted() { encrypted_ = true; }

  void abort() {
    const std::lock_guard lock(mutex_);
    aborted_ = true;
    if (nccl_) nccl_->abort();
    sole_use_ = nullptr;
  }

 private:
  std::vector<Message> carry(const std::vector<IsoBytes>& outgoing) {
    if (aborted_) throw InvalidArgument("the collective has ended, so no shard can be reached");
    // A function in another language that is interrupted may return anything, and set nothing.
    std::vector<IsoBytes> incoming(shards_, {nullptr, -1});
    const bool failed = carry_(context_, outgoing.data(), incoming.data()) != 0;
    if (const IsoBytes cause = incoming[0]; failed && cause.size > 0) {
      throw Error(ISO_SHARD_FAILED, std::string(static_cast<const char*>(cause.data), cause.size));
    }
    if (failed || std::ranges::any_of(incoming, [](IsoBytes each) { return each.size < 0; })) {
      throw Error(ISO_SHARD_FAILED, "the exchange with the other shards failed or was interrupted");
    }
    std::vector<Message> messages;
    messages.reserve(incoming.size());
    for (const auto [data, size] : incoming) {
      messages.push_back(to_message(static_cast<const std::byte*>(data), size));
    }
    return messages;
  }

  bool all_say(bool yes) { return all_reduce_max(!yes) == 0; }

  // NCCL itself refuses workers that share a GPU.
  void start_nccl(Backend& backend) {
    // Two communicators on one stream would deadlock if workers queued their sums in other orders.
    static std::atomic<bool> in_use = false;
    const bool wanted =
        backend.device().is_gpu() && (encrypted_ ? nccl_is_forced() : wants_nccl(shards_));
    const bool able = wanted && !in_use.exchange(true);
    if (able) {
      const std::lock_guard lock(mutex_);
      sole_use_.reset(&in_use, [](std::atomic<bool>* flag) { *flag = false; });
    }
    if (!all_say(able)) return;
    std::string failure = "NCCL did not start on another worker";
    const auto succeeds = [&](auto step) {
      try {
        step();
      } catch (const DeviceError& error) {
        if (nccl_is_forced()) throw;
        failure = error.what();
        return false;
      }
      return true;
    };
    Nccl::Id id = {};
    std::unique_ptr<Nccl> nccl;
    if (all_say(rank_ > 0 || succeeds([&] { id = Nccl::make_id(); }))) {
      id = all_gather_values(*this, id)[0];
      if (all_say(succeeds([&] { nccl = std::make_unique<Nccl>(backend, id, rank_, shards_); }))) {
        const std::lock_guard lock(mutex_);
        nccl_ = std::move(nccl);
        nccl_gpu_ = backend.device();
        if (aborted_) nccl_->abort();
        return;
      }
    }
    warn(failure + ". Summing through the host, which gives the same model");
  }

  int rank_;
  int shards_;
  IsoExchange carry_;
  void* context_;
  bool encrypted_ = false;
  bool chose_transport_ = false;
  Device nccl_gpu_;
  std::mutex mutex_;  // between `abort` and the start of NCCL
  std::shared_ptr<std::atomic<bool>> sole_use_;
  std::unique_ptr<Nccl> nccl_;
  std::atomic<bool> aborted_ = false;
};

}  // namespace isoboost::capi

IsoStatus isoboost_collective_create(int32_t rank, int32_t shards, IsoExchange exchange,
                                     void* context, IsoCollective** out) {
  return guarded([&] {
    required(out, "out");
    if (rank < 0 || rank >= shards) {
      throw InvalidArgument("rank is ", rank, ", but it must be at least 0 and below ", shards,
                            ", the number of shards");
    }
    *out = new IsoCollective{
        std::make_shared<CallerCollective>(rank, shards, required(exchange, "exchange"), context)};
  });
}

IsoStatus isoboost_collective_set_encrypted(IsoCollective* collective) {
  return guarded([&] {
    dynamic_cast<CallerCollective&>(*required(collective, "collective")->shards).set_encrypted();
  });
}

IsoStatus isoboost_collective_abort(IsoCollective* collective) {
  return guarded([&] {
    dynamic_cast<CallerCollective&>(*required(collective, "collective")->shards).abort();
  });
}

void isoboost_collective_free(IsoCollective* collective) { delete collective; }

IsoStatus isoboost_matrix_number_rows(IsoMatrix* matrix, int64_t first, const IsoArray* numbers) {
  return changing(matrix, [&](Matrix& self) {
    const auto listed = read_array(numbers, "numbers");
    self.number_rows(first, listed ? read_integers(*listed, "numbers") : std::vector<int64_t>());
  });
}
