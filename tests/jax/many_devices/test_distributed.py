"""A jax.distributed job of two processes on the loopback interface."""

import os
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.operations import CALLS
from tests.support.processes import run_python

# Several jobs, so that none takes longer as the catalogue grows.
GROUPS = [list(CALLS)[first : first + 8] for first in range(0, len(CALLS), 8)]


@pytest.mark.parametrize(
    "names",
    [
        pytest.param(["eig", "jax_qr"], id="some"),
        *(pytest.param(g, id=f"from_{g[0]}", marks=pytest.mark.thorough) for g in GROUPS),
    ],
)
def test_each_process_solves_its_own_shards(names, monkeypatch):
    for variable in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(variable)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]

    def run(index):
        return run_python("-m", "tests.jax.many_devices.job", port, index, *names)

    with ThreadPoolExecutor(2) as pool:
        for done in pool.map(run, range(2)):
            assert re.findall(r"(\w+) solved", done.stdout) == names
