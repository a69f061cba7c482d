"""Speed and accuracy runs; see docs/benchmarks.md."""
