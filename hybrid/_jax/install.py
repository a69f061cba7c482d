"""Re-routes JAX's own primitives to our solvers, and eig and the SVD to our derivatives."""

import functools
import importlib.util
import itertools
import logging
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
from jax.interpreters import ad

from hybrid._core import backends, options
from hybrid._jax import lowerings, private, rules
from hybrid._jax.private import LoweringRule

# Each rule takes (platform, stock, ctx, *operands, **params); `stock` is JAX's own rule.
_REROUTES: dict[Any, Callable[..., Sequence[Any]]] = {
    jax.lax.linalg.eig_p: lowerings.lower_eig,
    jax.lax.linalg.hessenberg_p: lowerings.lower_hessenberg,
    jax.lax.linalg.schur_p: lowerings.lower_schur,
    jax.lax.linalg.qr_p: lowerings.lower_qr,
    jax.lax.linalg.svd_p: lowerings.lower_svd,
}
# Each takes (platforms, stock, primals, tangents, **params).
_RULES: dict[Any, rules.Rule] = {
    jax.lax.linalg.eig_p: rules.eig_rule,
    jax.lax.linalg.svd_p: rules.svd_rule,
}
_CPU_IS_NOT_TAKEN = "it runs on the CPU, and only GPUs are taken over"

_logger = logging.getLogger("hybrid")
_lock = threading.Lock()
_taken: set[str] = set()
_replaced: dict[tuple[Any, str], LoweringRule | None] = {}
_replaced_rules: dict[Any, rules.Rule] = {}


def install(platforms: Iterable[str] | str = ("gpu",)) -> None:
    """Makes JAX's own eig, pivoted QR and SVD use hybrid's solvers, in the whole process.

    This reaches code that you don't own: `jnp.linalg.eig`, `jnp.linalg.eigvals`, `jnp.roots`,
    `jax.lax.linalg.eig` and `jax.scipy.linalg.qr(pivoting=True)`. It also gives GPUs `schur`,
    `hessenberg`, `sqrtm`, `funm` and `solve_sylvester` of `jax.scipy.linalg`. An SVD is ours if it
    asks for `DIVIDE_AND_CONQUER`, except on ROCm, or names no algorithm where the tuning table says
    that we are faster. If JAX's default platform is taken over, eig and the SVD also get hybrid's
    derivatives. A call that names another algorithm, an `implementation` or `use_magma` still gets
    it, with JAX's derivative. JAX's compilation caches are cleared.

    Args:
        platforms: any of "cpu", "cuda", "rocm", "oneapi", "gpu" (the last three) and "all".
            They add to those of earlier calls.
    """
    names = backends.expand_platforms([platforms] if isinstance(platforms, str) else platforms)
    private.require_for_installing()
    reroutes = dict(_REROUTES)
    try:
        reroutes[private.find("geqp3_p")] = lowerings.lower_geqp3
    except private.UnsupportedJax as error:
        warnings.warn(str(error), RuntimeWarning, stacklevel=2)
    with _lock:
        new = set(names) - _taken
        if not new:
            return
        _taken.update(new)
        # Libraries move eig to the CPU, so the log must name the calls that stay JAX's there.
        for platform, primitive in itertools.product(new | {"cpu"}, reroutes):
            now = private.platform_lowering(primitive, platform)
            own = _replaced.setdefault((primitive, platform), now)
            stock = own or private.common_lowering(primitive) or _missing(primitive, platform)
            rule: LoweringRule = functools.partial(reroutes[primitive], platform, stock)
            if platform not in _taken:
                rule = lowerings.declined(primitive.name, _CPU_IS_NOT_TAKEN, stock)
            private.set_platform_lowering(primitive, platform, rule)
        for primitive, ours in _RULES.items():
            own_rule = _replaced_rules.setdefault(primitive, ad.primitive_jvps[primitive])
            ad.primitive_jvps[primitive] = functools.partial(ours, set(_taken), own_rule)
        _forget_compiled_code()
    if importlib.util.find_spec("jeig"):
        options.write_log("jeig is installed: its calls, and so fmmax's, do not reach hybrid")


def uninstall() -> None:
    """Gives JAX its own solvers back, on every platform."""
    with _lock:
        for (primitive, platform), rule in _replaced.items():
            private.set_platform_lowering(primitive, platform, rule)
        if _replaced:
            ad.primitive_jvps.update(_replaced_rules)
            _taken.clear()
            _replaced.clear()
            _replaced_rules.clear()
            _forget_compiled_code()


def install_from_environment() -> None:
    """A fault costs one line, since this runs in programs that know nothing of hybrid."""
    text = os.environ.get("HYBRID_INSTALL", "")
    try:
        if names := [name for name in text.lower().replace(",", " ").split() if name != "0"]:
            install(names)
    except (ValueError, private.UnsupportedJax) as error:
        _logger.warning("hybrid: ignoring HYBRID_INSTALL=%s: %s", text, error)


def warn_if_nothing_is_taken_over() -> None:
    """For JAX's start-up, when it cannot yet say which devices it has."""
    if not _taken or "cpu" in _taken:
        return
    allowed = jax.config.values["jax_platforms"]
    with_devices = {
        name
        for name, backend in backends.discover().items()
        if name in _taken and not isinstance(backend, backends.BackendError)
        if allowed != "cpu" and backend.count_devices() > 0
    }
    if not with_devices:
        _logger.warning(
            "hybrid: HYBRID_INSTALL=%s takes nothing over, as hybrid has no such GPU here. See "
            "`python -m hybrid`, or set HYBRID_INSTALL=all to take the CPU's calls too.",
            os.environ.get("HYBRID_INSTALL"),
        )


def _forget_compiled_code() -> None:
    # Under HYBRID_INSTALL this runs inside JAX's start-up, when nothing is compiled yet.
    if private.backends_have_started():
        jax.clear_caches()


def _missing(primitive: Any, platform: str) -> LoweringRule:
    def rule(*args: Any, **params: Any) -> Sequence[Any]:
        raise NotImplementedError(f"JAX has no {primitive} of its own for the {platform} platform")

    return rule
