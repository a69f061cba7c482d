// The devices of CUDA and HIP.
#include <map>
#include <mutex>

#include "backends/cuda_hip/queue.h"

namespace hybrid {
namespace gpu {
namespace {

class Gpu final : public Device {
 public:
  explicit Gpu(int ordinal) : ordinal_(ordinal) {
    HYBRID_GPU_CALL(GetDeviceProperties, &properties_, ordinal);
  }

  std::string description() const override {
    const char* const note = " (slowed, since only cuBLAS 13.2 or newer is safe on two streams)";
    return properties_.name + std::string(limits().queues_may_overlap ? "" : note);
  }
  Limits limits() const override { return limits_of(properties_); }
  Index memory_bytes() const override { return properties_.totalGlobalMem; }
  void activate() override { HYBRID_GPU_CALL(SetDevice, ordinal_); }

  void* allocate(Memory memory, std::size_t bytes) override {
    activate();
    void* pointer = nullptr;
    if (memory == Memory::pinned) {
      check(allocate_pinned(&pointer, bytes), "allocating pinned memory");
    } else {
      HYBRID_GPU_CALL(Malloc, &pointer, bytes);
    }
    return pointer;
  }

  void release(Memory memory, void* pointer) noexcept override {
    forget(memory == Memory::pinned ? release_pinned(pointer) : HYBRID_GPU(Free)(pointer));
  }

  std::unique_ptr<Queue> make_queue(Priority priority) override {
    return std::make_unique<StreamQueue>(properties_, priority);
  }
  std::unique_ptr<Event> make_event() override { return std::make_unique<StreamEvent>(); }

 private:
  int ordinal_;
  Properties properties_;
};

int device_of(void* stream) {
  int ordinal;
  if (stream == nullptr) {
    HYBRID_GPU_CALL(GetDevice, &ordinal);
  } else {
    check(find_device_of(static_cast<Stream>(stream), &ordinal), "finding a stream's device");
  }
  return ordinal;
}

void check_device(int ordinal, void* stream) {
  int count;
  HYBRID_GPU_CALL(GetDeviceCount, &count);
  check_ordinal(ordinal, count);
  if (stream == nullptr) return;
  // The handles of the default streams stand for those of the current device.
  HYBRID_GPU_CALL(SetDevice, ordinal);
  if (device_of(stream) != ordinal)
    throw std::invalid_argument("the stream is not one of device " + std::to_string(ordinal));
}

}  // namespace
}  // namespace gpu

const char* const kBackendName = gpu::kLoweringPlatform;
const char* const kXlaPlatform = gpu::kRegistrationPlatform;

int count_devices() noexcept {
  int count = 0;
  const gpu::Error error = HYBRID_GPU(GetDeviceCount)(&count);
  gpu::forget(error);
  return error == HYBRID_GPU(Success) ? count : 0;
}

Device& find_device(int ordinal, void* stream) {
  if (ordinal == kDeviceOfStream) {
    ordinal = gpu::device_of(stream);
  } else {
    gpu::check_device(ordinal, stream);
  }

  static std::mutex mutex;
  static auto* const devices = new std::map<int, gpu::Gpu>;
  const std::lock_guard lock(mutex);
  return devices->try_emplace(ordinal, ordinal).first->second;
}

}  // namespace hybrid
