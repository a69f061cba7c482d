# shellcheck shell=bash
# Shared by the toolchain installers and CI. Source it.
set -euo pipefail

cache=${HYBRID_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/hybrid}

# need PROGRAM ADVICE
need() {
  command -v "$1" >/dev/null && return
  echo "error: $1 is not on PATH. $2" >&2
  exit 1
}

# cached FOLDER FUNCTION ARGUMENTS...
# Fills FOLDER by `FUNCTION FOLDER ARGUMENTS...`, unless the same code and arguments already have.
cached() {
  local folder=$1 function=$2
  shift 2
  local recipe
  recipe="$(declare -f "$function") $*"
  [[ -f $folder/.recipe && $(<"$folder/.recipe") == "$recipe" ]] && return
  echo "Installing $folder" >&2
  rm -rf "$folder"
  mkdir -p "$(dirname "$folder")"
  "$function" "$folder" "$@" >&2
  echo "$recipe" >"$folder/.recipe"
}

# from_conda_forge FOLDER PACKAGES...
from_conda_forge() {
  need micromamba "It installs the compilers from conda-forge: see 'Micromamba Installation' in
Mamba's manual. With a vendor's own toolkit you need neither: see docs/backends.md."
  # --quiet would hide its errors too.
  micromamba create --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}" >/dev/null
}

# The path of the OpenBLAS in python3's SciPy.
scipy_lapack() {
  python3 -c 'import pathlib, scipy
print(*pathlib.Path(scipy.__file__).parents[1].glob("scipy.libs/libscipy_openblas*"))'
}
