// One FFI call as a handler sees it, free of XLA's types.
#pragma once

#include <map>
#include <optional>
#include <variant>

#include "cpu_lapack/worker_pool.h"
#include "ffi/plugin.h"
#include "runtime/memory.h"
#include "runtime/session.h"

namespace hybrid::ffi {

// The scalar types, in their order, and then the rest.
enum class Element { float32, float64, complex64, complex128, int32, unsupported };

template <class T>
inline constexpr Element kElement =
    std::is_same_v<std::remove_const_t<T>, std::int32_t> ? Element::int32 : Element(kScalarType<T>);

struct Array {
  void* data;
  Index bytes;
  Element element;
  std::vector<Index> dims;
};

// The first operand of a call, as a batch of matrices.
struct Shape {
  ScalarType type;
  std::vector<Index> batch_dims;
  Index count, rows, cols;
};

using Attribute = std::variant<bool, Index, double, std::string>;

class Call {
 public:
  const Plugin* plugin = nullptr;
  const char* operation = nullptr;
  void* stream = nullptr;
  Arena::Source scratch;
  std::vector<Array> operands, results;
  std::map<std::string, Attribute, std::less<>> attributes;

  template <class V>
  V attribute(std::string_view name, V fallback) const {
    const auto found = attributes.find(name);
    if (found == attributes.end()) return fallback;
    if (const V* value = std::get_if<V>(&found->second)) return *value;
    throw std::invalid_argument("the attribute " + std::string(name) + " has the wrong type");
  }

  // Checks the numbers of arrays, settles the settings and opens the session. Call it first.
  Session& start(std::size_t operand_count, std::size_t result_count);
  const Shape& shape() const { return shape_; }
  // The order of a first operand that must be square.
  Index order() const {
    if (shape_.rows != shape_.cols) throw std::invalid_argument("the matrix must be square");
    return shape_.rows;
  }

  // An array whose dimensions must be the batch's and then `dims`, of which there are at most two.
  template <class T>
  Batch<const T> operand(std::size_t i, std::vector<Index> dims) const {
    return view<const T>(operands[i], dims);
  }
  template <class T>
  Batch<T> result(std::size_t i, std::vector<Index> dims) const {
    return view<T>(results[i], dims);
  }

  // Runs a handler, and prints the log line. A failure is rethrown with the stage's name, as
  // OutOfMemory if that is its cause.
  void run(void (*handler)(Call&));

 private:
  template <class T>
  Batch<T> view(const Array& array, const std::vector<Index>& dims) const {
    check(array, kElement<T>, dims);
    return {static_cast<T*>(array.data), shape_.count, dims.size() > 0 ? dims[0] : 1,
            dims.size() > 1 ? dims[1] : 1};
  }
  void check(const Array& array, Element element, const std::vector<Index>& dims) const;
  Settings settings() const;
  void move_arrays_to_device();
  void finish();
  [[noreturn]] void fail();

  Shape shape_{};
  const Plugin* solver_ = nullptr;
  MemoryNeeds needs_;
  std::optional<cpu::CoreClaim> core_;
  std::optional<Session> session_;
  // Where the results go when a call on the CPU runs through another back end.
  std::vector<void*> host_results_;
};

// Logs every solve, whatever its attributes say.
inline std::atomic<bool> log_every_call{false};

#define HYBRID_DECLARE_HANDLER(operation) void operation(Call& call);
HYBRID_FOR_EACH_TARGET(HYBRID_DECLARE_HANDLER)
#undef HYBRID_DECLARE_HANDLER

}  // namespace hybrid::ffi
