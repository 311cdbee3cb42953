#!/bin/bash
# Runs in the box of dist.ini. Leaves the tarball and the wheel for x86_64 in /out.
set -euo pipefail
version=$(sed -n 's/^VERSION = //p' Makefile)
top=/tmp/cudabox-$version-linux-x86_64

make -s -j"$JOBS" install PREFIX="$top" CFLAGS=-O2 LDFLAGS=-s CPPFLAGS=-Iinih \
	LIBRARIES=jansson LINKED='libseccomp jansson liblz4 libzstd' CRYPTO='inih/libinih.a -lcrypto'
install -D -m 644 -t "$top/share/doc/cudabox/licenses/inih" inih/copyright
bash packaging/pack.sh "$top" "$version" /opt/cudabox/packages /out
