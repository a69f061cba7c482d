"""What the algorithms ask of an array library.

Each takes a front end, `xp`, as its first argument. That is the library's namespace of the array
API standard, with the methods below added.
"""

import abc
import functools
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, Generic, TypeAlias, TypeVar

# The library's array type, in the signatures that its face shows.
A = TypeVar("A")
Function = TypeVar("Function", bound=Callable[..., Any])

Array: TypeAlias = Any
ArrayLike: TypeAlias = Any
DType: TypeAlias = Any
TriangularSolve: TypeAlias = Callable[[Array, Array], Array]
MemberStep: TypeAlias = Callable[[Array, Any], tuple[Array, Any]]


class FrontEnd(abc.ABC, Generic[A]):
    """The defaults suit a library that runs at once, on one device, without derivatives."""

    # Its `finfo` must have NumPy's `maxexp` and `nmant` too.
    namespace: ModuleType

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = self.__dict__[name] = getattr(self.namespace, name)
        return found

    # A public function's way in.

    @abc.abstractmethod
    def enter(self, algorithm: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Calls `algorithm` with a front end that serves this call."""

    @abc.abstractmethod
    def as_array(self, function: str, a: ArrayLike) -> A:
        """What the user gave to `function`, in the dtype that it has."""

    @abc.abstractmethod
    def inexact_dtype(self, *dtypes: DType) -> DType:
        """The floating type in which the library would combine these."""

    def is_traced(self, value: Any) -> bool:
        """Whether `value` is an array or a length that is not known yet."""
        return False

    def shorter(self, m: int, n: int) -> int:
        """The lesser of two lengths, which may be traced."""
        return min(m, n)

    def placed_alike(self, *operands: Array) -> Sequence[Array]:
        """The operands, with each matrix whole on the device that has its partners."""
        return operands

    # Arithmetic that the standard lacks, or leaves too loose.

    @abc.abstractmethod
    def core(self, operation: str, *operands: Array, **attributes: Any) -> list[Array]:
        """The results of one of the core's operations. The operands have one batch shape."""

    @abc.abstractmethod
    def product(self, *factors: Array) -> Array:
        """The matrix product, in full precision."""

    @abc.abstractmethod
    def solve(self, a: Array, b: Array) -> Array:
        """a⁻¹ b. A singular matrix spoils its own result alone."""

    @abc.abstractmethod
    def lower_solver_for(self, b: Array) -> TriangularSolve:
        """Solves t @ x = y for lower triangular t, where y is placed like `b`."""

    @abc.abstractmethod
    def complex(self, real: Array, imaginary: Array) -> Array: ...

    @abc.abstractmethod
    def bit_cast(self, a: Array, dtype: DType) -> Array: ...

    @abc.abstractmethod
    def positions(self, shape: tuple[int, ...], axis: int) -> Array:
        """Each entry's index along a negative `axis`, as int32. It broadcasts to `shape`."""

    def times_power_of_two(self, a: Array, power: Array) -> Array:
        """a · 2**power, where 2**power is normal. A factor built from its bits is exact."""
        info = self.finfo(a.dtype)
        biased = self.astype(power + (info.maxexp - 1), getattr(self, f"int{info.bits}"))
        return a * self.bit_cast(biased << info.nmant, info.dtype)

    def rescaled(self, a: Array, shifts: Array) -> Array:
        """a · 2**shifts, for any shifts. Three steps span every number."""
        limit = self.finfo(a.dtype).maxexp - 2
        for _ in range(3):
            step = self.clip(shifts, -limit, limit)
            a, shifts = self.times_power_of_two(a, step), shifts - step
        return a

    def take_columns(self, a: Array, p: Array) -> Array:
        return self.take_along_axis(a, p[..., None, :], axis=-1)

    # The user's functions of one complex number.

    @abc.abstractmethod
    def each(self, f: Callable[[Array], Array], points: Array, dtype: DType) -> Array:
        """f, which returns a `dtype`, at each point. Its value at NaN does not matter."""

    @abc.abstractmethod
    def with_slopes(
        self, f: Callable[[Array], Array], points: Array, needed: Callable[[], Array] | None = None
    ) -> tuple[Array, Array]:
        """f and f' at each point. Where `needed()` is false, they may be NaN."""

    # Control flow.

    @abc.abstractmethod
    def over_batches(self, function: Callable[..., Any], signature: str, *operands: Array) -> Any:
        """Applies a function of matrices, which also takes batches, to batches that broadcast."""

    def may_hold_anywhere(self, flags: Array) -> bool:
        """The defaults below skip a branch for which this is false."""
        return bool(flags.any())

    def choose(self, holds: Array, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        """Within `over_batches`: for each member, the matrices that one of two functions gives."""
        if not self.may_hold_anywhere(~holds):
            return then()
        if not self.may_hold_anywhere(holds):
            return otherwise()
        return self.merged(holds[..., None, None], then(), otherwise())

    def repaired(self, needed: Array, repair: Callable[[], Any], usual: Any) -> Any:
        """`usual`, an array or a tuple, with the matrices of `repair()` where they are `needed`.

        `needed` has the shape (..., 1, 1), and if it is false throughout, `repair` does not run.
        It is used only on constants, or within a linear solve.
        """
        return self.merged(needed, repair(), usual) if self.may_hold_anywhere(needed) else usual

    def merged(self, chosen: Array, first: Any, second: Any) -> Any:
        """`where` for arrays, or for nested tuples of them."""
        if not isinstance(first, tuple):
            return self.where(chosen, first, second)
        parts = (self.merged(chosen, *both) for both in zip(first, second, strict=True))
        return getattr(type(first), "_make", tuple)(parts)

    def iterate_members(self, most: int, step: MemberStep, going: Array, state: Any) -> Any:
        """Sets going, state = step(going, state) while any member is `going`, at most so often.

        `going` has the shape (..., 1, 1), and a member that has stopped keeps its matrices in the
        tuple `state`. It is used only on constants, or within a linear solve.
        """
        for _ in range(most):
            if not self.may_hold_anywhere(going):
                break
            going, state = self.step_members(step, going, state)
        return state

    def step_members(self, step: MemberStep, going: Array, state: Any) -> tuple[Array, Any]:
        goes_on, stepped = step(going, state)
        return going & goes_on, self.merged(going, stepped, state)

    def iterate(self, count: int, step: Callable[[Array, Array], Array], state: Array) -> Array:
        """Sets state = step(i, state) for each i below `count`."""
        for i in range(count):
            state = step(i, state)
        return state

    def run_compiled(self, function: Callable[..., Any], /, *arrays: Any, **static: Any) -> Any:
        return function(self, *arrays, **static)

    def barrier(self, a: Array) -> Array:
        """`a`, which a compiler must form as it is written."""
        return a

    # Derivatives.

    def run_with_rule(self, function: "differentiable", /, *arrays: Any, **static: Any) -> Any:
        return function.primal(self, *arrays, **static)

    def stop_gradient(self, arrays: Any) -> Any:
        """An array, or nested tuples of them, as constants."""
        return arrays

    def linear_solve(
        self,
        apply: Callable[[Array], Array],
        b: Array,
        solve: Callable[[Array], Array],
        solve_transposed: Callable[[Array], Array],
    ) -> Array:
        """solve(b), whose derivatives are those of the x for which apply(x) = b.

        b and x may be tuples of arrays. The two solvers themselves are never differentiated.
        """
        return solve(b)

    def with_transpose(
        self, x: Array, apply: Callable[[Array], Array], transposed: Callable[[Array], Array]
    ) -> Array:
        """apply(x), which keeps the shape of the tangent x. Reverse mode calls `transposed`."""
        return apply(x)

    def solve_upper_from_right(self, t: Array, b: Array) -> Array:
        """b t⁻¹ for upper triangular t. Only derivative rules use it."""
        raise NotImplementedError(f"{type(self).__name__} has no derivatives")


def compiled(function: Function) -> Function:
    """Marks one program for a front end that compiles. Keyword arguments are static."""

    @functools.wraps(function, updated=())
    def run(xp: FrontEnd, *arrays: Any, **static: Any) -> Any:
        return xp.run_compiled(function, *arrays, **static)

    return run  # type: ignore[return-value]


class differentiable:
    """A function of `xp`, arrays and static keyword arguments, with a derivative rule of its own.

    The rule maps `xp, primals, tangents` and the keywords to the results and their tangents. It is
    linear in the tangents, and gives None for that of an integer or constant result.
    """

    def __init__(self, primal: Callable[..., Any]) -> None:
        self.primal, self.__name__ = primal, primal.__name__

    def __call__(self, xp: FrontEnd, *arrays: Any, **static: Any) -> Any:
        return xp.run_with_rule(self, *arrays, **static)

    def define_rule(self, *, skips_zeros: bool = False) -> Callable[[Function], Function]:
        """With `skips_zeros`, the rule gets None for a tangent that is known to be zero."""

        def define(rule: Function) -> Function:
            self.rule, self.skips_zeros = rule, skips_zeros
            return rule

        return define
