#!/usr/bin/env bash
# Tries the packages in a directory as a user without Rust would meet them, and installs nothing
# outside a temporary directory. It needs apt, python3-venv, an ICD loader and a system libLLVM.
set -euo pipefail
packages=$(realpath "$1")
client=$(realpath "$(dirname "$0")/client.py")
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
python3 -m venv "$home/venv"
cd "$home"

as_user() { env -i HOME="$home" PATH=/usr/bin:/bin WEFT_TIER=tuned "$@"; }
# says PATTERN COMMAND…
says() {
    local text
    text=$(as_user "${@:2}" 2>&1) && grep -q -- "$1" <<<"$text" && return
    printf '%s did not say "%s":\n%s\n' "${*:2}" "$1" "$text" >&2
    return 1
}

venv/bin/pip install -q --disable-pip-version-check --no-compile pyopencl
apt-get install -qq --simulate "$packages"/weftcl_*.deb >/dev/null
dpkg-deb --extract "$packages"/weftcl_*.deb root
registered=$home/root$(cat root/etc/OpenCL/vendors/weft.icd)
says "^Weft: right" OCL_ICD_VENDORS="$registered" venv/bin/python "$client"
says "LLVM .* from /usr/lib" root/usr/bin/weft doctor
echo "the Debian package works"

venv/bin/pip install -q --disable-pip-version-check "$packages"/*.whl
says "^Weft: right" venv/bin/python "$client"
says "LLVM .* from .*/weftcl/bin/llvm/" venv/bin/weft doctor
says "kernels 1, tuned 1, vectorised 1," venv/bin/weft run --stats venv/bin/python "$client"
echo "the wheels work"
