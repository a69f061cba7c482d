#include "cpu_lapack/worker_pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "cpu_lapack/environment.h"
#include "cpu_lapack/host_limits.h"

namespace hybrid::cpu {
namespace {

using Clock = std::chrono::steady_clock;
using Lock = std::unique_lock<std::mutex>;

// Panel steps call parallel_for every few microseconds, which is less than it takes to wake a
// thread.
constexpr auto kSpinTime = std::chrono::microseconds(100);
// Longer than a round of a merged batch takes.
constexpr auto kSpinTimeOnCall = std::chrono::microseconds(2000);
// How long a thread keeps its core while others wait for one.
constexpr auto kTurn = std::chrono::milliseconds(5);

// Leaves the core to its other hardware thread for a moment.
void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

struct Claim {
  bool held = false;
  Role role = Role::computes;
  Clock::time_point since{};
};
thread_local Claim own_claim;

struct Job {
  const std::function<void(Index)>& task;
  const Index count;
  int vacancies;
  // The first task is the caller's.
  std::atomic<Index> next{1};
  std::atomic<int> workers{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error{};

  // Runs a task, if one is left.
  bool step() noexcept { return step(next++); }
  bool step(Index i) noexcept {
    if (i >= count || failed) return false;
    try {
      task(i);
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
    return true;
  }

  void run_as_caller() noexcept {
    for (bool ran = step(0); ran; ran = step()) share_core();
  }
};

class Pool {
 public:
  int cores() {
    if (cores_ == 0) assume_cores(int(min(affinity_cores(), quota_cores())));
    return cores_;
  }
  void assume_cores(int cores) {
    int unknown = 0;
    cores_.compare_exchange_strong(unknown, cores);
  }

  ThreadCounts counts() {
    const Lock lock(mutex_);
    return {started_, most_computing_};
  }

  void claim_core(Role role) {
    cores();
    Lock lock(mutex_);
    wait_for_core(lock, role);
  }

  void return_core() {
    const Lock lock(mutex_);
    release_core();
  }

  void share_core() {
    if (!crowded_ || !own_claim.held || own_claim.role == Role::drives_device) return;
    if (Clock::now() < own_claim.since + kTurn) return;
    Lock lock(mutex_);
    release_core();
    wait_for_core(lock, Role::computes);
  }

  void put_on_call(int change) { on_call_ += change; }

  void run(Job& job) {
    post(job);
    job.run_as_caller();
    Lock lock(mutex_, std::defer_lock);
    take(lock);
    jobs_.erase(std::find(jobs_.begin(), jobs_.end(), &job));
    update_flags();
    lock.unlock();
    const auto left = [&] { return job.workers == 0; };
    if (spin_until(left)) return;
    lock.lock();
    // A worker of this job may be waiting for a core itself.
    release_core();
    worker_left_.wait(lock, left);
    wait_for_core(lock, own_claim.role);
  }

 private:
  template <class Condition>
  bool spin_until(Condition holds) const {
    const auto start = Clock::now();
    for (; !holds(); relax()) {
      if (Clock::now() > start + (on_call_ > 0 && !crowded_ ? kSpinTimeOnCall : kSpinTime))
        return false;
    }
    return true;
  }
  // All of a job's workers want the lock at once, and would wake one another in turn.
  void take(Lock& lock) const {
    if (!spin_until([&] { return lock.try_lock(); })) lock.lock();
  }

  int waiting() const { return int(next_ticket_ - served_ticket_); }
  int spare_cores() const { return cores_ - computing_ - driving_ - waiting(); }

  // Spinning and working threads read these without the lock.
  void update_flags() {
    const auto set = [](std::atomic<bool>& flag, bool value) {
      if (flag != value) flag = value;
    };
    set(crowded_, spare_cores() < 0);
    set(has_vacancies_,
        std::any_of(jobs_.begin(), jobs_.end(), [](Job* job) { return job->vacancies > 0; }));
  }

  void offer_cores() {
    update_flags();
    if (waiting() > 0) core_freed_.notify_all();
    if (has_vacancies_ && spare_cores() > 0) job_posted_.notify_one();
  }

  void take_core(Role role) {
    ++(role == Role::computes ? computing_ : driving_);
    most_computing_ = max(most_computing_, computing_);
    own_claim = {true, role, Clock::now()};
  }

  void wait_for_core(Lock& lock, Role role) {
    if (role == Role::computes) {
      const unsigned ticket = next_ticket_++;
      // One thread may always compute, however many drive devices.
      const auto is_turn = [&] {
        return served_ticket_ == ticket && (computing_ + driving_ < cores_ || computing_ == 0);
      };
      if (!is_turn()) update_flags();
      core_freed_.wait(lock, is_turn);
      ++served_ticket_;
    }
    take_core(role);
    offer_cores();
  }

  void release_core() {
    --(own_claim.role == Role::computes ? computing_ : driving_);
    own_claim.held = false;
    offer_cores();
  }

  void post(Job& job) {
    Lock lock(mutex_);
    int wanted = job.vacancies;
    for (const Job* other : jobs_) wanted += other->vacancies + other->workers;
    try {
      for (; started_ < min(wanted, cores_ - 1); ++started_)
        std::thread([this] { work(); }).detach();
    } catch (const std::system_error&) {
      // The process is out of threads, and the job gets done by those that it has.
    }
    jobs_.push_back(&job);
    update_flags();
    const int to_wake = min(job.vacancies, spare_cores());
    lock.unlock();
    for (int i = 0; i < to_wake; ++i) job_posted_.notify_one();
  }

  // Helps the job that has the fewest workers, until it ends or the core is needed.
  void help(Lock& lock) {
    Job& job = **std::min_element(jobs_.begin(), jobs_.end(), [](Job* a, Job* b) {
      return a->vacancies > 0 && (b->vacancies == 0 || a->workers < b->workers);
    });
    ++job.workers;
    --job.vacancies;
    update_flags();
    lock.unlock();
    bool has_tasks = true;
    {
      const SerialBlasThread serial_blas;
      while (has_tasks && !crowded_) has_tasks = job.step();
    }
    take(lock);
    job.vacancies = has_tasks ? job.vacancies + 1 : 0;
    update_flags();
    --job.workers;
    worker_left_.notify_all();
  }

  [[noreturn]] void work() {
    pthread_setname_np(pthread_self(), "hybrid-worker");
    take_process_affinity();
    const GradualUnderflow underflow;
    Lock lock(mutex_);
    while (true) {
      job_posted_.wait(lock, [&] { return has_vacancies_ && spare_cores() > 0; });
      take_core(Role::computes);
      for (bool expects_work = true; expects_work && !crowded_;) {
        if (has_vacancies_) {
          help(lock);
        } else {
          lock.unlock();
          expects_work = spin_until([&] { return has_vacancies_ || crowded_; });
          take(lock);
        }
      }
      release_core();
    }
  }

  alignas(64) std::atomic<int> cores_{0};
  std::atomic<int> on_call_{0};
  std::atomic<bool> crowded_{false};
  alignas(64) std::atomic<bool> has_vacancies_{false};
  alignas(64) std::mutex mutex_;
  std::condition_variable job_posted_, worker_left_, core_freed_;
  std::vector<Job*> jobs_;
  int started_ = 0, computing_ = 0, driving_ = 0, most_computing_ = 0;
  // Threads get a core in the order in which they asked.
  unsigned next_ticket_ = 0, served_ticket_ = 0;
};

// Never destroyed, as its workers outlive main(). A forked child has no workers, and starts anew.
Pool* pool = [] {
  pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
  return new Pool;
}();

}  // namespace

int available_cores() { return pool->cores(); }
void assume_cores(int cores) { pool->assume_cores(cores); }
void share_core() { pool->share_core(); }
ThreadCounts thread_counts() { return pool->counts(); }

CoreClaim::CoreClaim(Role role) : outermost_(!own_claim.held) {
  if (outermost_) pool->claim_core(role);
}

CoreClaim::~CoreClaim() {
  if (outermost_) pool->return_core();
}

WorkersOnCall::WorkersOnCall() { pool->put_on_call(1); }
WorkersOnCall::~WorkersOnCall() { pool->put_on_call(-1); }

bool CoreClaim::held() { return own_claim.held; }

void parallel_for(Index count, int threads, const std::function<void(Index)>& task) {
  Job job{task, count, int(min(count, min(threads, available_cores()))) - 1};
  if (job.vacancies > 0) {
    const CoreClaim claim(Role::computes);
    pool->run(job);
  } else {
    job.run_as_caller();
  }
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace hybrid::cpu
