#include "backends/cuda_hip/queue.h"

#include <tuple>

#include "backends/copies.h"
#include "device/launchers.h"
#include "vendor_blas.h"

namespace hybrid::gpu {
namespace {

bool is_ordinary_memory(const void* pointer) {
  PointerAttributes attributes;
  // Some releases of HIP answer with an error for memory that they do not know.
  const Error error = HYBRID_GPU(PointerGetAttributes)(&attributes, pointer);
  forget(error);
  return error != HYBRID_GPU(Success) || attributes.type == HYBRID_GPU(MemoryTypeUnregistered);
}

// The vendor's tables list their types and routines in the order of ScalarType.
template <class T>
constexpr std::size_t kRow = std::size_t(kScalarType<T>);

template <class T>
auto* as_blas(const void* pointer) {
  return static_cast<std::tuple_element_t<kRow<T>, Blas::Scalars>*>(const_cast<void*>(pointer));
}

}  // namespace

StreamEvent::StreamEvent() {
  HYBRID_GPU_CALL(EventCreateWithFlags, &handle_, HYBRID_GPU(EventDisableTiming));
}

StreamEvent::~StreamEvent() { forget(HYBRID_GPU(EventDestroy)(handle_)); }

void StreamEvent::synchronize() { HYBRID_GPU_CALL(EventSynchronize, handle_); }

Limits limits_of(const Properties& properties) {
  const Index shared = max(properties.sharedMemPerBlock, properties.sharedMemPerBlockOptin);
  return {properties.warpSize,
          properties.maxThreadsPerBlock,
          properties.multiProcessorCount,
          shared - kReservedShared,
          true,
          Blas::may_overlap(properties)};
}

StreamQueue::StreamQueue(const Properties& properties, Priority priority)
    : properties_(properties), limits_(limits_of(properties)), blas_(std::make_unique<Blas>()) {
  int lowest, highest;
  HYBRID_GPU_CALL(DeviceGetStreamPriorityRange, &lowest, &highest);
  HYBRID_GPU_CALL(StreamCreateWithPriority, &own_stream_, HYBRID_GPU(StreamNonBlocking),
                  priority == Priority::high ? highest : 0);
  stream_ = own_stream_;
}

StreamQueue::~StreamQueue() {
  blas_.reset();
  forget(HYBRID_GPU(StreamDestroy)(own_stream_));
}

void StreamQueue::copy(const Copy& copy) {
  constexpr auto kInferDirection = HYBRID_GPU(MemcpyDefault);
  const auto copy_contiguous = [&](const Copy& run) {
    HYBRID_GPU_CALL(MemcpyAsync, run.to, run.from, run.line_bytes * run.lines, kInferDirection,
                    stream_);
  };
  if (is_contiguous(copy)) {
    copy_contiguous(copy);
  } else if (std::size_t(max(copy.from_pitch, copy.to_pitch)) <= properties_.memPitch) {
    HYBRID_GPU_CALL(Memcpy2DAsync, copy.to, copy.to_pitch, copy.from, copy.from_pitch,
                    copy.line_bytes, copy.lines, kInferDirection, stream_);
  } else {
    for (Index i = 0; i < copy.lines; ++i) copy_contiguous(line_of(copy, i));
  }
  // The runtime often stages ordinary memory before it returns, but does not promise to.
  if (is_ordinary_memory(copy.from) || is_ordinary_memory(copy.to)) synchronize();
}

Blas& StreamQueue::blas() {
  if (blas_stream_ != stream_) {
    blas_stream_.reset();  // in case the next line throws
    blas_->set_stream(stream_);
    blas_stream_ = stream_;
  }
  return *blas_;
}

void StreamQueue::gemm(const Gemm& g) {
  visit_scalar(g.type, [&](auto zero) {
    using T = decltype(zero);
    const T alpha = Real<T>(g.alpha), beta = Real<T>(g.beta);
    const auto routine = std::get<kRow<T>>(Blas::gemms());
    Blas::check(
        routine(blas().handle_for(g.type), Blas::operation(g.op_a), Blas::operation(g.op_b), g.m,
                g.n, g.k, as_blas<T>(&alpha), as_blas<T>(g.a), g.a_stride, as_blas<T>(g.b),
                g.b_stride, as_blas<T>(&beta), as_blas<T>(g.c), g.c_stride),
        "gemm");
  });
}

void StreamQueue::gemv(const Gemv& g) {
  visit_scalar(g.type, [&](auto zero) {
    using T = decltype(zero);
    const T alpha = Real<T>(g.alpha), beta = Real<T>(g.beta);
    const auto routine = std::get<kRow<T>>(Blas::gemvs());
    Blas::check(routine(blas().handle_for(g.type), Blas::operation(g.op), g.m, g.n,
                        as_blas<T>(&alpha), as_blas<T>(g.a), g.a_stride, as_blas<T>(g.x), 1,
                        as_blas<T>(&beta), as_blas<T>(g.y), 1),
                "gemv");
  });
}

void StreamQueue::launch(const char* name, const Grid& grid, const void* kernel) {
  launch_by_name(*this, name, grid, kernel);
}

void StreamQueue::allow_all_shared_memory(const void* entry) {
  if (entries_with_all_shared_memory_.count(entry)) return;
  // Always the most, so that no queue lowers the limit under another's launch.
  HYBRID_GPU_CALL(FuncSetAttribute, entry, HYBRID_GPU(FuncAttributeMaxDynamicSharedMemorySize),
                  int(kReservedShared + limits_.shared_bytes));
  entries_with_all_shared_memory_.insert(entry);
}

void StreamQueue::launch_entry(const void* entry, const Grid& grid, int threads, const void* kernel,
                               bool is_brief) {
  const dim3 blocks(narrow<int>(grid.blocks));
  const unsigned shared = narrow<int>(kReservedShared + grid.shared_bytes);
  if (shared > properties_.sharedMemPerBlock) allow_all_shared_memory(entry);
  void* parameters[] = {const_cast<void*>(kernel)};
  if (grid.persistent) {
    HYBRID_GPU_CALL(LaunchCooperativeKernel, entry, blocks, dim3(threads), parameters, shared,
                    stream_);
  } else {
    if (!may_launch_early_) may_launch_early_ = may_launch_early(entry);
    // A large grid that waits would keep the other queue's work off the device.
    const bool early = is_brief && *may_launch_early_ && grid.blocks <= 2 * limits_.max_resident;
    check(launch_kernel(entry, blocks, dim3(threads), parameters, shared, stream_, early),
          HYBRID_GPU_PREFIX "LaunchKernel");
  }
}

void StreamQueue::record(Event& event) {
  HYBRID_GPU_CALL(EventRecord, static_cast<StreamEvent&>(event).handle(), stream_);
}

void StreamQueue::wait(Event& event) {
  HYBRID_GPU_CALL(StreamWaitEvent, stream_, static_cast<StreamEvent&>(event).handle(), 0);
}

void StreamQueue::synchronize() { HYBRID_GPU_CALL(StreamSynchronize, stream_); }

}  // namespace hybrid::gpu
