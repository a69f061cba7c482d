#include "stages/sylvester/triangular_equations.h"

#include "kernels/schur/sylvester_wave.h"
#include "kernels/schur/triangular_roots.h"
#include "stages/noise/noise.h"
#include "stages/sylvester/waves.h"

namespace hybrid {
namespace {

template <class T>
class Recursion {
 public:
  Recursion(Session& session, Index order, DivisionGuard<Real<T>> guard)
      : queue_(session.queue()),
        tile_(tile_room<SylvesterWave<T>>(session, order)),
        block_(max(session.settings().sylvester_block, tile_)),
        guard_(guard) {}

  // Overwrites y, the right-hand side.
  void sylvester(In<T> r, In<T> s, Matrix<T> y) const {
    if (max(y.rows, y.cols) <= block_) {
      launch_waves(queue_, SylvesterWave<T>{y, r, s, y, tile_, guard_});
    } else if (y.rows >= y.cols) {
      const auto [top, bottom] = halves_of(r);
      sylvester(r.block(bottom, bottom), s, y.row_block(bottom));
      gemm(queue_, -1, r.block(top, bottom), y.row_block(bottom), 1, y.row_block(top));
      sylvester(r.block(top, top), s, y.row_block(top));
    } else {
      const auto [left, right] = halves_of(s);
      sylvester(r, s.block(left, left), y.col_block(left));
      gemm(queue_, -1, y.col_block(left), s.block(left, right), 1, y.col_block(right));
      sylvester(r, s.block(right, right), y.col_block(right));
    }
  }

  void sqrt(In<T> t, In<int> on_cut, Matrix<T> u) const {
    copy(queue_, t, u);
    take_root(u, on_cut.empty() ? nullptr : on_cut.data);
  }

 private:
  // The first is a whole number of tiles.
  std::pair<Range, Range> halves(Index size) const {
    const Index middle = round_up(size / 2, tile_);
    return {{0, middle}, {middle, size}};
  }

  // The same, unless that would part a 2×2 block.
  std::pair<Range, Range> halves_of(In<T> form) const {
    Index middle = halves(form.rows).first.end;
    if (!kIsComplex<T> && fetch(queue_, &form(middle, middle - 1)) != T(0))
      middle += middle == 1 ? 1 : -1;
    return {{0, middle}, {middle, form.rows}};
  }

  void take_root(Matrix<T> u, const int* on_cut) const {
    if (u.rows <= block_) {
      launch(queue_, RootsOfTiles<T>{u, on_cut, tile_, guard_});
      SylvesterWave<T> kernel{u, u, u, u, tile_, guard_};
      kernel.is_root = true, kernel.number = kernel.wave().row_tiles;
      return launch_waves(queue_, kernel);
    }
    const auto [first, second] = halves(u.rows);
    take_root(u.block(first, first), on_cut);
    take_root(u.block(second, second), on_cut ? on_cut + second.begin : nullptr);
    // U₁₁·U₁₂ + U₁₂·U₂₂ = T₁₂
    sylvester(u.block(first, first), u.block(second, second), u.block(first, second));
  }

  Queue& queue_;
  int tile_;
  Index block_;
  DivisionGuard<Real<T>> guard_;
};

}  // namespace

template <class T>
void triangular_sylvester(Session& session, In<T> f, In<T> r, In<T> s, Matrix<T> y) {
  session.begin_stage("sylvester");
  copy(session.queue(), f, y);
  Recursion<T>(session, max(y.rows, y.cols), {}).sylvester(r, s, y);
}

template <class T>
void triangular_sqrt(Session& session, In<T> t, In<int> on_cut, Matrix<T> u, bool regular) {
  using R = Real<T>;
  session.begin_stage("sqrt");
  if (regular) return Recursion<T>(session, t.rows, {}).sqrt(t, on_cut, u);
  Queue& queue = session.queue();
  Noise<R>* const noise = measure_noise<T>(session, t);
  const R level = fetch(queue, &noise->level);
  using Guard = DivisionGuard<R>;
  Recursion<T>(session, t.rows, Guard::watching(level, &noise->amplified)).sqrt(t, on_cut, u);
  if (fetch(queue, &noise->amplified))
    Recursion<T>(session, t.rows, Guard::ignoring(level)).sqrt(t, on_cut, u);
}

template <class T>
void fused_sylvester(Session& session, Batch<const T> f, Batch<const T> r, Batch<const T> s,
                     Batch<T> y) {
  session.begin_stage("fused");
  const int tile = tile_room<SylvesterWave<T>>(session, max(y.rows, y.cols));
  SylvesterWave<T> kernel{f[0], r[0], s[0], y[0], tile, {}, y.count};
  if (kernel.wave().count() > 1) copy(session.queue(), f.flat(), y.flat()), kernel.f = y[0];
  launch_waves(session.queue(), kernel);
}

template <class T>
void fused_sqrt(Session& session, Batch<const T> t, Batch<const int> on_cut, Batch<T> u,
                bool regular) {
  session.begin_stage("fused");
  int* const outgrown = regular ? nullptr : session.device_matrix<int>(t.count).data;
  launch(session.queue(), RootsOfBatch<T>{t, on_cut, u, outgrown});
}

#define HYBRID_INSTANTIATE(T)                                                                \
  template void triangular_sylvester<T>(Session&, In<T>, In<T>, In<T>, Matrix<T>);           \
  template void fused_sylvester<T>(Session&, Batch<const T>, Batch<const T>, Batch<const T>, \
                                   Batch<T>);                                                \
  template void fused_sqrt<T>(Session&, Batch<const T>, Batch<const int>, Batch<T>, bool);   \
  template void triangular_sqrt<T>(Session&, In<T>, In<int>, Matrix<T>, bool);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid
