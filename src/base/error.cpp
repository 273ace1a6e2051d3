#include "base/error.h"

#include <algorithm>
#include <deque>

namespace isoboost {
namespace {

// A C program need never read its warnings, so the queue is bounded.
constexpr size_t kMaxUnread = 256;
thread_local std::deque<std::string> unread;

}  // namespace

void warn(std::string message) {
  if (unread.size() < kMaxUnread && std::ranges::find(unread, message) == unread.end()) {
    unread.push_back(std::move(message));
  }
}

void discard_warnings() { unread.clear(); }

std::optional<std::string> take_warning() {
  if (unread.empty()) return std::nullopt;
  std::string message = std::move(unread.front());
  unread.pop_front();
  return message;
}

}  // namespace isoboost
