"""The compiled core: solvers, runtime and the CPU back end."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import yaml
from numpy.typing import NDArray

JAXLIB_VERSION: str
FFI_VERSION: tuple[int, int]
FINGERPRINT: str
METHODS: list[str]
OPERATIONS: list[str]
DTYPES: list[str]
# Each one's least and most.
PARAMETERS: dict[str, tuple[int, int]]
PARAMETER_DEFAULTS: dict[str, int]
TABLE_VERSION: int
UNBOUNDED: int

class PluginMismatch(RuntimeError): ...

class Backend:
    @property
    def name(self) -> str: ...
    @property
    def xla_platform(self) -> str: ...
    @property
    def handlers(self) -> dict[str, object]: ...
    def count_devices(self) -> int:
        """Zero without a driver, and in a child that was forked after its parent had started one.

        It starts the driver, so a child that is forked afterwards has no GPU.
        """
    def describe_device(self, device: int = 0) -> str: ...

# An operation's own, and method, host_threads, log and the parameters. NumPy's scalars will do.
_Attributes: TypeAlias = Mapping[str, bool | int | float | str]

class Operation:
    """Shapes here are without the batch's axes. `dtype` is the first operand's."""

    @property
    def name(self) -> str: ...
    @property
    def target(self) -> str: ...
    @property
    def dtypes(self) -> list[str]:
        """Those that the first operand may have."""
    @property
    def operands(self) -> dict[str, tuple[str, ...]]:
        """Each one's name, and the names of its lengths."""
    @property
    def attributes(self) -> dict[str, bool | int | float | str]:
        """Its own, with their defaults."""
    def operand_dtypes(self, dtype: str) -> list[str]: ...
    def result_dtypes(self, dtype: str, attributes: _Attributes = {}) -> list[str]: ...
    def result_shapes(
        self,
        shapes: Sequence[Sequence[Any]],
        attributes: _Attributes = {},
        minimum: Callable[[Any, Any], Any] = min,
        maximum: Callable[[Any, Any], Any] = max,
    ) -> list[tuple[Any, ...]]:
        """A length is any object that has + and suits those two functions. Nothing is checked."""

def operation(name: str) -> Operation: ...

class Array:
    """Memory that the caller keeps alive. Queries read no address.

    Strides are in bytes. None is what needs no copy: column-major matrices, one after another.
    """

    def __init__(
        self, address: int, dtype: str, shape: Sequence[int], strides: Sequence[int] | None = None
    ) -> None: ...

# Or any other buffer in host memory.
_Arrays: TypeAlias = Sequence[Array | NDArray[Any]]

class Workspace:
    """In bytes. `device` is what an allocator is asked for."""

    @property
    def device(self) -> int: ...
    @property
    def pinned(self) -> int: ...
    @property
    def host(self) -> int: ...

def results_of(
    operation: str, operands: _Arrays, attributes: _Attributes = {}
) -> list[tuple[tuple[int, ...], str]]:
    """Checks the operands, and gives each result's whole shape and dtype. It touches no device."""

def workspace_of(
    operation: str,
    operands: _Arrays,
    results: _Arrays = (),
    attributes: _Attributes = {},
    *,
    backend: Backend | None = None,
    device: int = 0,
    on_device: bool = False,
) -> Workspace:
    """About what `solve` takes at its peak. Without results, it assumes dense ones."""

def solve(
    operation: str,
    operands: _Arrays,
    results: _Arrays,
    attributes: _Attributes = {},
    *,
    backend: Backend | None = None,
    device: int | None = None,
    on_device: bool = False,
    stream: int = 0,
    allocate: Callable[[int], tuple[int, object]] | None = None,
) -> None:
    """Writes the results, without the GIL. Arrays may have any strides and any alignment.

    Args:
        attributes: `set_defaults` and the tuning rules settle what they leave open.
        backend: None is the CPU's. The option `backend` has no say here.
        device: its ordinal. With CUDA and HIP it becomes this thread's current device. By default
            the stream's, and without a stream the current one.
        on_device: whether all arrays are in that device's memory, and so are `Array`s. Their
            results follow on the stream. Arrays in host memory are sent there and back, and are
            complete on return.
        stream: 0 is the device's default. A call on host memory uses it only with `allocate`.
        allocate: from a number of bytes to an address on the device, and the object that owns it.
            That is dropped on return, while work on the stream may still use the memory. It may be
            called from other threads, one at a time. What it raises is raised here. Without it the
            device's own allocator serves, and the call waits for the stream.

    Raises:
        ValueError: for a wrong name, shape, combination of dtypes, attribute or device.
        TypeError: for a dtype that no operation takes, or an object that is not an array.
        MemoryError: if the call does not fit, or `allocate` gives the address 0.
        RuntimeError: for any other failure, as in a forked child where the call cannot work.
    """

class FileError(ValueError): ...

class Entry:
    def __init__(self, path: Path, root: yaml.Node | None) -> None: ...
    @property
    def path(self) -> Path: ...
    def is_quoted(self) -> bool: ...
    def fail(self, problem: str, /) -> NoReturn: ...
    def mapping(self, required: Sequence[str], optional: Sequence[str]) -> dict[str, Entry]: ...
    def items(self) -> list[Entry]: ...
    def some_items(self) -> list[Entry]: ...
    def text(self) -> str: ...
    def choice(self, choices: Sequence[str]) -> str: ...

class TuningRule:
    def as_dict(self) -> dict[str, Any]: ...

def load_lapack(
    blas: Mapping[str, object], lapack: Mapping[str, object], integer_bytes: int
) -> None: ...
def host_backend() -> Backend: ...
def load_backend(path: str) -> Backend: ...
def set_tuning(rules: Sequence[TuningRule]) -> None: ...
def read_tuning_tables() -> list[TuningRule]: ...
def read_rules(table: Entry) -> list[TuningRule]: ...
def plain_text(path: Path, text: str) -> str: ...
def user_table() -> Path: ...
def has_user_table() -> bool: ...
def should_offload(
    backend: str, operation: str, dtype: str, rows: int, cols: int, batch: int
) -> bool: ...
def is_faster_than_jax(
    backend: str,
    operation: str,
    dtype: str,
    size: tuple[int, int],
    batch: tuple[int, int],
    entries: tuple[int, int],
) -> bool: ...
def check_options(options: dict[str, object]) -> dict[str, int | str]: ...
def parse_options(words: Sequence[str]) -> dict[str, int | str]: ...
def read_variables() -> tuple[dict[str, int | str], bool]: ...
def set_defaults(options: Mapping[str, int | str]) -> None: ...
def set_log(on: bool) -> None: ...
def available_cores() -> int: ...
def fail_operation(countdown: int) -> int: ...
def usage() -> dict[str, int]: ...
