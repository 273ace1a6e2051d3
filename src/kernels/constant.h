// Turns a run-time choice into a template argument.
#pragma once

namespace isoboost {

// The visit_* functions pass one of these to a generic lambda, which reads decltype(x)::value.
template <auto kValue>
struct Constant {
  static constexpr auto value = kValue;
};

}  // namespace isoboost
