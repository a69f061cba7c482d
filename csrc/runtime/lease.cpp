#include "runtime/lease.h"

#include <algorithm>
#include <mutex>

namespace hybrid {
namespace {

constexpr Index kLeastPinnedChunk = 1 << 20;

struct Pool {
  std::mutex mutex;
  std::vector<Equipment*> unused;
};

// Never destroyed: at exit, a vendor's runtime may be gone before we are.
Pool& pool() {
  static Pool* const instance = new Pool;
  return *instance;
}

}  // namespace

Arena::Source memory_source(Device& device, Memory memory) {
  return [&device, memory](Index bytes) {
    return std::shared_ptr<char>(static_cast<char*>(device.allocate(memory, bytes)),
                                 [&device, memory](char* chunk) { device.release(memory, chunk); });
  };
}

Equipment::Equipment(Device& owner)
    : device(owner),
      queue(owner.make_queue(Priority::normal)),
      idle(owner.make_event()),
      pinned(memory_source(owner, Memory::pinned), kLeastPinnedChunk) {}

void ReturnToPool::operator()(Equipment* equipment) const noexcept {
  const std::lock_guard lock(pool().mutex);
  pool().unused.push_back(equipment);
}

Lease lease_equipment(Device& device) {
  device.activate();
  {
    const std::lock_guard lock(pool().mutex);
    auto& unused = pool().unused;
    const auto found = std::find_if(unused.rbegin(), unused.rend(),
                                    [&](Equipment* e) { return &e->device == &device; });
    if (found != unused.rend()) {
      Equipment* const equipment = *found;
      unused.erase(std::next(found).base());
      return Lease(equipment);
    }
  }
  return Lease(new Equipment(device));
}

}  // namespace hybrid
