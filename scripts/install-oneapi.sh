#!/usr/bin/env bash
# Installs what builds plugins/oneapi, and prints the name of a file that selects it:
#
#   source "$(scripts/install-oneapi.sh)" && pip install . ./plugins/oneapi
source "$(dirname "$0")/common.sh"
root=$cache/oneapi

# Without dependencies, which would be every other domain of oneMKL.
from_pypi() {
  python3 -m pip install --quiet --no-deps --ignore-installed --no-warn-script-location \
    --prefix "$1" "${@:2}"
}

# JAX's oneAPI plugin pins the 2025.1 runtime, on which a later compiler's output does not load.
cached "$root/compiler" from_conda_forge dpcpp_impl_linux-64=2025.1.0
# These select conda's libstdc++, which is newer than the one that Python will have loaded.
rm -f "$root"/compiler/bin/*.cfg
cached "$root/mkl" from_pypi {mkl,mkl-include,mkl-devel-dpcpp,onemkl-sycl-blas}==2025.1.0

cat >"$root/env" <<END
export HYBRID_ONEAPI_BIN="$root/compiler/bin"
export MKLROOT="$root/mkl"
END
echo "$root/env"
