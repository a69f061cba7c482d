// Eigenvalues and eigenvectors of pencils: beta·a·v = alpha·b·v. A pencil that is not finite, or
// does not converge, gets NaN in all of its results.
#include <algorithm>

#include "kernels/pencil/pencil_results.h"
#include "kernels/pencil/pencil_vectors.h"
#include "operations/operation.h"
#include "operations/pencil/decompose.h"

namespace hybrid {
namespace {

// One thread solves a vector's tile, so it is smaller than that of a standard problem.
Index tile_height(const Budget& budget) { return max(budget.settings().vector_tile / 2, 2); }

// A random right-hand side misses its vector about once in a hundred times.
constexpr int kRepairTries = 3;

template <class T>
struct PencilProblem {
  Batch<const T> a, b;
  Ratios<Real<T>> values;
  Batch<ComplexOf<T>> left, right;
  bool balance;
};

// The four forms, and then what a stage takes for a time.
struct MemberWorkspace {
  Index forms;
  Workspace passing;

  Workspace total() const { return passing + Workspace{forms}; }
};

template <class T>
MemberWorkspace member_workspace(const Budget& budget, Index n, bool left, bool right) {
  const Index entry = sizeof(T), square = n * n * entry;
  const bool is_small = goes_to_qz(budget, n);
  Workspace passing = decomposition_workspace<T>(budget, n);
  const Index vectors = 3 * square + (is_small ? 0 : 2 * (tile_height(budget) + 1) * n * entry);
  if (left || right)
    passing.device = max(passing.device, vectors) + n * pencil_bytes_per_row(entry);
  return {(is_small ? 2 + left + right : 4) * square, passing};
}

template <class T>
class EigSolver {
  using R = Real<T>;

 public:
  EigSolver(Session& session, const PencilProblem<T>& problem, RouteTally& tally)
      : session_(session),
        queue_(session.queue()),
        problem_(problem),
        tally_(tally),
        count_(problem.a.count),
        n_(problem.a.rows),
        forms_{squares(), squares(), basis(problem.left), basis(problem.right)} {}

  void run() {
    const bool left = problem_.left.rows > 0, right = problem_.right.rows > 0;
    reserve_workspace(session_,
                      count_ * member_workspace<T>(session_, n_, left, right).passing.device);
    const BalancedPencils<T> balanced =
        balance_pencils(session_, problem_.a, problem_.b,
                        problem_.balance ? PencilScaling::rows_and_columns : PencilScaling::none);
    decompose_pencils(session_, balanced, forms_, problem_.values, tally_);
    if (left || right)
      balanced.any_is_scaled() ? write_checked_vectors(balanced) : write_vectors(balanced);
    launch(queue_, UnscalePencil<T>{balanced.status, {}, problem_.values});
  }

 private:
  Batch<T> squares() { return device_batch<T>(session_, count_, n_, n_); }
  Batch<T> basis(Batch<ComplexOf<T>> vectors) {
    return vectors.rows > 0 || !goes_to_qz(session_, n_) ? squares()
                                                         : Batch<T>{nullptr, count_, 0, 0};
  }

  // Calls visit(whether it is the left side, its vectors) with the forms turned to suit each side.
  template <class Visit>
  void for_each_side(Visit visit) {
    if (problem_.right.rows > 0) visit(false, problem_.right);
    if (problem_.left.rows == 0) return;
    launch(queue_, FlipForms<T>{forms_});
    visit(true, problem_.left);
  }

  // Writes to y the solutions on the forms, multiplied by their basis. See SolvePencilTile.
  void substitute(SidedValues<T> values, int seed, Batch<T> y, Batch<R> units) {
    const Session::Scope scope(session_);
    SolvePencilTile<T> solve{forms_.s, forms_.t, values, seed, {0, n_}, squares(), units, {}};
    goes_to_qz(session_, n_) ? launch(queue_, solve) : substitute_by_tiles(solve);
    multiply_each<T>(session_, values.left ? forms_.q : forms_.z, Op::none, solve.w, Op::adjoint,
                     y);
  }

  void substitute_by_tiles(SolvePencilTile<T> solve) {
    const Matrix<T> s = forms_.s[0], t = forms_.t[0];
    const Index height = tile_height(session_);
    const std::vector<T> subdiagonal = fetch_subdiagonal(queue_, s);
    solve.weighted = session_.device_matrix<T>(n_, 2 * (height + 1));
    for (Index end = n_; end > 0; end = solve.tile.begin) {
      solve.tile = {max(end - height, 0), end};
      if (solve.tile.begin > 0 && subdiagonal[solve.tile.begin - 1] != T(0)) --solve.tile.begin;
      launch(queue_, solve);
      const Index size = solve.tile.size();
      const Range above{0, solve.tile.begin}, vectors{solve.seed == 0 ? solve.tile.begin : 0, n_};
      const Matrix<T> rest = solve.w[0].block(vectors, above);
      gemm(queue_, -1, solve.weighted.block(vectors, {0, size}),
           adjoint(s.block(above, solve.tile)), 1, rest);
      gemm(queue_, 1, solve.weighted.block(vectors, {size, 2 * size}),
           adjoint(t.block(above, solve.tile)), 1, rest);
    }
  }

  // Calls then(whether it is the left side, its unit vectors) after each side.
  template <class Then = void (*)(bool, Batch<T>)>
  void write_vectors(const BalancedPencils<T>& balanced, Then then = [](bool, Batch<T>) {}) {
    session_.begin_stage("vectors");
    const Session::Scope scope(session_);
    const Batch<T> y = squares();
    const Batch<R> units = device_batch<R>(session_, count_, n_);
    for_each_side([&](bool left, Batch<ComplexOf<T>> vectors) {
      const SidedValues<T> values{problem_.values, balanced.status, balanced.status, left};
      substitute(values, 0, y, units);
      launch(queue_, WritePencilVectors<T>{balanced.exponents, values, y, vectors, {}, {}});
      then(left, y);
    });
  }

  // Undoing the scaling may magnify a vector's error without bound. Such a vector is found again,
  // by inverse iteration on the form of the pencil that was not scaled.
  void write_checked_vectors(const BalancedPencils<T>& balanced) {
    const BalancedPencils<T> plain =
        balance_pencils(session_, problem_.a, problem_.b, PencilScaling::none);
    const auto values_of = [&](bool left) {
      return SidedValues<T>{problem_.values, balanced.status, plain.status, left};
    };
    const Batch<R> residuals[2] = {device_batch<R>(session_, count_, n_),
                                   device_batch<R>(session_, count_, n_)};
    bool spoiled = false;
    write_vectors(balanced, [&](bool left, Batch<T> y) {
      spoiled |= find_spoiled(values_of(left), y, residuals[left]);
    });
    if (!spoiled) return;

    const Ratios<R> unused{device_batch<Complex<R>>(session_, count_, n_),
                           device_batch<R>(session_, count_, n_)};
    decompose_pencils(session_, plain, forms_, unused, tally_);
    session_.begin_stage("repair");
    const Batch<T> y = squares();
    for_each_side([&](bool left, Batch<ComplexOf<T>> vectors) {
      for (int seed = 1; seed <= kRepairTries; ++seed) {
        substitute(values_of(left), seed, y, unused.beta);
        launch(queue_, WritePencilVectors<T>{plain.exponents, values_of(left), y, vectors,
                                             unused.beta, residuals[left]});
      }
    });
  }

  bool find_spoiled(SidedValues<T> values, Batch<T> y, Batch<R> residuals) {
    const Session::Scope scope(session_);
    const Both<Batch<T>> products{squares(), squares()};
    const Op op = values.left ? Op::adjoint : Op::none;
    multiply_each<T>(session_, problem_.a, op, y, Op::none, products.a);
    multiply_each<T>(session_, problem_.b, op, y, Op::none, products.b);
    launch(queue_, FindSpoiledVectors<T>{values, {products.a, products.b}, residuals});
    std::vector<R> found(count_ * n_);
    download(queue_, residuals.flat(), dense(found.data(), n_, count_));
    return std::any_of(found.begin(), found.end(), [](R residual) { return residual > 0; });
  }

  Session& session_;
  Queue& queue_;
  const PencilProblem<T> problem_;
  RouteTally& tally_;
  const Index count_, n_;
  const PencilForms<T> forms_;
};

template <class T>
auto arrays_of(const Arguments& call) {
  using C = ComplexOf<T>;
  return std::tuple{call.operand<T>("a"),         call.operand<T>("b"),   call.result<C>("alpha"),
                    call.result<Real<T>>("beta"), call.result<C>("left"), call.result<C>("right")};
}

// It decides how many pencils are in flight, and so must not depend on which vectors are wanted.
template <class T>
Workspace most_for_member(const Budget& budget, Index n) {
  return member_workspace<T>(budget, n, true, true).total();
}

template <class T>
Workspace workspace(const Budget& budget, const Arguments& call) {
  if (call.rows() == 0) return {};
  const Workspace most = most_for_member<T>(budget, call.rows());
  const Workspace one =
      member_workspace<T>(budget, call.rows(), call.flag("left"), call.flag("right")).total();
  return std::apply([&](auto... batch) { return pencils_workspace(budget, most, one, batch...); },
                    arrays_of<T>(call));
}

template <class T>
void solve(Session& session, const Arguments& call) {
  if (call.rows() == 0) return;
  RouteTally tally;
  const bool balance = call.flag("balance");
  const auto solve_some = [&](Session& where, auto a, auto b, auto alpha, auto beta, auto left,
                              auto right) {
    EigSolver<T>(where, {a, b, {alpha, beta}, left, right, balance}, tally).run();
  };
  const Workspace most = most_for_member<T>(session, call.rows());
  std::apply([&](auto... batch) { solve_pencils(session, most, solve_some, batch...); },
             arrays_of<T>(call));
  tally.write(session.report());
}

}  // namespace

Operation describe_generalized_eig() {
  const Size n = Size::named("n");
  return {"generalized_eig",
          {{"a", Kind::same, {n, n}}, {"b", Kind::same, {n, n}}},
          {{"left", false}, {"right", true}, {"balance", true}},
          {{"alpha", Kind::complex, {n}},
           {"beta", Kind::real, {n}},
           {"left", Kind::complex, {n, n}, "left"},
           {"right", Kind::complex, {n, n}, "right"}},
          HYBRID_IN_EACH_TYPE(workspace),
          HYBRID_IN_EACH_TYPE(solve)};
}

}  // namespace hybrid
