// The rows that shape the cuts of numeric features, among which those of weight zero are not.
#pragma once

#include "data/input.h"

namespace isoboost {

// Categories are found in all rows, since a code cannot share the bin of another.
class CountedRows {
 public:
  // `all` must be floats. They are copied only if some weight is zero. `weights` may be null.
  CountedRows(Backend& backend, const RowSource& all, const float* weights);

  bool leaves_some_out() const { return leaves_some_out_; }
  RowSource rows() const { return leaves_some_out_ ? copy_.source() : all_; }
  const float* weights() const { return leaves_some_out_ ? copied_weights_.data() : weights_; }

  // The results of ask(requests, counted) in the order of the requests. `counted` says whether
  // those requests are to be answered from these rows or from all.
  template <class Request, class Ask>
  auto answer(std::span<const Request> requests, Ask ask) const {
    if (!leaves_some_out_) return ask(requests, true);
    decltype(ask(requests, true)) answers(requests.size());
    for (const bool categorical : {false, true}) {
      std::vector<Request> some;
      for (const Request& request : requests) {
        if (request.categorical == categorical) some.push_back(request);
      }
      if (some.empty()) continue;
      auto found = ask(std::span<const Request>(some), !categorical);
      for (size_t i = 0, next = 0; i < requests.size(); ++i) {
        if (requests[i].categorical == categorical) answers[i] = std::move(found[next++]);
      }
    }
    return answers;
  }

 private:
  RowSource all_;
  const float* weights_;
  bool leaves_some_out_ = false;
  Floats copy_ = {};
  Buffer<float> copied_weights_;
};

}  // namespace isoboost
