"""Fails if an include or an import runs up the layers.

Usage: check_layers.py [CHECKOUT]
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the bottom up. A file is in the layer with the longest path that holds it, and may use that
# layer and those before it. The folders of a layer that ends in /* do not use each other.
LAYERS = [
    "csrc/device",
    "csrc/kernels",
    "cpu_lapack",
    "csrc/backends",
    "csrc/config",
    "csrc/runtime",
    "csrc/stages",
    "csrc/operations",
    "csrc/operations/*",
    "csrc/bindings",
    "csrc/bindings/xla",
    "csrc/bindings/*",
    "hybrid/_core",
    "hybrid/_algorithms",
    "hybrid/_numpy",
    "hybrid/_torch",
    "hybrid/_jax",
    "hybrid",
    "hybrid/_contract",
    "hybrid/_cli",
    "hybrid/__main__.py",
    "benchmarks",
    "tests",
]

# A pattern for the name of a header or module, and one for the files that alone may use it.
OWNERS = {
    r"xla/": r"csrc/bindings/xla/|tests/",
    r"pybind11/|Python\.h": r"csrc/bindings/python/",
    r"cuda|cublas|hip/|rocblas|sycl/|oneapi/|backends/(?!host/)": r"csrc/backends/",
    r"(jax|jaxlib)(\.|$)": r"(?!hybrid/(_core/|_algorithms/|_?numpy\b|_?torch\b))",
    r"(torch|hybrid\._?torch)(\.|$)": r"hybrid/_?torch\b|(?!hybrid/)",
    r"cupy(\.|$)": r"hybrid/_numpy/cupy_|(?!hybrid/)",
    r"torch\.(\w+\.)*_": r"hybrid/_torch/private\.py|(?!hybrid/)",
    r"jax\._src\b": r"hybrid/_jax/private\.py|(?!hybrid/)",
    r"hybrid\._jax\b": r"(?!hybrid/(numpy|torch)\.py)",
    r"hybrid\._numpy\b": r"(?!hybrid/_jax/)",
}

# The solvers are the same for every device and every caller, in their comments too.
NEUTRAL = ("csrc/stages/", "csrc/operations/")
PARTICULAR = re.compile(r"\b(cuda|cublas|hip\b|rocm|sycl|oneapi|xla|jax|python|pybind)", re.I)

INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+?)[">]')


def layer_of(path: Path) -> tuple[int, Path] | None:
    """The layer's number, and its folder that holds `path`."""
    for folder in (path, *path.parents):
        names = [folder.as_posix()] + [f"{folder.parent.as_posix()}/*"] * (folder != path)
        for name in names:
            if name in LAYERS:
                return LAYERS.index(name), folder
    return None


def includes(root: Path, path: Path, text: str) -> Iterator[tuple[int, str, list[Path]]]:
    """Each one's line, its name, and the files that it may stand for."""
    for number, line in enumerate(text.splitlines(), 1):
        if found := INCLUDE.match(line):
            folders = (root / path.parent, root / "csrc", root)
            yield number, found[1], [folder / found[1] for folder in folders]


def imports(root: Path, path: Path, text: str) -> Iterator[tuple[int, str, list[Path]]]:
    """The same for Python, where `from a import b` stands for the module a.b, or else for a."""
    for node in ast.walk(ast.parse(text)):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        package: list[str] = []
        if isinstance(node, ast.ImportFrom):
            package += path.parts[: -node.level] if node.level else []
            package += node.module.split(".") if node.module else []
        for alias in node.names:
            parts = package + alias.name.split(".")
            stems = [root.joinpath(*parts), root.joinpath(*parts[:-1])]
            files = [f for stem in stems for f in (Path(f"{stem}.py"), stem / "__init__.py")]
            yield node.lineno, ".".join(parts), files


def faults_of(root: Path, path: Path) -> Iterator[str]:
    if (own := layer_of(path)) is None:
        yield f"{path}: is in no layer"
        return
    text = (root / path).read_text()
    for line, name, files in (imports if path.suffix == ".py" else includes)(root, path, text):
        for used, users in OWNERS.items():
            if re.match(used, name) and not re.match(users, path.as_posix()):
                yield f"{path}:{line}: {name} is not for this layer"
        file = next((file.resolve() for file in files if file.is_file()), None)
        other = layer_of(file.relative_to(root)) if file and file.is_relative_to(root) else None
        if other and other != own and other[0] >= own[0]:
            yield f"{path}:{line}: {name} is in {other[1]}, which is not below {own[1]}"
    if path.as_posix().startswith(NEUTRAL):
        for line, words in enumerate(text.splitlines(), 1):
            if found := PARTICULAR.search(words):
                yield f"{path}:{line}: a solver names {found[0]}"


def faults(root: Path) -> list[str]:
    tops = sorted({layer.split("/")[0] for layer in LAYERS})
    files = sorted(file for top in tops for file in (root / top).rglob("*"))
    sources = [file for file in files if file.suffix in (".h", ".c", ".cpp", ".cu", ".py")]
    return [fault for file in sources for fault in faults_of(root, file.relative_to(root))]


if __name__ == "__main__":
    checkout = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1]
    sys.exit("\n".join(faults(checkout.resolve())) or None)
