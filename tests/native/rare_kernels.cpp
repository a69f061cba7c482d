// Kernels that no case reaches, launched by hand so that a tool can watch them.
#include "kernels/common/fill.h"
#include "kernels/qr/qr_spread.h"
#include "kernels/schur/safeguards.h"
#include "tests/native/checks.h"

namespace hybrid::stress {

// The QR iteration launches this only after a hundred sweeps without progress, which no case has.
void launch_last_resort(Device& device, ScalarType type) {
  visit_scalar(type, [&](auto scalar) {
    using T = decltype(scalar);
    Session session(device, std::nullopt, nullptr, {});
    const Matrix<T> h = session.device_matrix<T>(70, 70);
    launch(session.queue(), Fill<T>{h, T(kEpsilon<T>), T(1)});
    launch(session.queue(), CutWeakestLink<T>{h});
    session.finish();
  });
}

// Pivoted QR launches this only where several blocks can run at once, which on the host they
// cannot.
void launch_spread_qr(Device& device, ScalarType type) {
  visit_scalar(type, [&](auto scalar) {
    using T = decltype(scalar);
    constexpr Index kRows = 37, kCols = 9;
    Session session(device, std::nullopt, nullptr, {});
    const Matrix<T> a = session.device_matrix<T>(kRows, kCols);
    const Matrix<Label> labels = session.pinned_matrix<Label>(kCols);
    for (int j = 0; j < kCols; ++j) labels(j, 0) = {j, 0};
    launch(session.queue(), Fill<T>{a, T(1), T(2)});
    launch(session.queue(),
           {1, SpreadQr<T>::kThreads,
            SpreadQr<T>::shared_bytes(kRows, kCols, session.limits().lanes), true},
           SpreadQr<T>{a, kCols, device_batch<T>(session, 1, kCols), labels.data, nullptr, 0, 1,
                       session.device_matrix<int>(kCols).data,
                       session.device_matrix<Real<T>>(kCols).data,
                       session.device_matrix<Candidate<Real<T>>>(2).data});
    session.finish();
  });
}

}  // namespace hybrid::stress
