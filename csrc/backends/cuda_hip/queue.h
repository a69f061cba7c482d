// Queues and events on the streams of CUDA and HIP.
#pragma once

#include <memory>
#include <optional>
#include <unordered_set>

#include "backends/cuda_hip/check.h"
#include "device/backend.h"

namespace hybrid::gpu {

class Blas;

class StreamEvent final : public Event {
 public:
  StreamEvent();
  StreamEvent(const StreamEvent&) = delete;
  ~StreamEvent() override;

  void synchronize() override;
  HYBRID_GPU(Event_t) handle() const { return handle_; }

 private:
  HYBRID_GPU(Event_t) handle_;
};

Limits limits_of(const Properties& properties);

class StreamQueue final : public Queue {
 public:
  StreamQueue(const Properties& properties, Priority priority);
  ~StreamQueue() override;

  void adopt(void* stream) override { stream_ = static_cast<Stream>(stream); }
  void use_own_stream() override { stream_ = own_stream_; }
  void copy(const Copy& copy) override;
  void gemm(const Gemm& gemm) override;
  void gemv(const Gemv& gemv) override;
  void launch(const char* name, const Grid& grid, const void* kernel) override;
  void record(Event& event) override;
  void wait(Event& event) override;
  void synchronize() override;

  // Launches a __global__ function whose one parameter is *kernel.
  void launch_entry(const void* entry, const Grid& grid, int threads, const void* kernel,
                    bool is_brief);
  const Properties& properties() const { return properties_; }
  const Limits& limits() const { return limits_; }

 private:
  void allow_all_shared_memory(const void* entry);
  Blas& blas();

  const Properties& properties_;
  const Limits limits_;
  Stream own_stream_, stream_;
  std::unique_ptr<Blas> blas_;
  std::optional<Stream> blas_stream_;
  // The same for all of a library's kernels.
  std::optional<bool> may_launch_early_;
  std::unordered_set<const void*> entries_with_all_shared_memory_;
};

}  // namespace hybrid::gpu
