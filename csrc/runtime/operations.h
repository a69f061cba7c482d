// A queue's operations on typed views. Empty ones do nothing.
#pragma once

#include <vector>

#include "cpu_lapack/fault.h"
#include "device/backend.h"

namespace hybrid {

// A matrix or its adjoint, as a factor of a product.
template <class T>
struct Factor {
  Matrix<const T> matrix;
  Op op;

  template <class U>
  Factor(Matrix<U> a, Op operation = Op::none) : matrix(a), op(operation) {}
  Index cols() const { return op == Op::none ? matrix.cols : matrix.rows; }
};

template <class T>
Factor<std::remove_const_t<T>> adjoint(Matrix<T> a) {
  return {a, Op::adjoint};
}

template <class T>
Copy copy_of(In<T> from, Matrix<T> to) {
  constexpr Index kBytes = sizeof(T);
  const Index line = to.rows * kBytes, all = line * to.cols;
  if (to.cols == 1 || (from.stride == to.rows && to.stride == to.rows))
    return {from.data, all, to.data, all, all, 1};
  return {from.data, from.stride * kBytes, to.data, to.stride * kBytes, line, to.cols};
}

// Unless the host is the device, both must be in device or pinned memory.
template <class T>
void copy(Queue& queue, In<T> from, Matrix<T> to) {
  if (to.empty()) return;
  fault_point("a copy");
  queue.copy(copy_of(from, to));
}

// Waits for the queue, and copies from device memory to ordinary memory.
template <class T>
void download(Queue& queue, In<T> from, Matrix<T> to) {
  if (to.empty()) return;
  fault_point("a copy");
  Copy copy = copy_of(from, to);
  copy.to_ordinary_memory = true;
  queue.copy(copy);
}

// The entry below each diagonal entry of a Schur form: zero unless a pair starts in that row.
template <class T>
std::vector<T> fetch_subdiagonal(Queue& queue, Matrix<T> form) {
  std::vector<T> entries(form.rows, T(0));
  if (!kIsComplex<T>) {
    download(queue, Matrix<T>{form.data + 1, 1, form.rows - 1, form.stride + 1},
             dense(entries.data(), 1, form.rows - 1));
  }
  return entries;
}

// The same as download, for one value.
template <class T>
T fetch(Queue& queue, const T* on_device) {
  // A merged batch copies by a kernel, whose reads of padding compute-sanitizer reports.
  static_assert(std::has_unique_object_representations_v<T> || std::is_floating_point_v<T> ||
                kIsComplex<T>);
  T value;
  download(queue, dense(on_device, 1), dense(&value, 1));
  return value;
}

// c = alpha·a·b + beta·c. If a has no columns, beta must be 1.
template <class T>
void gemm(Queue& queue, double alpha, Exactly<Factor<T>> a, Exactly<Factor<T>> b, double beta,
          Matrix<T> c) {
  if (c.empty() || (a.cols() == 0 && beta == 1)) return;
  fault_point("gemm");
  queue.gemm({kScalarType<T>, a.op, b.op, c.rows, c.cols, a.cols(), alpha, beta, a.matrix.data,
              a.matrix.stride, b.matrix.data, b.matrix.stride, c.data, c.stride});
}

// The same for x and y of one column.
template <class T>
void gemv(Queue& queue, double alpha, Exactly<Factor<T>> a, In<T> x, double beta, Matrix<T> y) {
  if (y.empty() || (a.cols() == 0 && beta == 1)) return;
  fault_point("gemv");
  queue.gemv({kScalarType<T>, a.op, a.matrix.rows, a.matrix.cols, alpha, beta, a.matrix.data,
              a.matrix.stride, x.data, y.data});
}

template <class K>
void launch(Queue& queue, const Grid& grid, const K& kernel) {
  if (grid.blocks <= 0) return;
  fault_point("a kernel launch");
  queue.launch(kernel_name<K>(), grid, &kernel);
}

// For a kernel that knows its own grid.
template <class K>
void launch(Queue& queue, const K& kernel) {
  launch(queue, kernel.grid(), kernel);
}

}  // namespace hybrid
