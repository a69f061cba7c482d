#include "stages/pencil/reorder_pencil.h"

#include <algorithm>
#include <utility>

#include "kernels/pencil/sort_pencils.h"
#include "stages/qr_iteration/host_window_update.h"

namespace hybrid {
namespace {

bool sorts_whole(const Budget& budget, Index n) {
  return n <= max(budget.settings().fused_size, Index(2));
}

// A cut moves up by a row to keep a pair whole, so a window may be a row longer than this.
Index spacing_of(const Budget& budget) { return budget.settings().reorder_window - 1; }

Index windows_at_once(const Budget& budget, Index n) {
  return min(n / spacing_of(budget) + 2, kMostPencilWindows);
}

// Cuts at `offset` and its like, leaves out the rows that would not move, and sorts the marks.
std::vector<Window> next_windows(std::vector<RowMark>& marks, Index offset, Index spacing) {
  const Index n = marks.size();
  std::vector<Window> windows;
  for (Index cut = offset, begin = 0; begin < n; cut += spacing) {
    const Index end = cut < n ? cut - marks[cut].ends_pair : n;
    Range rows{std::exchange(begin, end), end};
    while (!rows.empty() && marks[rows.begin].selected) ++rows.begin;
    while (!rows.empty() && !marks[rows.end - 1].selected) --rows.end;
    if (rows.empty()) continue;
    windows.push_back({std::int32_t(rows.begin), std::int32_t(rows.size())});
    const std::vector<RowMark> old(marks.begin() + rows.begin, marks.begin() + rows.end);
    auto next = marks.begin() + rows.begin;
    for (bool selected : {true, false})
      next = std::copy_if(old.begin(), old.end(), next,
                          [&](RowMark x) { return x.selected == selected; });
  }
  return windows;
}

// Carries the windows' transforms to the rest of the form and to its bases.
template <class T>
void update_outside(Session& session, PencilForms<T> form, const SortPencils<T>& sorted) {
  const auto update = [&](Matrix<T> left, Matrix<T> right, bool above, Batch<T> transforms) {
    UpdateWindows<T> kernel{left, right, 0, above, transforms, {}};
    std::copy_n(sorted.windows, transforms.count, kernel.windows);
    if (session.by(Method::resident) || !session.on_host()) return launch(session.queue(), kernel);
    update_windows_on_host<T>({kernel}, session.settings().host_threads);
  };
  const Batch<T> u = sorted.forms.q, v = sorted.forms.z;
  update(form.s[0], form.q[0], false, u);
  update(form.t[0], {}, false, u);
  update({}, form.s[0], true, v);
  update({}, form.t[0], true, v);
  update({}, form.z[0], false, v);
}

template <class T>
void sort_by_windows(Session& session, PencilForms<T> form, SortPencils<T> kernel) {
  const Index n = form.s.rows, spacing = spacing_of(session), largest = min(spacing + 1, n);
  const Index at_once = windows_at_once(session, n);
  const Batch<T> u = device_batch<T>(session, at_once, largest, largest);
  const Batch<T> v = device_batch<T>(session, at_once, largest, largest);
  std::vector<RowMark> marks(n);
  download(session.queue(), kernel.marks[0], dense(marks.data(), n));
  const auto is_selected = [](RowMark mark) { return mark.selected; };
  // Two neighbouring blocks share a window in one of any two rounds, so this ends.
  for (Index round = 0; !std::is_partitioned(marks.begin(), marks.end(), is_selected); ++round) {
    const std::vector<Window> windows = next_windows(marks, round % 2 * (spacing / 2), spacing);
    for (Range some : blocks({0, Index(windows.size())}, at_once)) {
      kernel.forms.q = u.slice({0, some.size()}), kernel.forms.z = v.slice({0, some.size()});
      std::copy_n(&windows[some.begin], some.size(), kernel.windows);
      launch(session.queue(), kernel);
      update_outside(session, form, kernel);
    }
    session.report().count("windows", double(windows.size()));
  }
}

}  // namespace

template <class T>
void sort_pencils(Session& session, PencilForms<T> forms, Batch<const int> selected,
                  PencilStatus<Real<T>>* status) {
  session.begin_stage("reorder");
  const Session::Scope scope(session);
  const Index n = forms.s.rows;
  const Batch<RowMark> marks = device_batch<RowMark>(session, forms.s.count, n);
  launch(session.queue(), MarkRows<T>{forms.s, selected, marks, status});
  const SortPencils<T> kernel{forms, marks, status, !sorts_whole(session, n), {}};
  kernel.by_windows ? sort_by_windows(session, forms, kernel) : launch(session.queue(), kernel);
}

Workspace pencil_sort_workspace(const Budget& budget, Index n, Index entry) {
  if (sorts_whole(budget, n)) return {};
  const Index largest = min(spacing_of(budget) + 1, n);
  return {2 * windows_at_once(budget, n) * largest * largest * entry};
}

#define HYBRID_INSTANTIATE(T) \
  template void sort_pencils(Session&, PencilForms<T>, Batch<const int>, PencilStatus<Real<T>>*);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid
