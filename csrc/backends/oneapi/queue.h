// Devices, queues and events on SYCL.
#pragma once

#include <mutex>
#include <sycl/sycl.hpp>

#include "device/backend.h"

namespace hybrid::oneapi {

// Every Intel GPU has sub-groups of this size, and so has the CPU device.
inline constexpr int kSubGroupSize = 32;

// In device memory. `arrived` is zero between barriers.
struct GridBarrier {
  unsigned arrived, generation;
};

// In order, and with its asynchronous errors thrown by the next wait.
sycl::queue make_stream(const sycl::context& context, const sycl::device& device,
                        Priority priority);

class SyclDevice final : public Device {
 public:
  SyclDevice(const sycl::context& context, const sycl::device& device);

  std::string description() const override;
  Limits limits() const override { return limits_; }
  Index memory_bytes() const override;
  void activate() override {}
  void* allocate(Memory memory, std::size_t bytes) override;
  void release(Memory memory, void* pointer) noexcept override;
  std::unique_ptr<Queue> make_queue(Priority priority) override;
  std::unique_ptr<Event> make_event() override;

  const sycl::context& context() const { return context_; }
  const sycl::device& device() const { return device_; }
  // SYCL has no default stream, so all calls that name none share this one.
  const sycl::queue& default_stream() const { return default_stream_; }

  // Submits `enqueue(handler, barrier)`. Persistent kernels take turns: two at once could each hold
  // a part of the device and wait for the rest.
  template <class Enqueue>
  void submit_persistent(sycl::queue& queue, Enqueue enqueue) {
    const std::lock_guard lock(persistent_mutex_);
    last_persistent_ = queue.submit([&](sycl::handler& handler) {
      handler.depends_on(last_persistent_);
      enqueue(handler, barrier_);
    });
  }

 private:
  sycl::context context_;
  sycl::device device_;
  sycl::queue default_stream_;
  Limits limits_;
  std::mutex persistent_mutex_;
  sycl::event last_persistent_;
  GridBarrier* barrier_;
};

// A SYCL event stands for one command, so each record replaces it.
class SyclEvent final : public Event {
 public:
  void synchronize() override {
    sycl::event event = latest();
    // A command behind a host task, such as oneMKL's on the CPU, is held back from the driver. If
    // it is handed over just as a wait begins, that wait returns at once. The next is the driver's.
    event.wait();
    event.wait_and_throw();
  }

  sycl::event latest() const {
    const std::lock_guard lock(mutex_);
    return latest_;
  }
  void replace(sycl::event event) {
    const std::lock_guard lock(mutex_);
    latest_ = std::move(event);
  }

 private:
  mutable std::mutex mutex_;
  sycl::event latest_;
};

class SyclQueue final : public Queue {
 public:
  SyclQueue(SyclDevice& device, Priority priority);
  ~SyclQueue() override;

  void adopt(void* stream) override;
  void use_own_stream() override { stream_ = own_stream_; }
  void copy(const Copy& copy) override;
  void gemm(const Gemm& gemm) override;
  void gemv(const Gemv& gemv) override;
  void launch(const char* name, const Grid& grid, const void* kernel) override;
  void record(Event& event) override;
  void wait(Event& event) override;
  void synchronize() override;

  SyclDevice& device() const { return device_; }
  sycl::queue& stream() { return stream_; }

 private:
  SyclDevice& device_;
  sycl::queue own_stream_, stream_;
};

}  // namespace hybrid::oneapi
