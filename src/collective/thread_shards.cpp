#include "collective/thread_shards.h"

#include <chrono>
#include <thread>

#include "base/error.h"
#include "base/float_mode.h"

namespace isoboost {
namespace {

// What a meeting is for. A sum's topic is kSum plus its size.
enum Topic : uint8_t { kExchange, kDeal, kSum };

// A level of a tree takes a GPU less time than a few sleeps and wakes take its thread.
template <class Ready>
bool soon(Ready ready) {
  using Clock = std::chrono::steady_clock;
  for (const auto end = Clock::now() + std::chrono::microseconds(300); Clock::now() < end;) {
    if (ready()) return true;
  }
  return false;
}

// Calls visit(near, far) for the links of a binomial tree, from its leaves to the first share.
template <class Visit>
void climb(std::span<const Share> shares, Visit visit) {
  for (size_t step = 1; step < shares.size(); step *= 2) {
    for (size_t i = 0; i + step < shares.size(); i += 2 * step) visit(shares[i], shares[i + step]);
  }
}

void add_into_first(std::span<const Share> shares) {
  climb(shares, [](const Share& near, const Share& far) {
    const Buffer<int64_t> arrived(*near.backend, near.values.size());
    far.backend->send(*near.backend, arrived.data(), far.values.data(), arrived.bytes());
    near.backend->add_integers(near.values.data(), arrived.data(), std::ssize(arrived));
  });
}

void copy_from_first(std::span<const Share> shares) {
  std::vector<std::pair<Share, Share>> links;
  climb(shares, [&](const Share& near, const Share& far) { links.emplace_back(near, far); });
  for (; !links.empty(); links.pop_back()) {
    const auto& [near, far] = links.back();
    near.backend->send(*far.backend, far.values.data(), near.values.data(),
                       far.values.size_bytes());
  }
}

Nccl* start_nccl(const std::vector<int>& gpus) {
  try {
    return wants_nccl(static_cast<int>(gpus.size())) ? &Nccl::of_gpus(gpus) : nullptr;
  } catch (const DeviceError& error) {
    if (nccl_is_forced()) throw;
    warn(concat(error.what(), ". Using peer copies, which give the same model"));
    return nullptr;
  }
}

[[noreturn]] void refuse_disorder() {
  throw Error(ISO_INTERNAL_ERROR, "the shards did not make the same calls in the same order");
}

}  // namespace

class ThreadShards::Member final : public Collective {
 public:
  Member(ThreadShards& group, int rank, std::shared_ptr<Backend> backend)
      : group_(group), rank_(rank), backend_(std::move(backend)) {
    if (on_gpu()) turn_ = std::unique_lock(group.turns_[backend_->device()], std::defer_lock);
  }

  int shards() const override { return group_.size(); }
  int rank() const override { return rank_; }

  std::vector<Message> all_to_all(std::vector<Message> messages) override {
    messages_ = std::move(messages);
    group_.meet(*this, kExchange, [&] {
      for (int a = 0; a < shards(); ++a) {
        for (int b = 0; b < a; ++b) std::swap(peer(a).messages_[b], peer(b).messages_[a]);
      }
    });
    return std::move(messages_);
  }

  using Collective::all_reduce;
  void all_reduce(Memory& memory, std::span<int64_t> values) override {
    share_ = {&dynamic_cast<Backend&>(memory), values};
    group_.meet(*this, kSum + values.size(), [&] {
      if (!values.empty()) group_.sum_shares();
    });
  }

  Buffer<float> all_to_all_floats(Memory& memory,
                                  std::span<const std::span<const float>> pieces) override {
    share_ = {&dynamic_cast<Backend&>(memory), {}};
    pieces_ = pieces;
    group_.meet(*this, kDeal, [&] {
      for (int to = 0; to < shards(); ++to) peer(to).collect_pieces();
    });
    return std::move(dealt_);
  }

  bool on_gpu() const { return backend_->device().is_gpu(); }
  const Share& share() const { return share_; }

  void take_turn() {
    if (on_gpu() && !turn_ && !soon([&] { return turn_.try_lock(); })) turn_.lock();
  }
  void end_turn() {
    if (turn_) turn_.unlock();
  }

  // Returns the thread's warnings.
  std::vector<std::string> perform(const std::function<void(int)>& work) {
    const StandardFloatMode mode;
    take_turn();
    try {
      backend_->while_current([&] { work(rank_); });
    } catch (...) {
      group_.fail(std::current_exception());
    }
    end_turn();
    {
      const std::lock_guard lock(group_.mutex_);
      ++group_.finished_;
    }
    group_.changed_.notify_all();
    std::vector<std::string> warnings;
    while (auto warning = take_warning()) warnings.push_back(std::move(*warning));
    return warnings;
  }

 private:
  Member& peer(int rank) const { return *group_.members_[rank]; }

  void collect_pieces() {
    size_t size = 0;
    for (int from = 0; from < shards(); ++from) size += peer(from).pieces_[rank_].size();
    dealt_ = Buffer<float>(*share_.backend, size);
    float* to = dealt_.data();
    for (int from = 0; from < shards(); ++from) {
      const auto piece = peer(from).pieces_[rank_];
      peer(from).share_.backend->send(*share_.backend, to, piece.data(), piece.size_bytes());
      to += piece.size();
    }
  }

  ThreadShards& group_;
  int rank_;
  std::shared_ptr<Backend> backend_;
  std::unique_lock<std::mutex> turn_;
  // What it brings to a meeting, and takes away.
  std::vector<Message> messages_;
  Share share_ = {};
  std::span<const std::span<const float>> pieces_;
  Buffer<float> dealt_;
};

ThreadShards::ThreadShards(std::vector<std::shared_ptr<Backend>> backends) {
  for (auto& backend : backends) {
    members_.push_back(std::make_unique<Member>(*this, size(), std::move(backend)));
  }
}

ThreadShards::~ThreadShards() = default;

Collective& ThreadShards::member(int rank) { return *members_[rank]; }

void ThreadShards::sum_shares() {
  std::map<Device, std::vector<Share>> by_device;
  for (const auto& member : members_) {
    by_device[member->share().backend->device()].push_back(member->share());
  }
  std::vector<Share> firsts;
  std::vector<int> gpus;
  for (const auto& [device, shares] : by_device) {
    add_into_first(shares);
    firsts.push_back(shares[0]);
    if (device.is_gpu()) gpus.push_back(device.ordinal);
  }
  if (!std::exchange(chose_transport_, true) && !gpus.empty()) nccl_ = start_nccl(gpus);
  if (nccl_) {
    nccl_->all_reduce(firsts);
  } else {
    add_into_first(firsts);
    copy_from_first(firsts);
  }
  for (const auto& [device, shares] : by_device) copy_from_first(shares);
}

void ThreadShards::meet(Member& member, uint64_t topic, const std::function<void()>& combine) {
  std::unique_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  if (arrived_ > 0 && topic != topic_) refuse_disorder();
  topic_ = topic;
  if (++arrived_ == size()) {
    combine();
    arrived_ = 0;
    ++meetings_;
    lock.unlock();
    changed_.notify_all();
    return;
  }
  const auto over = [this, before = meetings_.load()] { return meetings_ != before; };
  lock.unlock();
  member.end_turn();
  if (!member.on_gpu() || !soon(over)) {
    lock.lock();
    changed_.wait(lock, [&] { return over() || failure_ || finished_ > 0; });
    if (!over()) {
      if (failure_) std::rethrow_exception(failure_);
      refuse_disorder();
    }
    lock.unlock();
  }
  member.take_turn();
}

void ThreadShards::fail(std::exception_ptr cause) {
  {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = std::move(cause);
  }
  changed_.notify_all();
}

void ThreadShards::run(const std::function<void(int)>& work) {
  arrived_ = finished_ = 0;
  std::vector<std::vector<std::string>> warnings(size());
  {
    std::vector<std::jthread> threads;
    threads.reserve(size());
    try {
      for (int rank = 1; rank < size(); ++rank) {
        threads.emplace_back([&, rank] { warnings[rank] = members_[rank]->perform(work); });
      }
      warnings[0] = members_[0]->perform(work);
    } catch (...) {
      fail(std::current_exception());
    }
  }
  for (const auto& own : warnings) {
    for (const std::string& warning : own) warn(warning);
  }
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace isoboost
