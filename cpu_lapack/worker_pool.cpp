#include "cpu_lapack/worker_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <fstream>
#include <mutex>
#include <thread>
#include <vector>

#include "cpu_lapack/environment.h"

namespace hybrid::cpu {
namespace {

// Panel steps call parallel_for every few microseconds, which is less than it takes to wake a
// thread.
constexpr auto kSpinTime = std::chrono::microseconds(100);

template <class Condition>
bool spin_until(Condition holds) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

// The control group's CPU quota in cores, or 0 where there is none.
Index quota_cores() {
  Index quota = 0, period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? ceil_div(quota, period) : 0;
}

struct Job {
  const std::function<void(Index)>& task;
  const Index count;
  int vacancies;
  std::atomic<Index> next{0};
  std::atomic<int> workers{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error{};

  void run() noexcept {
    try {
      for (Index i = next++; i < count && !failed; i = next++) task(i);
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
};

class Pool {
 public:
  void run(Job& job) {
    post(job);
    job.run();
    std::unique_lock lock(mutex_);
    withdraw(job);
    lock.unlock();
    const auto left = [&] { return job.workers == 0; };
    if (spin_until(left)) return;
    lock.lock();
    worker_left_.wait(lock, left);
  }

 private:
  void post(Job& job) {
    const int wanted = job.vacancies;
    std::unique_lock lock(mutex_);
    for (; started_ < wanted; ++started_) std::thread([this] { work(); }).detach();
    jobs_.push_back(&job);
    has_jobs_ = true;
    lock.unlock();
    for (int i = 0; i < wanted; ++i) job_posted_.notify_one();
  }

  void withdraw(Job& job) {
    jobs_.erase(std::remove(jobs_.begin(), jobs_.end(), &job), jobs_.end());
    has_jobs_ = !jobs_.empty();
  }

  [[noreturn]] void work() {
    const GradualUnderflow underflow;
    const auto has_jobs = [&] { return has_jobs_.load(); };
    while (true) {
      const bool seen = spin_until(has_jobs);
      std::unique_lock lock(mutex_);
      if (seen && !has_jobs()) continue;
      job_posted_.wait(lock, has_jobs);
      Job& job = *jobs_.front();
      ++job.workers;
      if (--job.vacancies == 0) withdraw(job);
      lock.unlock();
      job.run();
      lock.lock();
      withdraw(job);
      --job.workers;
      worker_left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable job_posted_, worker_left_;
  std::vector<Job*> jobs_;
  std::atomic<bool> has_jobs_{false};
  int started_ = 0;
};

// Never destroyed, as its workers outlive main(). A forked child has no workers, and starts anew.
Pool& pool() {
  static Pool* current = [] {
    pthread_atfork(nullptr, nullptr, [] { current = new Pool; });
    return new Pool;
  }();
  return *current;
}

}  // namespace

int available_cores() {
  static const int cores = [] {
    cpu_set_t allowed;
    const Index by_affinity = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                                  ? CPU_COUNT(&allowed)
                                  : Index(std::thread::hardware_concurrency());
    const Index by_quota = quota_cores();
    return int(max(by_quota > 0 ? min(by_affinity, by_quota) : by_affinity, 1));
  }();
  return cores;
}

void parallel_for(Index count, int threads, const std::function<void(Index)>& task) {
  Job job{task, count, int(min(count, min(threads, available_cores()))) - 1};
  if (job.vacancies > 0) {
    pool().run(job);
  } else {
    job.run();
  }
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace hybrid::cpu
