"""hybrid's solvers on NumPy arrays, in their own precision. No JAX back end is started."""

from hybrid._algorithms import eig as _eig
from hybrid._algorithms import invariant_subspace as _invariant_subspace
from hybrid._algorithms import logm as _logm
from hybrid._algorithms import low_rank as _low_rank
from hybrid._algorithms import lstsq as _lstsq
from hybrid._algorithms import lyapunov as _lyapunov
from hybrid._algorithms import matrix_function as _matrix_function
from hybrid._algorithms import pivoted_qr as _pivoted_qr
from hybrid._algorithms import polyeig as _polyeig
from hybrid._algorithms import qz as _qz
from hybrid._algorithms import riccati as _riccati
from hybrid._algorithms import schur as _schur
from hybrid._algorithms import sqrtm as _sqrtm
from hybrid._algorithms import svd as _svd
from hybrid._algorithms import sylvester as _sylvester
from hybrid._algorithms.eig import EigResult, LeftRightEigResult
from hybrid._algorithms.face import public as _public
from hybrid._algorithms.invariant_subspace import InvariantSubspaceResult
from hybrid._algorithms.lstsq import LstsqResult
from hybrid._algorithms.pivoted_qr import PivotedQRResult, PivotedRResult, TruncatedQRResult
from hybrid._algorithms.qz import OrderedQZResult, QZResult
from hybrid._algorithms.schur import HessenbergResult, SchurResult, SortedSchurResult
from hybrid._algorithms.svd import SVDResult
from hybrid._core.backends import BackendError
from hybrid._core.options import options
from hybrid._numpy.front_end import NumPy as _NumPy

__all__ = [
    "BackendError",
    "EigResult",
    "HessenbergResult",
    "InvariantSubspaceResult",
    "LeftRightEigResult",
    "LstsqResult",
    "OrderedQZResult",
    "PivotedQRResult",
    "PivotedRResult",
    "QZResult",
    "SVDResult",
    "SchurResult",
    "SortedSchurResult",
    "TruncatedQRResult",
    "eig",
    "eigvals",
    "fractional_matrix_power",
    "hessenberg",
    "invariant_subspace",
    "logm",
    "low_rank",
    "lstsq",
    "matrix_function",
    "options",
    "ordqz",
    "pivoted_qr",
    "polyeig",
    "qz",
    "schur",
    "solve_continuous_are",
    "solve_continuous_lyapunov",
    "solve_discrete_are",
    "solve_discrete_lyapunov",
    "solve_sylvester",
    "sqrtm",
    "svd",
    "truncated_qr",
]


class _Face(_NumPy):
    eig = _eig.eig
    eigvals = _eig.eigvals
    fractional_matrix_power = _logm.fractional_matrix_power
    hessenberg = _schur.hessenberg
    invariant_subspace = _invariant_subspace.invariant_subspace
    logm = _logm.logm
    low_rank = _low_rank.low_rank
    lstsq = _lstsq.lstsq
    matrix_function = _matrix_function.matrix_function
    ordqz = _qz.ordqz
    pivoted_qr = _pivoted_qr.pivoted_qr
    polyeig = _polyeig.polyeig
    qz = _qz.qz
    schur = _schur.schur
    solve_continuous_are = _riccati.solve_continuous_are
    solve_continuous_lyapunov = _lyapunov.solve_continuous_lyapunov
    solve_discrete_are = _riccati.solve_discrete_are
    solve_discrete_lyapunov = _lyapunov.solve_discrete_lyapunov
    solve_sylvester = _sylvester.solve_sylvester
    sqrtm = _sqrtm.sqrtm
    svd = _svd.svd
    truncated_qr = _pivoted_qr.truncated_qr


_face = _Face()
eig = _public(_face.eig)
eigvals = _public(_face.eigvals)
fractional_matrix_power = _public(_face.fractional_matrix_power)
hessenberg = _public(_face.hessenberg)
invariant_subspace = _public(_face.invariant_subspace)
logm = _public(_face.logm)
low_rank = _public(_face.low_rank)
lstsq = _public(_face.lstsq)
matrix_function = _public(_face.matrix_function)
ordqz = _public(_face.ordqz)
pivoted_qr = _public(_face.pivoted_qr)
polyeig = _public(_face.polyeig)
qz = _public(_face.qz)
schur = _public(_face.schur)
solve_continuous_are = _public(_face.solve_continuous_are)
solve_continuous_lyapunov = _public(_face.solve_continuous_lyapunov)
solve_discrete_are = _public(_face.solve_discrete_are)
solve_discrete_lyapunov = _public(_face.solve_discrete_lyapunov)
solve_sylvester = _public(_face.solve_sylvester)
sqrtm = _public(_face.sqrtm)
svd = _public(_face.svd)
truncated_qr = _public(_face.truncated_qr)
