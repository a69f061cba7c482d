#!/usr/bin/env bash
# Measures the figures that the manual quotes, and draws its plots. It takes over twelve minutes on
# an H100, and needs `pip install '.[benchmarks]' ./plugins/cuda`.
#
#   scripts/measure.sh [FOLDER]    FOLDER holds Matrix Market files to time as well
#
# Tables go to benchmark-results/, and plots to docs/.
set -uo pipefail
matrices=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."
# It would hold the host's peers to older instructions.
unset OPENBLAS_CORETYPE
status=0

# measure NAME ARGUMENTS...
measure() { python -m benchmarks --seconds 0.7 --output "benchmark-results/$1" "${@:2}" || status=1; }
# check MODULE ARGUMENTS...
check() { python -m "benchmarks.$1" "${@:2}" | tee "benchmark-results/$1.txt" || status=1; }

for suite in eig batches pivoted_qr svd schur structured pencils equations; do
  measure $suite benchmarks/suites/$suite.yaml
done
[[ -z $matrices ]] || measure matrices --matrices "$matrices" --solvers hybrid jax
measure small benchmarks/suites/crossovers.yaml --only '*/float64/4' '*/float64/32' --solvers hybrid jax jax-lapack
measure stages benchmarks/suites/{eig,svd}.yaml --only {eig,svd}/gaussian/float64/4096 \
  --solvers 'hybrid log=1' 'hybrid log=1 method=panel' 2>benchmark-results/stages.log
JAX_PLATFORMS=cpu measure cpu benchmarks/suites/cpu.yaml --seconds 0.3
check cliffs
check soak --solves 40000
check large

for plot in eig batches pivoted_qr svd; do
  cp benchmark-results/$plot/results.png docs/${plot/_/-}.png
done
exit $status
