#!/usr/bin/env bash
# Installs enough of ROCm to compile and link plugins/rocm, and prints the name of a file that
# selects it. To run on an AMD GPU, build against that machine's own ROCm instead.
#
#   source "$(scripts/install-rocm.sh)" && pip wheel --no-deps ./plugins/rocm
source "$(dirname "$0")/common.sh"
root=$cache/rocm

# from_debian FOLDER SUITE
# Unpacks HIP's headers and rocBLAS from the machine's Debian mirror. The machine's own
# packages and package lists stay as they are.
from_debian() {
  local folder=$1 suite=$2 state=$1/apt mirror library
  need apt-get "conda-forge has no rocBLAS, so this script needs Debian. See docs/backends.md."
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep '/debian/$' | sed -n 1p) || {
    echo "error: apt's sources name no Debian mirror, and rocBLAS comes from one." >&2
    exit 1
  }
  mkdir -p "$state/lists/partial"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" \
    >"$state/sources.list"
  local options=(-qq -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o Dir::State::Status=/dev/null
    -o "APT::Sandbox::User=$(id -un)")
  apt-get "${options[@]}" --error-on=any update
  # The library's own package has its version in its name.
  library=$(apt-cache "${options[@]}" show librocblas-dev | grep -oP '^Depends:.*\Klibrocblas\d+')
  (cd "$state" && apt-get "${options[@]}" download libamdhip64-dev librocblas-dev "$library")
  for package in "$state"/*.deb; do
    # The excluded folders hold gigabytes of rocBLAS's GPU code.
    dpkg-deb --fsys-tarfile "$package" |
      tar --extract --directory "$folder" --exclude='*/rocblas/*/library' --exclude='./usr/share'
  done
  rm -r "$state"
}

# Arranges the two as AMD's installer would.
as_rocm() {
  mkdir -p "$1/bin" "$1/lib"
  ln -s ../debian/usr/include "$1/include"
  ln -s ../compiler/lib/amdgcn "$1/amdgcn"
  ln -sr "$root"/compiler/lib/libamdhip64.so* "$1/lib"
  ln -sr "$root"/debian/usr/lib/*/librocblas.so "$1/lib"
  # Without this file, clang leaves out HIP's mathematics.
  sed -En 's/^#define (HIP_VERSION_(MAJOR|MINOR|PATCH)) /\1=/p' "$1/include/hip/hip_version.h" \
    >"$1/bin/.hipVersion"
  # With the system's libstdc++, as Python will have loaded that and not conda's.
  cat >"$1/bin/amdclang++" <<END
#!/bin/sh
exec "$root/compiler/bin/clang++" --target=x86_64-linux-gnu --gcc-toolchain=/usr --sysroot=/ "\$@"
END
  chmod +x "$1/bin/amdclang++"
}

cached "$root/compiler" from_conda_forge {clangxx,clang-tools,lld}=19.1.7 rocm-device-libs=6.4.3 \
  hip-runtime-amd=6.3.3
cached "$root/debian" from_debian sid
cached "$root/toolkit" as_rocm

echo "export ROCM_PATH=\"$root/toolkit\"" >"$root/env"
echo "$root/env"
