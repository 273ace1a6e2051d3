// Checks that a call is refused, and for the right reason.
#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "base/error.h"

namespace isoboost {

template <class Expected = InvalidArgument, class Call>
testing::AssertionResult is_refused(Call call, std::string_view cause) {
  try {
    call();
  } catch (const Expected& error) {
    if (std::string_view(error.what()).find(cause) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "\"" << error.what() << "\" lacks \"" << cause << "\"";
  }
  return testing::AssertionFailure() << "nothing was thrown for \"" << cause << "\"";
}

}  // namespace isoboost
