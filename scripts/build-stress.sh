#!/usr/bin/env bash
# Builds tests/native, which runs every solver without Python, as build/stress-KIND/stress. It needs
# CMake, and a python3 with jaxlib for XLA's headers.
#
#   scripts/build-stress.sh plain|address|thread
cd "$(dirname "$0")/.."
source scripts/common.sh

# As pip's build names it, so that a compiler cache serves both.
export CXX=${CXX:-g++}
case ${1:-} in
  plain) flags="-O3 -DNDEBUG" ;;
  address) flags="-O1 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS" ;;
  thread) flags="-O1 -g1 -fsanitize=thread" ;;
  *) echo "usage: $0 plain|address|thread" >&2 && exit 2 ;;
esac
cmake --log-level=WARNING -S tests/native -B "build/stress-$1" -DCMAKE_BUILD_TYPE=Release \
  -DCMAKE_CXX_FLAGS_RELEASE="$flags" -DPython_EXECUTABLE="$(command -v python3)" "${@:2}"
cmake --build "build/stress-$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" | grep -v '^\[[ 0-9/%]*\]' || test "${PIPESTATUS[0]}" = 0
