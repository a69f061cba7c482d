#pragma once

#include <cstddef>

namespace hybrid::cpu {

inline constexpr int kCacheLine = 64;

// A work area, aligned to a cache line. A thread has one at a time, and keeps a small one's memory.
class Scratch {
 public:
  explicit Scratch(std::size_t bytes);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  void* data() const { return data_; }

 private:
  void* data_;
};

}  // namespace hybrid::cpu
