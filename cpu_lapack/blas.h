// Typed BLAS on one host core. Vectors are matrices of one column.
#pragma once

#include "cpu_lapack/fortran.h"

namespace hybrid::cpu {

inline char letter(Op op) { return op == Op::none ? 'N' : 'C'; }

// c = alpha·op_a(a)·op_b(b) + beta·c
template <class T>
void gemm(Exactly<T> alpha, Op op_a, In<T> a, Op op_b, In<T> b, Exactly<T> beta, Matrix<T> c) {
  static const Routine<T> routine("gemm");
  routine.call(letter(op_a), letter(op_b), c.rows, c.cols, op_a == Op::none ? a.cols : a.rows,
               alpha, a.data, a.stride, b.data, b.stride, beta, c.data, c.stride);
}

// y = alpha·op(a)·x + beta·y. An empty a leaves y as it is.
template <class T>
void gemv(Exactly<T> alpha, Op op, In<T> a, In<T> x, Exactly<T> beta, Matrix<T> y) {
  static const Routine<T> routine("gemv");
  routine.call(letter(op), a.rows, a.cols, alpha, a.data, a.stride, x.data, Index(1), beta, y.data,
               Index(1));
}

// x = op(u)·x, for an upper triangular u
template <class T>
void trmv(Op op, In<T> u, Matrix<T> x) {
  static const Routine<T> routine("trmv");
  routine.call('U', letter(op), 'N', u.rows, u.data, u.stride, x.data, Index(1));
}

}  // namespace hybrid::cpu
