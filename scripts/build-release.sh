#!/usr/bin/env bash
# Builds a release of the checkout into FOLDER: the source archive, which holds the plugins too, and
# from it manylinux_2_28 wheels of the core and of the CUDA plugin. It then installs and checks
# them. It needs micromamba, and publishes nothing.
#
#   scripts/build-release.sh FOLDER
#
# For a quicker trial, set PYTHONS or CUDAARCHS.
release=$(realpath -m "${1:?usage: $0 FOLDER}")
cd "$(dirname "$0")/.."
source scripts/common.sh
read -ra pythons <<<"${PYTHONS:-3.11 3.12 3.13 3.14 3.14t 3.15}"

toolchain=$cache/release-toolchain
cached "$toolchain" from_conda_forge gxx_impl_linux-64=13 sysroot_linux-64=2.28 ccache patchelf \
  cuda-{nvcc-tools,nvcc-dev_linux-64,cudart-dev,cudart-static,cccl}=12.9 libcublas-dev=12.9
make_builder() {
  from_conda_forge "$1" "python=${2%t}" "python_abi=*=*_cp${2/./}" pip
  "$1/bin/python" -m pip install --quiet build auditwheel
}
for version in "${pythons[@]}"; do cached "$cache/release-python$version" make_builder "$version"; done
python=$cache/release-python${pythons[0]}/bin/python

# The same path in every run and for every Python, which lets ccache find its results again.
work=$cache/release
rm -rf "$work"
mkdir -p "$release" "$work/source"
"$python" -m build --quiet --sdist --outdir "$work" .
tar -xzf "$work"/*.tar.gz -C "$work/source" --strip-components=1
mv "$work"/*.tar.gz "$release"

export PATH=$PATH:$toolchain/bin CXX=$toolchain/bin/x86_64-conda-linux-gnu-g++
export CUDACXX=$toolchain/bin/nvcc CUDAHOSTCXX=$CXX CMAKE_{CXX,CUDA}_COMPILER_LAUNCHER=ccache
export CCACHE_DIR=$cache/ccache SKBUILD_BUILD_DIR=build
# The oldest systems' C++ library is older than this compiler's.
export LDFLAGS="-static-libstdc++ -Wl,--exclude-libs,ALL"

# build_wheel PYTHON FOLDER
build_wheel() {
  rm -rf "$2/build" "$work/wheel"
  "$1" -m build --quiet --wheel --outdir "$work/wheel" "$2"
  "$python" -m auditwheel repair --plat manylinux_2_28_x86_64 --only-plat --wheel-dir "$release" \
    "$work"/wheel/*.whl
}
for version in "${pythons[@]}"; do
  build_wheel "$cache/release-python$version/bin/python" "$work/source"
done
build_wheel "$python" "$work/source/plugins/cuda12"

# As a user would, with cuBLAS 12 but no compiler in sight.
cd "$work"
export LD_LIBRARY_PATH=$toolchain/targets/x86_64-linux/lib
for version in "${pythons[@]}"; do
  "$cache/release-python$version/bin/python" -m venv --clear user
  user/bin/pip install --quiet --only-binary :all: "$release"/hybrid_linalg_cuda12-*.whl \
    "$release"/hybrid_linalg-*-"cp${version/./}"-manylinux*.whl
  PATH=/nonexistent user/bin/python -m hybrid --size 128
  user/bin/python -c 'import sys, hybrid._core.backends as backends
backends.require("cuda")
assert "t" not in sys.abiflags or not sys._is_gil_enabled()'
done
ls -lh "$release"
