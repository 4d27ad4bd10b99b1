#!/bin/sh
# Installs what is missing to build and use kernelproof, and with --tests also to test it.
# It knows Debian 12 and Ubuntu 24.04, and changes nothing on a machine that has everything.
set -eu

packages='ca-certificates gcc libc6-dev clang-19 z3 libcub-dev libthrust-dev libcu++-dev'
test_packages='
  cmake
  g++
  make
  ocl-icd-opencl-dev
  pocl-opencl-icd
  oclgrind
  python3-dev
  python3-venv
'
[ "${1:-}" != --tests ] || packages="$packages $test_packages"

install_packages() {
  missing=
  for package; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
      missing="$missing $package"
  done
  [ -n "$missing" ] || return 0
  echo "Installing$missing"
  as_root=
  [ "$(id -u)" = 0 ] || as_root=sudo
  $as_root apt-get update -qq
  # shellcheck disable=SC2086 # one word for each package
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
}

if command -v apt-get >/dev/null; then
  # shellcheck disable=SC2086
  install_packages $packages
else
  # shellcheck disable=SC2086
  echo "This system has no apt, so install the counterparts of these yourself:" $packages >&2
fi

# PyTorch takes 6 GB, with NVIDIA's libraries.
top=$(dirname "$0")/..
if [ "${1:-}" = --tests ] && ! cmp -s "$top/tests/python/requirements.txt" "$top/.venv/requirements.txt"; then
  echo 'Installing PyTorch and Triton in .venv'
  python3 -m venv "$top/.venv"
  "$top/.venv/bin/pip" install --quiet --requirement "$top/tests/python/requirements.txt"
  cp "$top/tests/python/requirements.txt" "$top/.venv"
fi

wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$top/Cargo.toml")
PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH

rust_is_new_enough() {
  found=$(rustc --version 2>/dev/null | cut -d ' ' -f 2)
  [ -n "$found" ] && printf '%s\n' "$wanted" "$found" | sort -C -V
}

rust_is_new_enough && exit
echo "Installing Rust for this user, since kernelproof needs $wanted or later"
if command -v rustup >/dev/null; then
  rustup toolchain install stable --no-self-update
  # For this checkout alone, so that the user's default stays as it is.
  rust_is_new_enough || rustup override set stable --path "$top"
else
  command -v curl >/dev/null || install_packages curl
  curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs |
    RUSTUP_INIT_SKIP_PATH_CHECK=yes sh -s -- -y --no-modify-path
fi
rust_is_new_enough || {
  echo "Could not install Rust $wanted or later; see https://rustup.rs" >&2
  exit 1
}
