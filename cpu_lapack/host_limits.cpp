#include "cpu_lapack/host_limits.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <optional>
#include <sstream>
#include <thread>
#include <vector>

namespace hybrid::cpu {
namespace {

// Room for 8192 cores: the kernel refuses a set that is smaller than its own.
using CoreSet = cpu_set_t[8];

bool lists(const std::string& names, const std::string& name) {
  return (',' + names + ',').find(',' + name + ',') != std::string::npos;
}

// The folders of the process's group and of those above it, in both versions of the hierarchy.
std::vector<std::string> control_groups(const std::string& root, const std::string& controller) {
  std::string paths[2];
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, path;
       getline(getline(getline(groups, id, ':'), controllers, ':'), path);) {
    if (controllers.empty() || lists(controllers, controller)) paths[controllers.empty()] = path;
  }

  std::vector<std::string> folders;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; getline(mounts, line);) {
    std::string word, top, mount_point, type, options;
    std::istringstream words(line);
    words >> word >> word >> word >> top >> mount_point;
    while (words >> word && word != "-") {
    }
    words >> type >> word >> options;
    if (type != "cgroup2" && !(type == "cgroup" && lists(options, controller))) continue;
    // A container may see only a part of the hierarchy.
    std::string path = paths[type == "cgroup2"];
    if (top != "/") path = path.rfind(top, 0) == 0 ? path.substr(top.size()) : "";
    for (; path.size() > 1 && path[0] == '/'; path.erase(path.rfind('/')))
      folders.push_back(root + mount_point + path);
    folders.push_back(root + mount_point);
  }
  return folders;
}

// The number that starts a file, or that follows `key` in it. "max" and negative ones are none.
std::optional<Index> read_number(const std::string& path, const std::string& key = "") {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) {
  }
  Index number;
  return file >> number && number >= 0 ? std::optional(number) : std::nullopt;
}

struct MemoryFiles {
  const char *limit, *usage, *active_cache, *inactive_cache;
};
constexpr MemoryFiles kMemoryFiles[] = {
    {"/memory.max", "/memory.current", "active_file", "inactive_file"},
    {"/memory.limit_in_bytes", "/memory.usage_in_bytes", "total_active_file",
     "total_inactive_file"},
};

}  // namespace

Index quota_cores(const std::string& root) {
  Index cores = kUnlimited;
  for (const std::string& group : control_groups(root, "cpu")) {
    Index quota = 0, period = 0;
    if (!(std::ifstream(group + "/cpu.max") >> quota >> period)) {
      quota = read_number(group + "/cpu.cfs_quota_us").value_or(0);
      period = read_number(group + "/cpu.cfs_period_us").value_or(0);
    }
    if (quota > 0 && period > 0) cores = min(cores, max(quota / period, 1));
  }
  return cores;
}

Index affinity_cores() {
  CoreSet allowed;
  if (sched_getaffinity(getpid(), sizeof allowed, allowed) == 0)
    return CPU_COUNT_S(sizeof allowed, allowed);
  return max(std::thread::hardware_concurrency(), 1);
}

void take_process_affinity() {
  CoreSet allowed;
  if (sched_getaffinity(getpid(), sizeof allowed, allowed) == 0)
    sched_setaffinity(0, sizeof allowed, allowed);
}

Index free_memory(const std::string& root) {
  const std::string system = root + "/proc/meminfo";
  const Index swap = read_number(system, "SwapFree:").value_or(0) << 10;
  const std::optional<Index> available = read_number(system, "MemAvailable:");
  Index room = available ? (*available << 10) + swap : kUnlimited;
  for (const std::string& group : control_groups(root, "memory")) {
    for (const MemoryFiles& files : kMemoryFiles) {
      const std::optional<Index> limit = read_number(group + files.limit);
      if (!limit || *limit > kUnlimited / 2) continue;
      // The kernel drops cached files before it kills.
      const Index used = read_number(group + files.usage).value_or(0) -
                         read_number(group + "/memory.stat", files.active_cache).value_or(0) -
                         read_number(group + "/memory.stat", files.inactive_cache).value_or(0);
      const Index may_swap = min(swap, read_number(group + "/memory.swap.max").value_or(swap));
      room = min(room, max(*limit - used + may_swap, 0));
    }
  }
  return room;
}

Index free_address_space() {
  rlimit limit;
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur > rlim_t(kUnlimited)) return kUnlimited;
  const Index mapped = read_number("/proc/self/statm").value_or(0) * sysconf(_SC_PAGESIZE);
  return max(Index(limit.rlim_cur) - mapped, 0);
}

}  // namespace hybrid::cpu
