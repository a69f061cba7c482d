"""Checks results against the accuracy contract in docs/accuracy.md.

The tests, the benchmarks and `python -m hybrid` all judge by this code.
"""

from hybrid._contract.eig import check_eig, lapack_residual
from hybrid._contract.equations import check_discrete_lyapunov, check_logm, check_riccati
from hybrid._contract.pencil import check_generalized_eig, check_polyeig, check_qz
from hybrid._contract.pivoted_qr import (
    check_lstsq,
    check_pivoted_qr,
    check_triangular_factor,
    check_truncated_qr,
)
from hybrid._contract.report import THRESHOLD, Report
from hybrid._contract.schur import (
    check_hessenberg,
    check_invariant_subspace,
    check_schur,
    check_sqrtm,
    check_sylvester,
)
from hybrid._contract.svd import check_eigh, check_low_rank, check_singular_values, check_svd

__all__ = [
    "THRESHOLD",
    "Report",
    "check_discrete_lyapunov",
    "check_eig",
    "check_eigh",
    "check_generalized_eig",
    "check_hessenberg",
    "check_invariant_subspace",
    "check_logm",
    "check_low_rank",
    "check_lstsq",
    "check_pivoted_qr",
    "check_polyeig",
    "check_qz",
    "check_riccati",
    "check_schur",
    "check_singular_values",
    "check_sqrtm",
    "check_svd",
    "check_sylvester",
    "check_triangular_factor",
    "check_truncated_qr",
    "lapack_residual",
]
