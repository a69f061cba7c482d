// Checks of the worker pool, the limits that it obeys, and forks and exits.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <thread>

#include "cpu_lapack/host_limits.h"
#include "runtime/process.h"
#include "tests/native/checks.h"

namespace hybrid::stress {
namespace {

using namespace std::chrono_literals;

// Returns once `count` threads are here at one time, or throws.
void meet(std::atomic<int>& arrived, int count) {
  ++arrived;
  for (const auto end = std::chrono::steady_clock::now() + 30s; arrived < count;) {
    require(std::chrono::steady_clock::now() < end, "too few threads came to work");
    std::this_thread::sleep_for(100us);
  }
}

void require_whole_pool() {
  const int cores = cpu::available_cores();
  std::atomic<int> arrived{0};
  cpu::parallel_for(cores, cores, [&](Index) { meet(arrived, cores); });
}

// Runs `work` in a forked child, which then leaves by `leave`.
void require_child_passes(const std::function<void()>& work, void (*leave)(int) = _exit) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    try {
      work();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "error in a child: %s\n", error.what());
      _exit(1);
    }
    leave(0);
  }
  int status;
  require(waitpid(child, &status, 0) == child && status == 0, "a child failed or hung");
}

// No thread can get a stack of this size.
void forbid_new_threads() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t(1) << 50);
  pthread_setattr_default_np(&attributes);
}

// Stands for the root of the file system.
struct FakeRoot {
  explicit FakeRoot(const std::map<std::string, std::string>& files) {
    require(mkdtemp(path.data()) != nullptr, "cannot make a folder");
    for (const auto& [name, text] : files) {
      std::filesystem::create_directories(std::filesystem::path(path + name).parent_path());
      std::ofstream(path + name) << text;
    }
  }
  ~FakeRoot() { std::filesystem::remove_all(path); }

  std::string path = std::filesystem::temp_directory_path() / "hybrid-XXXXXX";
};

}  // namespace

void check_pool(const Setup&) {
  const int cores = cpu::available_cores();
  require_whole_pool();

  // Nested loops from three times as many callers as cores.
  std::atomic<int> at_work{0}, done{0};
  const auto leaf = [&](Index) {
    const bool fits = ++at_work <= cores;
    std::this_thread::sleep_for(200us);
    --at_work, ++done;
    require(fits, "more threads were at work than there are cores");
  };
  std::vector<std::future<void>> callers;
  for (int i = 0; i < 3 * cores; ++i) {
    callers.push_back(std::async(std::launch::async, [&] {
      const cpu::CoreClaim claim(cpu::Role::computes);
      cpu::parallel_for(6, cores, [&](Index) { cpu::parallel_for(40, cores, leaf); });
    }));
  }
  for (auto& caller : callers) caller.get();
  require(done == 3 * cores * 6 * 40, "tasks were lost");

  // While endless tasks hold every core, a newcomer gets a turn and a driver does not wait.
  std::atomic<int> arrived{0};
  std::atomic<bool> served{false};
  auto endless = std::async(std::launch::async, [&] {
    cpu::parallel_for(cores, cores, [&](Index) {
      meet(arrived, cores + 2);
      for (; !served; std::this_thread::sleep_for(100us)) cpu::share_core();
    });
  });
  meet(arrived, cores + 1);
  cpu::CoreClaim{cpu::Role::drives_device};
  ++arrived;
  cpu::CoreClaim{cpu::Role::computes};
  served = true;
  endless.get();
  require_whole_pool();
}

void check_limits(const Setup&) {
  constexpr Index kMiB = 1 << 20;
  const std::string memory = "MemTotal: 999999 kB\nMemAvailable: 524288 kB\nSwapFree: 0 kB\n";
  const FakeRoot nested({
      {"/proc/self/cgroup", "0::/pod/job/task\n"},
      {"/proc/self/mountinfo", "30 24 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n"},
      {"/proc/meminfo", memory},
      {"/cg/pod/cpu.max", "800000 100000\n"},
      {"/cg/pod/job/cpu.max", "350000 100000\n"},
      {"/cg/pod/job/task/cpu.max", "max 100000\n"},
      {"/cg/other/cpu.max", "100000 100000\n"},
      {"/cg/pod/memory.max", std::to_string(300 * kMiB)},
      {"/cg/pod/memory.current", std::to_string(250 * kMiB)},
      {"/cg/pod/memory.stat", "inactive_file 10485760\nactive_file 20971520\n"},
      {"/cg/pod/job/memory.max", "max\n"},
  });
  require(cpu::quota_cores(nested.path) == 3, "a nested quota was missed");
  require(cpu::free_memory(nested.path) == 80 * kMiB, "a nested memory limit was missed");

  const FakeRoot container({
      {"/proc/self/cgroup", "5:memory:/box\n4:cpuset:/x\n3:cpu,cpuacct:/box/job\n0::/\n"},
      {"/proc/self/mountinfo",
       "37 36 0:33 /box /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
       "38 36 0:34 /box /cg/memory rw - cgroup cgroup rw,memory\n"},
      {"/proc/meminfo", memory},
      {"/cg/cpu/cpu.cfs_quota_us", "-1\n"},
      {"/cg/cpu/cpu.cfs_period_us", "100000\n"},
      {"/cg/cpu/job/cpu.cfs_quota_us", "50000\n"},
      {"/cg/cpu/job/cpu.cfs_period_us", "100000\n"},
      {"/cg/memory/memory.limit_in_bytes", "9223372036854771712\n"},
  });
  require(cpu::quota_cores(container.path) == 1, "a container's quota was missed");
  require(cpu::free_memory(container.path) == 512 * kMiB, "free memory was misread");

  const FakeRoot bare({});
  require(min(cpu::quota_cores(bare.path), cpu::free_memory(bare.path)) == cpu::kUnlimited,
          "a limit was made up");
}

void check_forks(const Setup& setup) {
  const Case one = setup.cases(Size::small).at(1);
  const std::vector<Bytes> expected = run_case(one, host_device());
  TestDevice& device = new_test_device(host_device());
  run_case(one, device);
  const auto require_refusal = [&](Device& where, const std::string& cause) {
    const std::string error = error_of(one, where);
    require(error.find(cause) != std::string::npos, "expected " + cause + ", not: " + error);
  };
  // A sanitizer's own locks must be free too, so let the workers fall asleep.
  std::this_thread::sleep_for(200ms);
  require_child_passes([&] {
    cpu::assume_cores(4);
    require_whole_pool();
    require(run_case(one, host_device()) == expected, "a child's result is wrong");
    require_refusal(device, "forked after a device had been started");
  });
  require_child_passes([&] {
    cpu::assume_cores(4);
    forbid_new_threads();
    require(run_case(one, host_device()) == expected && cpu::thread_counts().workers == 0,
            "a solve without threads has gone wrong");
  });
  const ActiveCall running;
  require_child_passes([&] { require_refusal(host_device(), "forked during a solve"); });
}

// An exit finds several threads in their solves, and none is left by the time libraries go.
void check_exits(const Setup& setup) {
  static const auto* const cases = new std::vector(setup.cases(Size::small));
  // The child of a process that has solved would inherit its exit handlers, in the wrong order.
  require(equipment_counts().made == 0, "run this check first");
  for (int round = 0; round < 5; ++round) {
    require_child_passes(
        [] {
          std::atexit([] { _exit(equipment_counts().leased == 0 ? 0 : 1); });
          static std::atomic<int> solved{0};
          for (int i = 0; i < 3; ++i) {
            std::thread([] {
              for (const Case& one : *cases) solved += error_of(one, host_device()).empty();
            }).detach();
          }
          while (solved < 3) std::this_thread::sleep_for(100us);
        },
        std::exit);
  }
}

}  // namespace hybrid::stress
