"""Builds and runs C programs against the installed core."""

import importlib
import os
import subprocess
from pathlib import Path

import hybrid_core
from tests.support.processes import HANG_SECONDS


def compile_c(output, *arguments):
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    subprocess.run([os.environ.get("CC", "cc"), *flags, *arguments, "-o", output], check=True)
    return output


def run(*command, status=0, **environment):
    done = subprocess.run(
        list(map(str, command)),
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=HANG_SECONDS,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def library_of(backend):
    """What to call a back end's library, and the variables with which it finds its vendor's."""
    if backend == "cpu":
        return hybrid_core.library_path(), {}
    library = importlib.import_module(f"hybrid_{backend}").library_path()
    mapped = [
        line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()
    ]
    folders = {str(Path(path).parent) for path in mapped if "/libcublas" in path}
    search_path = filter(None, [*folders, os.environ.get("LD_LIBRARY_PATH")])
    return library, {"LD_LIBRARY_PATH": os.pathsep.join(search_path)}
