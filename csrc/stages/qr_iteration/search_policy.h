// Whether the search of a deflation window may end at its first lull. That spares the host a third
// of the window, but costs sweeps where much deflates later, as with eigenvalues along a line.
#pragma once

#include "cpu_lapack/window.h"

namespace hybrid {

class SearchPolicy {
  // Now and then a whole search shows what the others miss. Older ones count for less.
  static constexpr int kMoreBriefEachTime = 3;
  static constexpr double kMemory = 0.8;
  // What is missed deflates in a later window, so this share costs hardly a sweep.
  static constexpr double kHarmlessShare = 0.15;

 public:
  cpu::Search next() const {
    return brief_ < brief_in_a_row_ ? cpu::Search::until_lull : cpu::Search::whole;
  }

  template <class T>
  void learn(cpu::Search search, const cpu::Deflation<T>& deflation) {
    if (search == cpu::Search::until_lull) {
      ++brief_;
    } else if (deflation.deflated > 0) {
      deflated_ = kMemory * deflated_ + double(deflation.deflated);
      after_lull_ = kMemory * after_lull_ + double(deflation.after_lull);
      const bool misses_little = after_lull_ < kHarmlessShare * deflated_;
      brief_ = 0, brief_in_a_row_ = misses_little ? brief_in_a_row_ + kMoreBriefEachTime : 0;
    }
  }

 private:
  double deflated_ = 0, after_lull_ = 0;
  int brief_ = 0, brief_in_a_row_ = 0;
};

}  // namespace hybrid
