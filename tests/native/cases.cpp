#include "tests/native/cases.h"

#include <cstring>
#include <random>

namespace hybrid::stress {
namespace {

using Entry = Complex<double>;
// From a member's number, a row, a column and a Gaussian number to that entry.
using Pattern = Entry (*)(Index member, Index i, Index j, Entry random);

constexpr Index kNever = 1 << 30;

Entry gaussian(Index, Index, Index, Entry x) { return x; }
Entry second_is_nan(Index member, Index i, Index j, Entry x) {
  return member == 1 && i + j == 1 ? Entry(kNaN<double>) : x;
}
Entry triangular(Index, Index i, Index j, Entry x) {
  return i < j ? x * 0.1 : i == j ? Entry(double(2 + i)) : Entry(0);
}
// As a real Schur form is, with a 2×2 block in every three rows.
Entry with_pairs(Index member, Index i, Index j, Entry x) {
  return i == j + 1 && i % 3 == 1 ? Entry(-1) : triangular(member, i, j, x);
}
// Balancing scales this so hard that vectors need repair.
Entry nearly_jordan(Index, Index i, Index j, Entry) {
  return i + 1 == j ? 1 : j == 0 && i > 0 ? 1e-12 : 0;
}
// Predicted pivots are lost in rounding, and deflation has much to do.
Entry nearly_rank_one(Index, Index, Index, Entry x) { return Entry(1) + x * 1e-5; }
Entry small(Index, Index, Index, Entry x) { return x * 0.1; }
Entry every_third(Index, Index i, Index, Entry) { return Entry(i % 3 == 2); }
// Triangular, with eigenvalues at all depths below the negative axis.
Entry below_cut(Index, Index i, Index j, Entry x) {
  return i < j ? x * 0.1 : i == j ? Entry(-1, -0.1 * double(1 + i % 3)) : Entry(0);
}
// As b, it has infinite eigenvalues, and huge ones for which the pencil is turned.
Entry fading_columns(Index, Index, Index j, Entry x) {
  return j == 0 ? Entry(0) : j == 1 ? x * 1e-4 : x;
}
Entry uneven_rows(Index, Index i, Index, Entry x) { return i % 3 == 0 ? x * 1e3 : x; }
// Balancing scales a pencil of these so hard that vectors need repair.
Entry nearly_nilpotent(Index, Index i, Index j, Entry x) {
  return x * (i < j ? 1 : i == j ? 1e-3 : j == 0 ? 1e-12 : 0);
}
Entry identity(Index, Index i, Index j, Entry) { return Entry(i == j); }
Entry one(Index, Index, Index, Entry) { return Entry(1); }
Entry zero(Index, Index, Index, Entry) { return Entry(0); }

Attributes with(Attributes more, const Attributes& base) {
  more.insert(base.begin(), base.end());
  return more;
}
Attributes parameters(const std::map<std::string, Index>& values) {
  return {values.begin(), values.end()};
}

class Maker {
 public:
  Maker(ScalarType type, Size size)
      : type_(Element(type)),
        real_(Element(int(type) % 2)),
        complex_(Element(int(type) % 2 + 2)),
        size_(size),
        n_(size == Size::tiny    ? 7
           : size == Size::small ? 29
                                 : 135) {}

  std::vector<Case> make() {
    for (const char* method : {"resident", "panel", "lapack"}) {
      method_ = method;
      add_eig();
      add_forms("staged", 1, min(n_, 71), parameters({{"fused_size", 0}}));
      if (is_resident()) add_forms("fused", 2, min(n_, 19), {});
      add_balanced_equations();
      add_pencils("staged", 1, min(n_, 71), parameters({{"fused_size", 0}}));
      if (is_resident())
        add_pencils("fused", 3, min(n_, size_ == Size::full ? 35 : 11), {}), add_rare_pencils();
      add_pivoted_qr();
      add_svd();
    }
    return std::move(cases_);
  }

 private:
  bool is_resident() const { return method_ == "resident"; }

  void add_eig() {
    const auto add_one = [&](const char* name, Index count, Index n, Pattern pattern, int sides,
                             Attributes attributes = {}) {
      std::vector results{array(complex_, {count, n})};
      results.insert(results.end(), sides, array(complex_, {count, n, n}));
      add("eig", name, {array(type_, {count, n, n}, pattern)}, results,
          with({{"left", sides == 2}, {"right", sides > 0}}, attributes));
    };
    const Attributes staged = parameters({{"fused_size", 0}});
    add_one("vectors", 1, n_, gaussian, 2, staged);
    add_one("batch", 3, min(n_, 19), second_is_nan, 0, staged);
    add_one("repair", 1, min(n_, 29), nearly_jordan, 2, staged);
    if (!is_resident()) return;
    add_one("merged", 5, min(n_, 19), second_is_nan, 2,
            with(parameters({{"batch_members", 3}, {"batch_gemm_size", 6}}), staged));
    add_one("one group", 5, min(n_, 29), second_is_nan, 2,
            with(parameters({{"batch_members", 3}, {"batch_groups", 1}}), staged));
    add_one("by thread", 37, 4, second_is_nan, 2);
    add_one("by warp", 5, 11, nearly_jordan, 2);
    add_one("by block", 2, 35, gaussian, 1);
    add_one("spilled", 2, 19, nearly_jordan, 2, parameters({{"shared_kib", 1}}));
    add_one("late q", 2, min(n_, 29), gaussian, 1,
            with(parameters({{"late_q", 1}, {"one_pass_kib", 0}}), staged));
    if (size_ == Size::tiny) return;
    add_one("late shifts", 1, 71, gaussian, 1,
            with(parameters({{"deflation_window", 16}, {"shifts", 10}, {"chase_window", 14}}),
                 with(parameters({{"overlap_ticks", 1}}), staged)));
    if (size_ != Size::full) return;
    add_one("wide windows", 1, n_, gaussian, 1,
            with(parameters({{"deflation_window", 96}, {"chase_window", 96}}), staged));
  }

  void add_forms(const char* route, Index count, Index n, const Attributes& attributes) {
    const Index m = n - 2;
    const HostArray square = array(type_, {count, n, n}, gaussian),
                    upper = array(type_, {count, n, n}, triangular),
                    marks = array(Element::int32, {count, n}, every_third);
    add("hessenberg", route, {square}, {square, square, array(type_, {count, n - 1})},
        {{"vectors", true}, {"packed", true}});
    add("schur", route, {square}, {square, square}, attributes);
    add("reorder_schur", route, {upper, square, marks}, {square, square}, attributes);
    add("triangular_sylvester", route,
        {array(type_, {count, m, n}, gaussian), array(type_, {count, m, m}, with_pairs),
         array(type_, {count, n, n}, with_pairs)},
        {array(type_, {count, m, n})}, attributes);
    add("triangular_sqrt", route, {upper}, {square}, attributes);
    for (bool regular : {false, true})
      add("sided_sqrt", route, {upper, marks}, {square}, with({{"regular", regular}}, attributes));
  }

  void add_balanced_equations() {
    const Index n = min(n_, 71);
    if (is_resident()) {
      const HostArray on_axis = array(type_, {1, n, n}, below_cut);
      const HostArray square = array(type_, {1, n, n}, gaussian);
      add("on_cut", "", {on_axis, square, square}, {array(Element::int32, {1, n})});
      for (Index width : {1, 32}) {
        add("balance", width == 1 ? "staged" : "by block", {array(type_, {2, n, n}, nearly_jordan)},
            {array(Element::int32, {2, n})}, parameters({{"balance_block", width}}));
      }
    }
    const Index k = min(n, 19);
    const HostArray pair = array(type_, {2, k, k}, gaussian),
                    wanted = array(Element::int32, {2}, one);
    add("unbalanced_sylvester", "", {pair, pair, pair, pair, wanted}, {pair, pair});
    if (type_ == complex_) add("unbalanced_sqrt", "", {pair, wanted}, {pair, pair, pair});
  }

  void add_generalized_eig(const char* name, Index count, Index n, Pattern a, Pattern b,
                           const Attributes& attributes) {
    const HostArray vectors = array(complex_, {count, n, n});
    add("generalized_eig", name, {array(type_, {count, n, n}, a), array(type_, {count, n, n}, b)},
        {array(complex_, {count, n}), array(real_, {count, n}), vectors, vectors},
        with({{"left", true}}, attributes));
  }

  void add_pencils(const char* route, Index count, Index n, const Attributes& attributes) {
    const HostArray square = array(type_, {count, n, n}, second_is_nan),
                    upper = array(type_, {count, n, n}, triangular);
    const std::vector forms{
        square, square, square, square, array(complex_, {count, n}), array(real_, {count, n})};
    add_generalized_eig(route, count, n, second_is_nan, gaussian, attributes);
    add("reorder_qz", route,
        {array(type_, {count, n, n}, with_pairs), array(type_, {count, n, n}, identity), square,
         square, array(Element::int32, {count, n}, every_third)},
        forms, attributes);
    if (!is_resident()) return;
    add("qz", route,
        {array(type_, {count, n, n}, uneven_rows), array(type_, {count, n, n}, fading_columns)},
        forms, attributes);
    add("triangular_stein", route,
        {square, array(type_, {count, n, n}, small), upper, upper, upper}, {square});
    const HostArray form = array(type_, {count, n, n}, with_pairs);
    add("discrete_sylvester", route, {square, form, form}, {square});
  }

  void add_rare_pencils() {
    const Index n = min(n_, 11);
    add_generalized_eig("repair", 2, n, nearly_nilpotent, nearly_nilpotent, {});
    if (size_ == Size::tiny) return;
    add_generalized_eig("spilled", 1, n, gaussian, fading_columns, parameters({{"shared_kib", 1}}));
    add_generalized_eig("merged", 3, n, second_is_nan, fading_columns,
                        parameters({{"fused_size", 0}}));
  }

  void add_pivoted_qr() {
    const auto add_one = [&](const char* name, Index count, Index m, Index n, Pattern pattern,
                             Pattern fixed, Attributes attributes = {}) {
      const HostArray a = array(type_, {count, m, n}, pattern),
                      pivots = array(Element::int32, {count, n}, fixed);
      add("pivoted_qr", name, {a, pivots}, {a, pivots, array(type_, {count, min(m, n)})},
          attributes);
    };
    const Index m = 2 * n_ + 1, n = min(n_, 71);
    const Attributes blocked =
        parameters({{"unblocked_bytes", 0}, {"gram_rows", kNever}, {"tall_ratio", kNever}});
    add_one("batch", 3, min(n, 19) - 2, min(n, 19), second_is_nan, every_third);
    add_one("tall", 1, m, n, gaussian, zero);
    const HostArray tall = array(type_, {1, m, n}, nearly_rank_one);
    add("truncated_qr", "", {tall}, {tall, array(Element::int32, {1, n}), array(type_, {1, n - 2})},
        with({{"rtol", 1e-3}}, blocked));
    const std::vector reflectors{array(type_, {1, m, n}, small), array(type_, {1, n}, small)};
    add("form_q", "blocked", reflectors, {array(type_, {1, m, n + 1})}, blocked);
    add("leading_conditions", "", {array(type_, {2, n, n}, triangular)}, {array(real_, {2, n})});
    if (!is_resident()) return;
    add("form_q", "unblocked", reflectors, {tall});
    if (size_ == Size::small) {
      // More rows than one call of a device's BLAS may sum.
      const HostArray column = array(type_, {1, (1 << 16) + 3, 1}, small);
      add("form_q", "long", {column, array(type_, {1, 1}, small)}, {column}, blocked);
      add_one("untiled", 1, 2051, 3, gaussian, zero);
    }
    add_one("classical", 1, m, n, gaussian, every_third, blocked);
    add_one("gram", 1, m, n, nearly_rank_one, zero, with(parameters({{"gram_rows", 1}}), blocked));
    add_one("triangle", 1, m, n, gaussian, zero, with(parameters({{"tall_ratio", 2}}), blocked));
  }

  void add_svd() {
    const auto add_one = [&](const char* name, Index count, Index m, Index n, Pattern pattern,
                             int vectors, Attributes attributes = {}) {
      const Index k = min(m, n);
      const bool full = vectors == 2;
      std::vector results{array(real_, {count, k})};
      if (vectors > 0) {
        results.push_back(array(type_, {count, m, full ? m : k}));
        results.push_back(array(type_, {count, full ? n : k, n}));
      }
      add("svd", name, {array(type_, {count, m, n}, pattern)}, results,
          with({{"compute_uv", vectors > 0}, {"full_matrices", full}}, attributes));
    };
    const Attributes staged = parameters({{"jacobi_size", 0}});
    const Index n = min(n_, 71), few = min(n_, 19);
    add_one("thin", 1, n_ + 2, n_, gaussian, 1, staged);
    add_one("wide", 1, n - 2, 2 * n, nearly_rank_one, 2, staged);
    add_one("batch", 3, few, few, second_is_nan, 0, staged);
    if (!is_resident()) return;
    const Attributes spilled = parameters({{"shared_kib", 1}});
    add_one("spilled panels", 1, n, n, gaussian, 1, with(spilled, staged));
    add_one("jacobi", 3, few + 2, few, second_is_nan, 2);
    add_one("jacobi, wide", 1, n, n + 3, gaussian, 1);
    add_one("jacobi, spilled", 2, few, few, nearly_rank_one, 1, spilled);
  }

  Attributes block_sizes() const {
    if (size_ == Size::full) return {};
    const bool tiny = size_ == Size::tiny;
    return parameters({{"balance_block", 6},
                       {"panel_width", tiny ? 3 : 4},
                       {"deflation_window", tiny ? 5 : 8},
                       {"shifts", 6},
                       {"chase_window", 14},
                       {"chain_bulges", 2},
                       {"sweeps_in_flight", 3},
                       {"overlap_ticks", 2},
                       {"vector_tile", 5},
                       {"reorder_window", tiny ? 5 : 7},
                       {"sylvester_block", tiny ? 4 : 13},
                       {"sylvester_tile", 4},
                       {"reflector_block", 3},
                       {"cholesky_block", 3},
                       {"merge_gemm_size", 6},
                       {"block_entries", 200}});
  }

  void add(const char* operation, const std::string& name, std::vector<HostArray> operands,
           std::vector<HostArray> results, const Attributes& attributes = {}) {
    const Attributes common =
        with({{"method", method_}, {"host_threads", Index(3)}}, block_sizes());
    cases_.push_back({std::string(operation) + (name.empty() ? "" : " (" + name + ")") + ' ' +
                          method_ + ' ' + kScalarNames[int(type_)] + ' ' + std::to_string(n_),
                      operation, std::move(operands), std::move(results),
                      with(attributes, common)});
  }

  // `dims` are the batch's size, and perhaps the rows and the columns.
  HostArray array(Element element, const std::vector<Index>& dims, Pattern pattern = zero) {
    HostArray made{element, dims, {}};
    const auto append = [&](auto value) {
      made.bytes.resize(made.bytes.size() + sizeof value);
      std::memcpy(&made.bytes.end()[-Index(sizeof value)], &value, sizeof value);
    };
    const Index rows = dims.size() > 1 ? dims[1] : 1, cols = dims.size() > 2 ? dims[2] : 1;
    for (Index k = 0; k < dims[0] * rows * cols; ++k) {
      const Entry x =
          pattern(k / rows / cols, k % rows, k / rows % cols, {normal_(random_), normal_(random_)});
      if (element == Element::int32) {
        append(std::int32_t(x.re));
      } else {
        visit_scalar(ScalarType(element), [&](auto scalar) {
          using T = decltype(scalar);
          append(from_parts<T>(Real<T>(x.re), Real<T>(x.im)));
        });
      }
    }
    return made;
  }

  const Element type_, real_, complex_;
  const Size size_;
  const Index n_;
  std::string method_;
  std::mt19937 random_;
  std::normal_distribution<double> normal_;
  std::vector<Case> cases_;
};

}  // namespace

std::vector<Case> make_cases(ScalarType type, Size size) { return Maker(type, size).make(); }

}  // namespace hybrid::stress
