#!/usr/bin/env bash
# Runs every kernel of the CUDA plugin under compute-sanitizer's four tools. python3 must have SciPy
# and the plugin, built from these sources.
#
#   scripts/sanitize-kernels.sh [STRESS_OPTIONS...]     such as --only svd
#
# STRESS       the program; by default it is built
# TOOLS, DTYPES  what to run: the tools in turn, and under each the types side by side
# TIME_LIMIT   seconds for each process
# LOGS         the folder for their output
cd "$(dirname "$0")/.."
source scripts/common.sh
need compute-sanitizer "It comes with the CUDA toolkit."

if [[ -z ${STRESS:-} ]]; then
  scripts/build-stress.sh plain
  STRESS=build/stress-plain/stress
fi
plugin=$(python3 -c 'import hybrid_cuda; print(hybrid_cuda.library_path())')
cublas=$(python3 -c 'import hybrid_cuda; hybrid_cuda.library_path()
print(next(line.split()[-1] for line in open("/proc/self/maps") if "libcublas.so" in line))')
export LD_LIBRARY_PATH=${cublas%/*}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
: "${TOOLS:=memcheck racecheck synccheck initcheck}" "${DTYPES:=float32 float64 complex64 complex128}"
: "${TIME_LIMIT:=600}" "${LOGS:=build/sanitizer-logs}"
lapack=$(scipy_lapack)
mkdir -p "$LOGS"

# sanitize TOOL STRESS_ARGUMENTS...
sanitize() {
  local watched=(--kernel-name kns=hybrid)
  # It must see cuBLAS's writes too. Copies may carry padding that nothing has written.
  [[ $1 == initcheck ]] && watched=(--check-api-memory-access no)
  local sizes=()
  # It takes a minute for one eig of order 135.
  [[ $1 == racecheck ]] && sizes=(--quick)
  OPENBLAS_NUM_THREADS=1 timeout --kill-after 5 "$TIME_LIMIT" compute-sanitizer --tool "$1" \
    "${watched[@]}" --report-api-errors no --show-backtrace no --print-limit 10000 --error-exitcode 9 \
    "$STRESS" --lapack "$lapack" --plugin "$plugin" "${sizes[@]}" "${@:2}"
}

failed=0
# A process takes some 12 GiB of host memory, so all of them at once would fill most machines.
for tool in $TOOLS; do
  declare -A runs=()
  for dtype in $DTYPES; do
    sanitize "$tool" --dtype "$dtype" "$@" kernels >"$LOGS/$tool-$dtype.log" 2>&1 &
    runs[$dtype]=$!
  done
  for dtype in $DTYPES; do
    status=0 log=$LOGS/$tool-$dtype.log
    wait "${runs[$dtype]}" || status=$?
    echo "$tool-$dtype: status $status; $(grep -c '^[a-z]' "$log") lines;" \
      "$(grep '^[a-z]' "$log" | tail -1); $(grep SUMMARY "$log")"
    [[ $status == 0 ]] && continue
    failed=1
    grep -o ' at .*' "$log" | sort | uniq -c | sort -rn | sed -n 1,8p | cut -c 1-200 || true
  done
done

sanitize memcheck planted-overrun >"$LOGS/planted.log" 2>&1 || true
if grep -q 'Invalid __global__ write' "$LOGS/planted.log"; then
  echo "memcheck has found the planted overrun"
else
  echo "error: memcheck has missed the planted overrun" >&2
  failed=1
fi
exit "$failed"
