// The process's worker threads, and the cores that they share with all callers. Workers start at
// first use and sleep when idle.
#pragma once

#include <functional>

#include "device/scalar.h"

namespace hybrid::cpu {

// The cores that this process may use, given its affinity and its CPU quota at first use.
int available_cores();
// Takes the place of that count, so that a small machine can test a large pool. Call it first.
void assume_cores(int cores);

// Runs task(0) … task(count − 1) on at most `threads` threads, of which the caller takes task 0.
// Returns when all have ended, or rethrows the first exception. Concurrent and nested calls share
// the workers, so a task must not wait for another.
void parallel_for(Index count, int threads, const std::function<void(Index)>& task);

// A thread that computes waits for a free core. One that drives a device never does: another
// device's thread, which holds a core, may be waiting for it through a collective.
enum class Role { computes, drives_device };

// Counts this thread against available_cores(), unless it already counts. Workers make way for it.
class CoreClaim {
 public:
  explicit CoreClaim(Role role);
  ~CoreClaim();
  CoreClaim(const CoreClaim&) = delete;

  static bool held();

 private:
  const bool outermost_;
};

// Lets the threads that wait for a core go first, if this one has had its turn. parallel_for does
// so between tasks.
void share_core();

struct ThreadCounts {
  int workers;
  // The most threads that computed at one time.
  int most_computing;
};
ThreadCounts thread_counts();

// While one lives, idle workers stay awake for longer: waking them takes as long as a small job.
class WorkersOnCall {
 public:
  WorkersOnCall();
  ~WorkersOnCall();
  WorkersOnCall(const WorkersOnCall&) = delete;
};

}  // namespace hybrid::cpu
