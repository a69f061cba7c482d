// Checks a back end's library against csrc/device/backend.h, with no solver involved.
// test_conformance.py builds this file and calls run_check().
#include <cstring>
#include <future>
#include <map>
#include <numeric>
#include <vector>

#include "device/plugin.h"
#include "kernels/common/probe.h"

#define EXPECT(condition) \
  if (!(condition)) throw std::runtime_error("line " + std::to_string(__LINE__) + ": " #condition)

namespace hybrid {
namespace {

template <class T>
void copy_values(Queue& queue, const T* from, T* to, Index count) {
  const Index bytes = count * sizeof(T);
  queue.copy({from, bytes, to, bytes, bytes, 1});
}

template <class T>
class Buffer {
 public:
  Buffer(Device& device, Queue& queue, const std::vector<T>& values, Memory memory = Memory::device)
      : queue_(queue),
        size_(values.size()),
        data_(static_cast<T*>(device.allocate(memory, size_ * sizeof(T))),
              [&device, memory](T* data) { device.release(memory, data); }) {
    EXPECT(reinterpret_cast<std::uintptr_t>(data()) % 256 == 0);
    copy_values(queue, values.data(), data(), size_);
    queue.synchronize();
  }

  T* data() const { return data_.get(); }
  std::vector<T> read() const {
    std::vector<T> values(size_);
    copy_values(queue_, data(), values.data(), size_);
    queue_.synchronize();
    return values;
  }

 private:
  Queue& queue_;
  Index size_;
  std::shared_ptr<T> data_;
};

// Work that is still running when the host goes on. Each run adds kGain to every entry of sums().
class SlowWork {
 public:
  static constexpr Index kSize = 512, kProducts = 16;
  static constexpr float kGain = kSize * kProducts;

  SlowWork(Device& device, Queue& queue)
      : ones_(device, queue, std::vector<float>(kSize * kSize, 1)),
        sums_(device, queue, std::vector<float>(kSize * kSize, 0)) {}

  void run(Queue& queue) const {
    for (int i = 0; i < kProducts; ++i) {
      queue.gemm({ScalarType::float32, Op::none, Op::none, kSize, kSize, kSize, 1, 1, ones_.data(),
                  kSize, ones_.data(), kSize, sums(), kSize});
    }
  }
  float* sums() const { return sums_.data(); }

 private:
  Buffer<float> ones_, sums_;
};

template <class Check>
void for_each_scalar(Check check) {
  for (int type = 0; type < 4; ++type) visit_scalar(ScalarType(type), check);
}

template <class Action>
bool throws(Action action) {
  try {
    action();
  } catch (const std::exception&) {
    return true;
  }
  return false;
}

void copies(Device& device, Queue& queue) {
  std::vector<char> pattern(256);
  std::iota(pattern.begin(), pattern.end(), 1);
  const Copy shapes[] = {{nullptr, 16, nullptr, 16, 16, 5},
                         {nullptr, 24, nullptr, 32, 8, 7},
                         {nullptr, 11, nullptr, 7, 3, 9},
                         {nullptr, Index(1) << 40, nullptr, 1, 100, 1}};
  for (Copy copy : shapes) {
    std::vector<char> expected(256);
    for (Index i = 0; i < copy.lines; ++i) {
      std::memcpy(&expected[i * copy.to_pitch], &pattern[i * copy.from_pitch], copy.line_bytes);
    }
    for (Memory from_memory : {Memory::device, Memory::pinned}) {
      for (Memory to_memory : {Memory::device, Memory::pinned}) {
        std::vector<char> ordinary(256);
        const Buffer from(device, queue, pattern, from_memory);
        const Buffer to(device, queue, ordinary, to_memory),
            from_ordinary(device, queue, ordinary, to_memory);
        for (auto [source, target] :
             {std::pair(from.data(), to.data()), std::pair(pattern.data(), from_ordinary.data()),
              std::pair(from.data(), ordinary.data())}) {
          copy.from = source;
          copy.to = target;
          queue.copy(copy);
        }
        EXPECT(to.read() == expected && from_ordinary.read() == expected && ordinary == expected);
      }
    }
  }
}

void copies_finish_with_ordinary_memory(Device& device, Queue& queue) {
  const SlowWork work(device, queue);
  for (Index pitch : {4, 8}) {  // contiguous, then strided
    float host[2] = {1, 2};
    queue.copy({host, 4, work.sums(), pitch, 4, 2});
    queue.synchronize();

    work.run(queue);
    queue.copy({work.sums(), pitch, host, 4, 4, 2});
    const float on_return = host[1];
    queue.synchronize();
    EXPECT(on_return == 2 + SlowWork::kGain);

    work.run(queue);
    host[1] = 3;
    queue.copy({host, 4, work.sums(), pitch, 4, 2});
    host[1] = 4;
    queue.copy({work.sums(), pitch, host, 4, 4, 2});
    queue.synchronize();
    EXPECT(host[1] == 3);
  }
}

void events(Device& device, Queue& queue) {
  const auto other = device.make_queue(Priority::high);
  const auto event = device.make_event(), copied = device.make_event();
  event->synchronize();
  other->wait(*event);

  const SlowWork work(device, queue);
  const Buffer<float> seen(device, queue, {0}, Memory::pinned);
  for (int round = 1; round <= 3; ++round) {
    work.run(queue);
    queue.record(*event);
    other->wait(*event);
    // A later record must not change what the wait above is for.
    device.make_queue(Priority::normal)->record(*event);
    copy_values(*other, work.sums(), seen.data(), 1);
    other->record(*copied);
    copied->synchronize();
    const float after_event = *seen.data();
    queue.synchronize();
    EXPECT(after_event == round * SlowWork::kGain);
  }
}

// Integers whose products are exact, but need more bits than TF32 has.
template <class T>
std::vector<T> integers(Index count, int offset) {
  std::vector<T> values(count);
  for (Index i = 0; i < count; ++i) values[i] = from_parts<T>(offset + i % 13, i % 5 - 2);
  return values;
}

// gemm, or gemv when n = 1. With beta = 0, c starts as NaN, which must not be read.
template <class T>
void check_product(Device& device, Queue& queue, Op op_a, Op op_b, Index n, double beta) {
  constexpr Index m = 37, k = 21, stride = 41;
  const auto a = integers<T>(stride * stride, 4097), b = integers<T>(stride * stride, -6);
  auto c = integers<T>(stride * n, 1), expected = c;
  const auto entry = [](const std::vector<T>& x, Op op, Index i, Index j) {
    return op == Op::none ? x[i + j * stride] : conj(x[j + i * stride]);
  };
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < m; ++i) {
      T& sum = expected[i + j * stride] *= Real<T>(beta);
      for (Index l = 0; l < k; ++l) sum -= Real<T>(2) * entry(a, op_a, i, l) * entry(b, op_b, l, j);
      if (beta == 0) c[i + j * stride] = kNaN<T>;
    }
  }

  const Buffer on_a(device, queue, a), on_b(device, queue, b), on_c(device, queue, c);
  if (n == 1) {
    const auto [rows, cols] = op_a == Op::none ? std::pair(m, k) : std::pair(k, m);
    queue.gemv({kScalarType<T>, op_a, rows, cols, -2, beta, on_a.data(), stride, on_b.data(),
                on_c.data()});
  } else {
    queue.gemm({kScalarType<T>, op_a, op_b, m, n, k, -2, beta, on_a.data(), stride, on_b.data(),
                stride, on_c.data(), stride});
  }
  EXPECT(on_c.read() == expected);
}

void blas(Device& device, Queue& queue) {
  for_each_scalar([&](auto zero) {
    for (double beta : {0, 3}) {
      for (Op op_a : {Op::none, Op::adjoint}) {
        check_product<decltype(zero)>(device, queue, op_a, Op::none, 1, beta);
        check_product<decltype(zero)>(device, queue, op_a, Op::none, 29, beta);
        check_product<decltype(zero)>(device, queue, op_a, Op::adjoint, 29, beta);
      }
    }
  });
}

template <class T>
void check_probe(Device& device, Queue& queue, const Grid& grid) {
  const Limits limits = device.limits();
  const int threads = min(round_up(grid.threads, limits.lanes), limits.max_threads);
  const Buffer report(device, queue, std::vector<ProbeReport>(1));
  const Buffer of_thread(device, queue, std::vector<T>(grid.blocks * threads));
  const Buffer words(device, queue, std::vector<std::uint64_t>(grid.blocks * Mailboxes<T>::kWords));
  const Probe<T> probe{report.data(),
                       of_thread.data(),
                       int(grid.shared_bytes / sizeof(T)),
                       grid.persistent ? 20 : 0,
                       kSmallestNormal<T> / 4,
                       {{words.data(), int(grid.blocks)}}};
  queue.launch(kernel_name<Probe<T>>(), grid, &probe);

  const ProbeReport seen = report.read()[0];
  EXPECT(seen.threads == grid.blocks * threads && seen.last_thread == seen.threads - 1);
  EXPECT(seen.wrong_ids == 0);
  EXPECT(seen.wrong_shuffles == 0);
  EXPECT(seen.wrong_shared == 0);
  EXPECT(seen.wrong_grid_barrier == 0);
  EXPECT(seen.wrong_letters == 0);
  EXPECT(seen.wrong_subnormals == 0);
  EXPECT(seen.wrong_math == 0);
}

void kernels(Device& device, Queue& queue) {
  for_each_scalar([&](auto zero) {
    check_probe<decltype(zero)>(device, queue, {300, 1, 1024});
    check_probe<decltype(zero)>(device, queue, {7, 100, 2048});
    check_probe<decltype(zero)>(device, queue, {3, 1024, device.limits().shared_bytes});
  });
}

// Two at once, each of which wants the whole device.
void persistent_kernels(Device& device, Queue& queue) {
  const Grid grid{device.limits().max_resident, 1024, device.limits().shared_bytes, true};
  const auto run_on = [&](Queue& either) {
    for_each_scalar([&](auto zero) { check_probe<decltype(zero)>(device, either, grid); });
  };
  auto other = std::async(std::launch::async, [&] {
    device.activate();
    run_on(*device.make_queue(Priority::high));
  });
  run_on(queue);
  other.get();
}

// Two queues on the default stream are in order with each other, with no event between them.
void default_stream(Device& device, Queue& queue) {
  SlowWork work(device, queue);
  const auto other = device.make_queue(Priority::normal);
  for (Queue* each : {&queue, other.get()}) each->adopt(nullptr);
  work.run(queue);
  float sum = 0;
  copy_values(*other, work.sums(), &sum, 1);
  EXPECT(sum == SlowWork::kGain);
  queue.use_own_stream();
  work.run(queue);
  copy_values(queue, work.sums(), &sum, 1);
  EXPECT(sum == 2 * SlowWork::kGain);
}

void failures_pass(Device& device, Queue& queue) {
  for (Memory memory : {Memory::device, Memory::pinned}) {
    EXPECT(throws([&] { device.allocate(memory, std::size_t(1) << 60); }));
  }
  EXPECT(throws([&] { queue.launch("no such kernel", {}, nullptr); }));
  check_probe<float>(device, queue, {2, 64, 1024});
  check_product<float>(device, queue, Op::none, Op::none, 2, 0);
}

const std::map<std::string, void (*)(Device&, Queue&)> kChecks = {
    {"copies", copies},
    {"copies_finish_with_ordinary_memory", copies_finish_with_ordinary_memory},
    {"events", events},
    {"default_stream", default_stream},
    {"blas", blas},
    {"kernels", kernels},
    {"persistent_kernels", persistent_kernels},
    {"failures_pass", failures_pass}};

}  // namespace
}  // namespace hybrid

// What failed, or an empty string.
extern "C" const char* run_check(const hybrid::Plugin* plugin, const char* name) {
  static std::string failure;
  try {
    hybrid::Device& device = plugin->find_device(0, nullptr);
    EXPECT(&device == &plugin->find_device(0, nullptr));
    EXPECT(hybrid::throws([&] { plugin->find_device(plugin->count_devices(), nullptr); }));
    device.activate();
    hybrid::kChecks.at(name)(device, *device.make_queue(hybrid::Priority::normal));
    return "";
  } catch (const std::exception& error) {
    return (failure = error.what()).c_str();
  }
}
