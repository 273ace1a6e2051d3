// The stable counting sort that transposes sparse matrices.
#pragma once

#include <utility>
#include <vector>

#include "base/parallel.h"

namespace isoboost::cpu {

// The number of threads that can each keep a counter for every group, without the counters costing
// more than the items.
inline int64_t counting_parts(int threads, int64_t items, int64_t groups) {
  return std::clamp<int64_t>(items / (4 * groups + 16384), 1, threads);
}

// visit(line, emit) calls emit(group, payload...) for each item of a line, and does so alike when
// called again. place(position, payload...) then gets each item's place, by group and within that
// in their order. Returns where each group starts, and then the number of items.
template <class Visit, class Place>
std::vector<uint32_t> group_items(int threads, int64_t lines, int64_t items, int64_t groups,
                                  Visit visit, Place place) {
  const int64_t parts = counting_parts(threads, items, groups);
  std::vector<uint32_t> cursors(parts * groups);
  const auto for_each_item = [&](auto work) {
    parallel_for(threads, parts, [&](int64_t part, int /*thread*/) {
      uint32_t* own = cursors.data() + part * groups;
      const int64_t end = lines * (part + 1) / parts;
      for (int64_t line = lines * part / parts; line < end; ++line) {
        if (line % 64 == 0) check_interrupt();
        visit(line, [&](uint32_t group, auto... payload) { work(own[group]++, payload...); });
      }
    });
  };
  for_each_item([](uint32_t /*position*/, auto... /*payload*/) {});
  std::vector<uint32_t> starts(groups + 1);
  uint32_t total = 0;
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t part = 0; part < parts; ++part) {
      const uint32_t count = std::exchange(cursors[part * groups + group], total);
      total += count;
    }
    starts[group + 1] = total;
  }
  for_each_item(place);
  return starts;
}

}  // namespace isoboost::cpu
