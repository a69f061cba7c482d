// The interface that a back end implements. Every failure is thrown as a std::exception.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>

#include "device/kernel.h"
#include "device/matrix.h"

namespace hybrid {

// Narrows a size to the integer type of a vendor's interface.
template <class Narrow>
Narrow narrow(Index value) {
  if (value > Index(std::numeric_limits<Narrow>::max())) {
    throw std::length_error("the size " + std::to_string(value) +
                            " is too large for this BLAS or device");
  }
  return Narrow(value);
}

// `lines` runs of `line_bytes` bytes each, both at least 1. Either side may be device, pinned or
// ordinary host memory. A copy to or from ordinary memory has finished with it when the call
// returns.
struct Copy {
  const void* from;
  Index from_pitch;
  void* to;
  Index to_pitch;
  Index line_bytes, lines;
  // A back end finds this out. A member of a merged batch cannot, and never reads such memory.
  bool to_ordinary_memory = false;
};

enum class Op { none, adjoint };

// c = alpha·op_a(a)·op_b(b) + beta·c, with c of m × n and m, n, k ≥ 1. With beta = 0, c is not
// read.
struct Gemm {
  ScalarType type;
  Op op_a, op_b;
  Index m, n, k;
  double alpha, beta;
  const void* a;
  Index a_stride;
  const void* b;
  Index b_stride;
  void* c;
  Index c_stride;
};

// y = alpha·op(a)·x + beta·y, with a of m × n, m, n ≥ 1, and contiguous vectors.
struct Gemv {
  ScalarType type;
  Op op;
  Index m, n;
  double alpha, beta;
  const void* a;
  Index a_stride;
  const void* x;
  void* y;
};

// A point in a queue's work. One that was never recorded counts as reached.
class Event {
 public:
  virtual ~Event() = default;
  virtual void synchronize() = 0;
};

// Work that runs in order on one device. One thread uses a queue at a time.
class Queue {
 public:
  virtual ~Queue() = default;

  // Sends later work to a caller's stream. A null one is the device's default stream.
  virtual void adopt(void* stream) = 0;
  // Sends later work to a stream that is this queue's alone, as a new queue does.
  virtual void use_own_stream() = 0;
  virtual void copy(const Copy& copy) = 0;
  virtual void gemm(const Gemm& gemm) = 0;
  virtual void gemv(const Gemv& gemv) = 0;
  // `name` is kernel_name<K>() and `kernel` points to a K.
  virtual void launch(const char* name, const Grid& grid, const void* kernel) = 0;
  virtual void record(Event& event) = 0;
  // Later work waits for the event's latest record so far. The host does not wait.
  virtual void wait(Event& event) = 0;
  virtual void synchronize() = 0;
};

struct Limits {
  int lanes;           // threads in a warp
  int max_threads;     // in a block
  int max_resident;    // blocks of a persistent kernel that are sure to run at once
  Index shared_bytes;  // the most that a Grid may ask for
  // Whether an allocation can wait for other devices, which may wait for this one in a collective.
  bool allocations_wait = false;
  // Whether two queues' work may run at the same time. If not, a call keeps to one.
  bool queues_may_overlap = true;
};

// Pinned memory is host memory that kernels can read and write as well. The host sees a kernel's
// writes after it has synchronized with the queue or a later event.
enum class Memory { device, pinned };
enum class Priority { normal, high };

// Shared by all threads. Queues and events are made and used by a thread that has called
// activate().
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string description() const = 0;
  virtual Limits limits() const = 0;
  // All that the device has, whether free or not.
  virtual Index memory_bytes() const = 0;
  virtual void activate() = 0;
  // Aligned to 256 bytes.
  virtual void* allocate(Memory memory, std::size_t bytes) = 0;
  virtual void release(Memory memory, void* pointer) noexcept = 0;
  virtual std::unique_ptr<Queue> make_queue(Priority priority) = 0;
  virtual std::unique_ptr<Event> make_event() = 0;
};

// In place of an ordinal: whichever device runs the stream.
inline constexpr int kDeviceOfStream = -1;

inline void check_ordinal(int ordinal, int count) {
  if (ordinal >= 0 && ordinal < count) return;
  throw std::invalid_argument("there is no device " + std::to_string(ordinal) +
                              ": the back end has " + std::to_string(count));
}

// Each back end's library defines these four once. Any thread may call the functions.
extern const char* const kBackendName;  // JAX's lowering platform: "cuda"
extern const char* const kXlaPlatform;  // the name that handlers are registered under: "CUDA"
// Zero if the vendor's runtime cannot start, as without a driver.
int count_devices() noexcept;
// A stream that is not null must be that device's. The same device gives the same object, which is
// never destroyed.
Device& find_device(int ordinal, void* stream);

}  // namespace hybrid
