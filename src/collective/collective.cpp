#include "collective/collective.h"

#include <algorithm>
#include <functional>

#include "base/error.h"

namespace isoboost {
namespace {

// Up to this many values go whole to every shard, which takes one exchange instead of two.
constexpr size_t kMostValuesSentWhole = 4096;

void require_size(const Message& message, std::span<int64_t> values) {
  if (message.size() == values.size_bytes()) return;
  throw InvalidArgument("one shard sums ", values.size_bytes(), " bytes and another ",
                        message.size(), ", but all need the same columns and parameters");
}

void set_to_sum(const std::vector<Message>& messages, std::span<int64_t> values) {
  std::ranges::fill(values, 0);
  for (const Message& message : messages) {
    require_size(message, values);
    for (size_t i = 0; i < values.size(); ++i) {
      uint64_t term = 0;
      std::memcpy(&term, message.data() + i * sizeof(term), sizeof(term));
      values[i] = static_cast<int64_t>(values[i] + term);
    }
  }
}

}  // namespace

std::vector<Message> Collective::all_gather(Message message) {
  std::vector<Message> copies(shards() - 1, message);
  copies.push_back(std::move(message));
  return all_to_all(std::move(copies));
}

void Collective::all_reduce(Memory& memory, std::span<int64_t> values) {
  if (memory.device().is_cpu()) return all_reduce(values);
  std::vector<int64_t> host = download(memory, values.data(), values.size());
  all_reduce(host);
  memory.transfer(values.data(), host.data(), values.size_bytes());
}

// Each shard sums one slice and sends it back, so its traffic does not grow with their number.
void Collective::all_reduce(std::span<int64_t> values) {
  const size_t count = shards();
  if (count <= 2 || values.size() <= kMostValuesSentWhole) {
    return set_to_sum(all_gather(to_message(values.data(), values.size())), values);
  }
  const auto slice = [&](size_t shard) {
    const size_t first = values.size() * shard / count;
    return values.subspan(first, values.size() * (shard + 1) / count - first);
  };
  std::vector<Message> messages(count);
  for (size_t shard = 0; shard < count; ++shard) {
    messages[shard] = to_message(slice(shard).data(), slice(shard).size());
  }
  const std::span<int64_t> own = slice(rank());
  set_to_sum(all_to_all(std::move(messages)), own);
  messages = all_gather(to_message(own.data(), own.size()));
  for (size_t shard = 0; shard < count; ++shard) {
    require_size(messages[shard], slice(shard));
    std::memcpy(slice(shard).data(), messages[shard].data(), messages[shard].size());
  }
}

uint64_t Collective::all_reduce_max(uint64_t value) {
  return std::ranges::max(all_gather_values(*this, value));
}

Buffer<float> Collective::all_to_all_floats(Memory& memory,
                                            std::span<const std::span<const float>> pieces) {
  std::vector<Message> messages;
  for (const auto piece : pieces) {
    Message& message = messages.emplace_back(piece.size_bytes());
    memory.transfer(message.data(), piece.data(), message.size());
  }
  std::vector<float> values;
  for (const Message& message : all_to_all(std::move(messages))) append_message(message, values);
  return upload(memory, values);
}

int64_t odd_shard(Collective& shards, Message own) {
  const std::vector<Message> all = shards.all_gather(std::move(own));
  const auto before = std::adjacent_find(all.begin(), all.end(), std::not_equal_to());
  return before == all.end() ? 0 : before - all.begin() + 1;
}

void refuse_stray_message() {
  throw InvalidArgument(
      "a message from another shard has the wrong size, but all must make the same calls in the "
      "same order, with the same parameters");
}

Collective& one_shard() {
  static OneShard shard;
  return shard;
}

}  // namespace isoboost
