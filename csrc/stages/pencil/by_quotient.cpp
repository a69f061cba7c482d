#include "stages/pencil/by_quotient.h"

#include <algorithm>
#include <numeric>

#include "kernels/common/fill.h"
#include "kernels/pencil/pencil_scaling.h"
#include "kernels/pencil/pencil_vectors.h"
#include "kernels/pencil/quotient.h"
#include "runtime/square_workspace.h"
#include "stages/balance/balance.h"
#include "stages/hessenberg/hessenberg.h"
#include "stages/householder/householder.h"
#include "stages/pivoted_qr/pivoted_qr.h"
#include "stages/qr_iteration/qr_iteration.h"

namespace hybrid {
namespace {

// What is dropped from each matrix may be this many n·ε of its norm. The contract allows 20.
constexpr double kCertifiable = 10;
// A quotient's norm is tame up to this many n. That of Gaussian matrices is about n.
constexpr double kTameQuotient = 30;
// The pencil is turned by an angle of 0.6, at which no eigenvalue is likely to be.
constexpr double kCosine = 0.8253356149096783, kSine = 0.5646424733950354;
// Without pivoting, a first column of this many ε·‖b‖ or less may hide an infinite eigenvalue.
constexpr double kSuspectColumn = 100;

// x ← r⁻¹·x
template <class T>
void divide_by_triangle(Queue& queue, In<T> r, Matrix<T> x) {
  constexpr Index kLeaf = DivideByTriangle<T>::kLargestOrder;
  if (r.rows <= kLeaf) return launch(queue, DivideByTriangle<T>{r, x});
  const Range top{0, round_up(r.rows / 2, kLeaf)}, bottom{top.end, r.rows};
  divide_by_triangle(queue, r.block(bottom, bottom), x.row_block(bottom));
  gemm(queue, -1, r.block(top, bottom), x.row_block(bottom), 1, x.row_block(top));
  divide_by_triangle(queue, r.block(top, top), x.row_block(top));
}

// Until the certificate, only the block `rest_` of s and t is kept up to date.
template <class T>
class QuotientRoute {
  using R = Real<T>;

 public:
  QuotientRoute(Session& session, const BalancedPencils<T>& pencil, PencilForms<T> forms,
                QuotientAttempt attempt)
      : session_(session),
        queue_(session.queue()),
        pencil_(pencil),
        forms_(forms),
        attempt_(attempt),
        n_(forms.s.rows),
        status_(pencil.known[0]),
        x_(square_workspace<T>(session, n_)),
        tau_(session.device_matrix<T>(n_)),
        pivots_(session.device_matrix<std::int32_t>(n_)),
        heights_(session.pinned_matrix<int>(n_, 2)),
        squares_(session.pinned_matrix<R>(n_, 2)) {
    if (flips()) std::swap(forms_.q, forms_.z);
  }

  bool run() {
    if (!split_off_infinite()) return false;
    if (!rest_.empty()) {
      const double size = form_quotient();
      if (!(size <= kTameQuotient * double(n_))) {
        if (attempt_ == QuotientAttempt::plain) return false;
        if (!turn_if_tamer(size)) return false;
      }
      if (!take_schur_vectors()) return false;
    }
    if (!certify()) return false;
    if (flips()) launch(queue_, FlipForms<T>{forms_});
    return true;
  }

 private:
  bool flips() const { return attempt_ == QuotientAttempt::flipped; }
  Matrix<T> rest_of(Batch<T> form) const { return form[0].block(rest_, rest_); }
  Matrix<T> corner(Matrix<T> square) const { return square.top_left(rest_.size(), rest_.size()); }

  // Starts afresh. False if the attempt is not to go on.
  bool split_off_infinite() {
    session_.begin_stage("infinite");
    launch(queue_,
           LoadPencil<T>{pencil_, flips() ? Arrangement::flipped : Arrangement::permuted, forms_});
    rest_ = flips() ? Range{n_ - status_.active_end, n_ - status_.active_begin}
                    : Range{status_.active_begin, status_.active_end};
    for (int j = 0; j < n_; ++j) heights_(j, 0) = heights_(j, 1) = j + 1;
    InfinityRule<R> rule(int(n_), status_.norm.b);
    while (!rest_.empty()) {
      make_t_triangular();
      weigh(rest_of(forms_.t));
      if (attempt_ == QuotientAttempt::plain)
        return std::sqrt(squares_(0, 0)) >
               kSuspectColumn * std::sqrt(double(n_)) * kEpsilon<T> * status_.norm.b;
      const int count = rule.take_step(int(rest_.size()), [&](int j) { return squares_(j, 0); });
      if (count == 0) break;
      deflate(count);
    }
    return true;
  }

  // The matrix's squared norm. Leaves its columns' in the first column of squares_.
  double weigh(Matrix<T> a) {
    launch(queue_, WeighColumns<T>{a, nullptr, squares_.data});
    queue_.synchronize();
    return std::accumulate(squares_.data, squares_.data + a.cols, 0.0);
  }

  // part ← left·right, where one of the two is that part.
  void replace(Matrix<T> part, Factor<T> left, Factor<T> right) {
    const Matrix<T> product = x_.top_left(part.rows, part.cols);
    gemm(queue_, 1, left, right, 0, product);
    copy(queue_, product, part);
  }
  void rearrange(Matrix<T> part, LineOrder rows, LineOrder columns) {
    const Matrix<T> moved = x_.top_left(part.rows, part.cols);
    launch(queue_, Rearrange<T>{part, moved, rows, columns});
    copy(queue_, moved, part);
  }
  void expand_reflectors(In<T> packed, Matrix<T> unitary) {
    launch(queue_, set_to_identity(unitary));
    multiply_by_q<T>(session_, packed, tau_.top_left(packed.cols, 1), unitary);
  }

  // If tᴴ·Π = h·r, and J is the reversal, then (J·Πᴴ)·t·(h·J) = J·rᴴ·J.
  void make_t_triangular() {
    const Index m = rest_.size();
    const Matrix<T> turned = dense(x_.data, m, m), packed = dense(forms_.t.data, m, m);
    const bool pivots = attempt_ != QuotientAttempt::plain;
    launch(queue_, Rearrange<T>{rest_of(forms_.t), turned, {}, {}, true});
    if (pivots) {
      const Session::Scope scope(session_);
      solve_pivoted_qr<T>(session_, {batch_of_one(turned),
                                     {nullptr, 1, m, 1},
                                     batch_of_one(packed),
                                     {pivots_.data, 1, m, 1},
                                     {tau_.data, 1, m, 1}});
      session_.begin_stage("infinite");
    } else {
      copy(queue_, turned, packed);
      factor_unpivoted(session_, packed, tau_.data, {0, m});
    }

    const Session::Scope scope(session_);
    const Matrix<T> right = corner(square_workspace<T>(session_, n_));
    const LineOrder reversed{nullptr, true}, left{pivots ? pivots_.data : nullptr, true};
    expand_reflectors(packed, right);
    rearrange(right, {}, reversed);
    launch(queue_, Rearrange<T>{packed, corner(x_), reversed, reversed, true, true});
    copy(queue_, corner(x_), rest_of(forms_.t));
    gemm(queue_, 1, rest_of(forms_.s), right, 0, corner(x_));
    launch(queue_, Rearrange<T>{corner(x_), rest_of(forms_.s), left, {}});
    replace(forms_.z[0].col_block(rest_), forms_.z[0].col_block(rest_), right);
    rearrange(forms_.q[0].col_block(rest_), {}, left);
  }

  // Takes t's first columns for zero, and makes those of s triangular.
  void deflate(Index count) {
    const Session::Scope scope(session_);
    const Matrix<T> left = corner(square_workspace<T>(session_, n_));
    const Matrix<T> columns = rest_of(forms_.s).col_block({0, count});
    factor_unpivoted(session_, columns, tau_.data, {0, count});
    expand_reflectors(columns, left);
    replace(forms_.q[0].col_block(rest_), forms_.q[0].col_block(rest_), left);
    const Range next{rest_.begin + count, rest_.end};
    for (Batch<T> form : {forms_.s, forms_.t}) {
      replace(form[0].block(next, next), adjoint(left.col_block({count, left.cols})),
              form[0].block(rest_, next));
    }
    std::fill_n(&heights_(rest_.begin, 1), count, int(rest_.begin));
    rest_ = next;
  }

  // Leaves t⁻¹·s in x_, and returns its norm.
  double form_quotient() {
    session_.begin_stage("quotient");
    copy(queue_, rest_of(forms_.s), corner(x_));
    divide_by_triangle<T>(queue_, rest_of(forms_.t), corner(x_));
    const double size = std::sqrt(weigh(corner(x_)));
    return std::isnan(size) ? INFINITY : size;
  }

  // Eigenvalues that are huge but finite make the quotient large, and a turn brings them in. False
  // if neither quotient is finite.
  bool turn_if_tamer(double size) {
    launch(queue_, TurnPencil<T>{rest_of(forms_.s), rest_of(forms_.t), R(kCosine), R(kSine)});
    make_t_triangular();
    if (form_quotient() < size) return session_.report().count("turns"), true;
    if (std::isinf(size)) return false;
    split_off_infinite();
    form_quotient();
    return true;
  }

  // With the quotient's Schur vectors w: z ← z·w, and q takes the unitary factor of t·w.
  bool take_schur_vectors() {
    const Session::Scope scope(session_);
    const Index m = rest_.size();
    const Matrix<T> form = corner(square_workspace<T>(session_, n_)), w = corner(x_);
    {
      const Session::Scope of_schur(session_);
      const auto balancing = balance(session_, corner(x_), BalanceSteps::into_range, form);
      if (!balancing) return false;
      reduce_to_hessenberg(session_, form, balancing->active, w);
      if (!reduce_to_schur(session_, form, balancing->active, w)) return false;
    }
    session_.begin_stage("bases");
    const std::vector<T> subdiagonal = fetch_subdiagonal(queue_, form);
    for (Index j = 0; j < m - 1; ++j) {
      if (subdiagonal[j] != T(0)) ++heights_(rest_.begin + j, 0), ++heights_(rest_.begin + j, 1);
    }

    const Matrix<T> z = forms_.z[0].col_block(rest_), q = forms_.q[0].col_block(rest_);
    const Matrix<T> spare = forms_.s[0].col_block(rest_), packed = rest_of(forms_.s);
    gemm(queue_, 1, z, w, 0, spare);
    copy(queue_, spare, z);
    gemm(queue_, 1, rest_of(forms_.t), w, 0, packed);
    factor_unpivoted(session_, packed, tau_.data, {0, m});
    expand_reflectors(packed, form);
    replace(q, q, form);
    return true;
  }

  bool certify() {
    session_.begin_stage("certificate");
    launch(queue_, LoadPencil<T>{pencil_, Arrangement::given, forms_});
    for (int which : {0, 1}) {
      const Matrix<T> form = which == 0 ? forms_.s[0] : forms_.t[0];
      gemm<T>(queue_, 1, {form, flips() ? Op::adjoint : Op::none}, forms_.z[0], 0, x_);
      gemm(queue_, 1, adjoint(forms_.q[0]), x_, 0, form);
      launch(queue_, WeighColumns<T>{form, &heights_(0, which), &squares_(0, which)});
    }
    queue_.synchronize();
    const auto dropped = [&](int which, R norm) {
      const double squares = std::accumulate(&squares_(0, which), &squares_(0, which) + n_, 0.0);
      return squares == 0 ? 0 : std::sqrt(squares) / (double(n_) * kEpsilon<T> * norm);
    };
    const double of_a = dropped(0, status_.norm.a), of_b = dropped(1, status_.norm.b);
    return of_a <= kCertifiable && of_b <= kCertifiable;
  }

  Session& session_;
  Queue& queue_;
  const ScaledPencils<T> pencil_;
  // Flipped, q and z have changed places.
  PencilForms<T> forms_;
  const QuotientAttempt attempt_;
  const Index n_;
  const PencilStatus<R> status_;
  // Scratch.
  const Matrix<T> x_, tau_;
  const Matrix<std::int32_t> pivots_;
  // For s and for t: the rows that each column keeps, and a sum of squares of each.
  const Matrix<int> heights_;
  const Matrix<R> squares_;
  // The rows and columns whose eigenvalues are still to be found.
  Range rest_;
};

}  // namespace

template <class T>
bool reduce_by_quotient(Session& session, const BalancedPencils<T>& pencil, PencilForms<T> forms,
                        QuotientAttempt attempt) {
  const Session::Scope scope(session);
  return QuotientRoute<T>(session, pencil, forms, attempt).run();
}

template <class T>
Workspace quotient_workspace(const Budget& budget, Index n) {
  const Index entry = sizeof(T);
  const Batch<T> square{nullptr, 1, n, n};
  const Workspace pivoting =
      pivoted_qr_workspace<T>(budget, {square, {}, square, {}, {nullptr, 1, n, 1}});
  const Workspace reduction = hessenberg_workspace(budget, n, entry);
  const Workspace iteration = schur_workspace(budget, n, true, entry);
  Workspace most = in_turn(reduction, iteration);
  const Index stage =
      max(max(reduction.device, iteration.device), reflector_workspace(budget, n, n, entry).device);
  most.device = max(squares<T>(1, n).device + stage, pivoting.device);
  return most + squares<T>(1, n) + Workspace{0, 2 * n * Index(sizeof(int) + sizeof(Real<T>))};
}

#define HYBRID_INSTANTIATE(T)                                                           \
  template bool reduce_by_quotient(Session&, const BalancedPencils<T>&, PencilForms<T>, \
                                   QuotientAttempt);                                    \
  template Workspace quotient_workspace<T>(const Budget&, Index);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid
