"""Every public function, once: for the tests, the benchmarks, the soak and the self-check.

A new function needs one entry in its family's file, and a test fails until it has one. The tests of
sharding, export, faults, load and the faces then cover it.
"""

import functools

import hybrid
from hybrid._cli.catalogue import eigenproblems, equations, factorizations

FUNCTIONS = eigenproblems.FUNCTIONS | equations.FUNCTIONS | factorizations.FUNCTIONS
OPERATIONS = {name: job for f in FUNCTIONS.values() for name, job in f.operations.items()}
IN_NUMPY = [name for name, f in FUNCTIONS.items() if f.in_numpy]
CALLING_THE_CORE = [name for name, f in FUNCTIONS.items() if f.calls_the_core]
# The samples as functions of JAX's arrays.
SAMPLES = {name: functools.partial(f.sample, hybrid) for name, f in FUNCTIONS.items()}
# What the self-check and the tuner run. JAX has these on every platform.
MAIN_OPERATIONS = ["eig", "pivoted_qr", "svd"]
