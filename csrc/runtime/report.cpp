#include "runtime/report.h"

#include <iomanip>
#include <sstream>

namespace hybrid {

void Report::add(Tally& tally, std::string_view name, double amount) {
  for (auto& [known, sum] : tally) {
    if (known == name) {
      sum += amount;
      return;
    }
  }
  tally.emplace_back(name, amount);
}

void Report::begin_stage(const char* name) {
  const auto now = Clock::now();
  add(milliseconds_, stage_, std::chrono::duration<double, std::milli>(now - stage_start_).count());
  stage_ = name;
  stage_start_ = now;
}

std::string Report::summary() const {
  std::ostringstream line;
  line.imbue(std::locale::classic());
  line << std::fixed << std::setprecision(2);
  double total = 0;
  for (const auto& [name, time] : milliseconds_) {
    line << name << '=' << time << "ms ";
    total += time;
  }
  line << "total=" << total << "ms" << std::setprecision(0);
  for (const auto& [name, amount] : counts_) line << ' ' << name << '=' << amount;
  return line.str();
}

}  // namespace hybrid
