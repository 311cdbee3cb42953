#!/bin/bash
# Runs in the box of dist.ini. Leaves a tarball and a wheel in /out: cudabox, and beside it the libraries that it loads.
set -euo pipefail
packages=/opt/cudabox/packages
version=$(sed -n 's/^VERSION = //p' Makefile)
name=cudabox-$version-linux-x86_64
top=/tmp/$name lib=/tmp/$name/lib/cudabox

make -s -j"$JOBS" install PREFIX="$top" CFLAGS=-O2 LDFLAGS=-s CPPFLAGS=-Iinih \
	LIBRARIES=jansson LINKED='libseccomp jansson liblz4 libzstd' CRYPTO='inih/libinih.a -lcrypto'

mkdir -p "$lib"
ldd "$top/bin/cudabox" $packages/lib/{libcurl.so.4,libarchive.so.13,libelf.so.1} |
	awk '$2 == "=>" { print $1 } /^\/opt.*:$/ { sub(".*/", ""); sub(":", ""); print }' | sort -u |
	while read -r library; do
		if [ -e "$packages/lib/$library" ]; then install "$packages/lib/$library" "$lib"; fi
	done
# shellcheck disable=SC2016 # The loader expands it.
for library in "$lib"/*; do
	strip "$library"
	patchelf --set-rpath '$ORIGIN' "$library"
done
# shellcheck disable=SC2016
patchelf --set-rpath '$ORIGIN/../lib/cudabox' "$top/bin/cudabox"

install -D -m 644 -t "$top/share/doc/cudabox" LICENSE README.md CHANGELOG.md
cp -r docs "$top/share/doc/cudabox"
cp -r $packages/share/licenses "$top/share/doc/cudabox"
install -D -m 644 -t "$top/share/doc/cudabox/licenses/inih" inih/copyright
tar -C /tmp --owner=0 --group=0 -cJf "/out/$name.tar.xz" "$name"
bash packaging/wheel.sh "$top" "$version"
