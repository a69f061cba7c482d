// What one solve did, for the log line and for error messages.
#pragma once

#include <chrono>
#include <string>
#include <utility>
#include <vector>

namespace hybrid {

class Report {
 public:
  // Ends the current stage. Stages of one name add up.
  void begin_stage(const char* name);
  const char* stage() const { return stage_; }
  // Adds to a named tally, such as "sweeps".
  void count(const char* name, double amount = 1) { add(counts_, name, amount); }
  // Returns work(), and adds its microseconds to a tally.
  template <class Work>
  auto timed(const char* name, Work work) {
    const auto start = Clock::now();
    auto result = work();
    count(name, std::chrono::duration<double, std::micro>(Clock::now() - start).count());
    return result;
  }
  // "balance=0.1ms schur=20.3ms total=20.4ms sweeps=12", without the stage that is still open.
  std::string summary() const;

 private:
  using Clock = std::chrono::steady_clock;
  using Tally = std::vector<std::pair<std::string_view, double>>;
  static void add(Tally& tally, std::string_view name, double amount);

  const char* stage_ = "setup";
  Clock::time_point stage_start_ = Clock::now();
  Tally milliseconds_, counts_;
};

}  // namespace hybrid
