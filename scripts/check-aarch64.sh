#!/usr/bin/env bash
# On x86-64: compiles the core for aarch64, and runs `python -m hybrid` on it under QEMU. It needs
# micromamba and pip. Arguments replace the self-check:
#
#   scripts/check-aarch64.sh -m pytest tests/contract/test_schur.py
cd "$(dirname "$0")/.."
source scripts/common.sh
root=$cache/aarch64

install_packages() {
  python3 -m pip install --quiet --no-compile --target "$1" --python-version 3.12 --only-binary :all: \
    --platform=manylinux{_2_28,_2_27,_2_26,2014}_aarch64 "${@:2}"
}
cached "$root/tools" from_conda_forge gxx_impl_linux-aarch64=14 sysroot_linux-aarch64=2.28 \
  qemu-execve-aarch64 cmake ninja
cached "$root/python" from_conda_forge --platform linux-aarch64 python=3.12 libstdcxx
cached "$root/packages" install_packages jax pyyaml array-api-compat pybind11 \
  pytest hypothesis mpmath threadpoolctl

python=$root/emulated-python
cat >"$python" <<END
#!/bin/sh
exec "$root/tools/bin/qemu-execve-aarch64" -cpu neoverse-n1 \\
  -L "$root/tools/aarch64-conda-linux-gnu/sysroot" \\
  -E "PYTHONPATH=$root/packages:$root/installed" "$root/python/bin/python" "\$@"
END
chmod +x "$python"

export PATH=$root/tools/bin:$PATH CXX=aarch64-conda-linux-gnu-g++
cmake -B build/aarch64 -GNinja -DCMAKE_BUILD_TYPE=Release -DHYBRID_WERROR=ON \
  -DPython_EXECUTABLE="$python" --log-level=WARNING
cmake --build build/aarch64
cmake --install build/aarch64 --prefix "$root/installed"
(($#)) || set -- -m hybrid --size 128
"$python" "$@"
