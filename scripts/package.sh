#!/bin/sh
# Packs the executable in the folder $1 as a Debian package, in the same folder.
set -eu
umask 022

built=$1
version=$("$built/kernelproof" --version | cut -d ' ' -f 2)
architecture=$(dpkg --print-architecture)
root=$(mktemp -d)
trap 'rm -r "$root"' EXIT
chmod 755 "$root"

install -D -s "$built/kernelproof" "$root/usr/bin/kernelproof"
"$built/kernelproof" manual "$root/usr/share"
gzip -9n "$root"/usr/share/man/man1/*
install -D -m 644 -t "$root/usr/share/doc/kernelproof" README.md CHANGELOG.md
install -D -m 644 -t "$root/usr/share/doc/kernelproof/docs" docs/*.md
cat LICENSE-MIT LICENSE-APACHE >"$root/usr/share/doc/kernelproof/copyright"

mkdir "$root/DEBIAN"
cat >"$root/DEBIAN/control" <<END
Package: kernelproof
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The kernelproof contributors}${DEBEMAIL:+ <$DEBEMAIL>}
Section: devel
Priority: optional
Installed-Size: $(du -sk "$root/usr" | cut -f 1)
Depends: libc6 (>= $(getconf GNU_LIBC_VERSION | cut -d ' ' -f 2)), libgcc-s1, clang-19, z3, libcub-dev, libthrust-dev, libcu++-dev
Recommends: ocl-icd-libopencl1
Suggests: pocl-opencl-icd
Description: proves GPU kernels correct, and tests their toolchains
 kernelproof proves OpenCL, CUDA and HIP kernels free of data races, barrier
 divergence, bad accesses and failing assertions, with no annotations and no GPU.
 It also runs kernels with every check on, captures a program's launches, reduces
 compiler bugs, validates device binaries and tests drivers.
END
dpkg-deb --root-owner-group --build "$root" "$built/kernelproof_${version}_$architecture.deb"
