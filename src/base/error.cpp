#include "base/error.h"

#include <algorithm>
#include <deque>

#include "base/system.h"

namespace isoboost {
namespace {

// A C program need never read its warnings, so the queue is bounded.
constexpr size_t kMaxUnread = 256;

std::deque<std::string>& unread_warnings() { return os::per_thread<std::deque<std::string>>(); }

}  // namespace

void warn(std::string message) {
  std::deque<std::string>& unread = unread_warnings();
  if (unread.size() < kMaxUnread && std::ranges::find(unread, message) == unread.end()) {
    unread.push_back(std::move(message));
  }
}

void discard_warnings() { unread_warnings().clear(); }

std::optional<std::string> take_warning() {
  std::deque<std::string>& unread = unread_warnings();
  if (unread.empty()) return std::nullopt;
  std::string message = std::move(unread.front());
  unread.pop_front();
  return message;
}

}  // namespace isoboost
