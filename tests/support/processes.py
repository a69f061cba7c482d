"""Runs Python in a new process, for what happens only at start-up."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
HANG_SECONDS = 900  # Ends a hang, and is far beyond what a busy machine takes.


def run_python(*arguments, path=None, status=0, **environment):
    """Runs on the CPU, with `path` in front of the modules' search path."""
    search_path = os.pathsep.join(filter(None, [str(path or ""), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | {"JAX_PLATFORMS": "cpu", "PYTHONPATH": search_path} | environment,
        capture_output=True,
        text=True,
        timeout=HANG_SECONDS,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def advertise(folder, distribution, group, name, module):
    """Makes `folder` look as if a distribution with this entry point were installed in it."""
    info = folder / f"{distribution}-0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 0\n")
    (info / "entry_points.txt").write_text(f"[{group}]\n{name} = {module}\n")
