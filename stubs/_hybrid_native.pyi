"""The compiled core: solvers, runtime and the CPU back end."""

from collections.abc import Mapping, Sequence

JAXLIB_VERSION: str
FFI_VERSION: tuple[int, int]
FINGERPRINT: str
METHODS: list[str]
OPERATIONS: list[str]
PARAMETERS: dict[str, tuple[int, int]]

class PluginMismatch(RuntimeError): ...

class Backend:
    @property
    def name(self) -> str: ...
    @property
    def xla_platform(self) -> str: ...
    @property
    def handlers(self) -> dict[str, object]: ...
    def describe_device(self) -> str: ...

class TuningRule:
    def __init__(
        self,
        backend: str,
        operation: str,
        dtypes: Sequence[str],
        min_size: int,
        max_size: int,
        min_batch: int,
        max_batch: int,
        max_entries: int,
        method: str,
        parameters: Mapping[str, int],
    ) -> None: ...

def load_lapack(
    blas: Mapping[str, object], lapack: Mapping[str, object], integer_bytes: int
) -> None: ...
def host_backend() -> Backend: ...
def load_backend(path: str) -> Backend: ...
def set_tuning(rules: Sequence[TuningRule]) -> None: ...
def read_tuning_tables() -> list[tuple[object, ...]]: ...
def set_defaults(attributes: Mapping[str, int | str]) -> None: ...
def set_log(on: bool) -> None: ...
def available_cores() -> int: ...
def fail_operation(countdown: int) -> int: ...
def member_workspace(
    backend: str,
    operation: str,
    dtype: str,
    shape: tuple[int, int, int],
    result_bytes: Sequence[int],
    method: str,
    parameters: Mapping[str, int],
) -> int: ...
def usage() -> dict[str, int]: ...
