#!/bin/sh
# dist.sh CUDABOX VERSION: makes the tarballs, the wheels and the .debs in build/dist. It needs an x86-64
# host with Debian or Ubuntu, for dpkg-deb and for inih, which conda-forge lacks.
set -eu
umask 022
cudabox=$1 version=$2 source=build/dist-source root=build/dist-root

# make_deb MACHINE ARCHITECTURE XZ_LEVEL
make_deb() {
	rm -rf $root
	mkdir -p $root/usr $root/DEBIAN
	tar -C $root/usr --strip-components=1 -xf build/dist/*-"$1".tar.xz
	mv $root/usr/share/zsh/site-functions $root/usr/share/zsh/vendor-completions
	cat >$root/DEBIAN/control <<END
Package: cudabox
Version: $version
Architecture: $2
Maintainer: The cudabox authors
Section: devel
Priority: optional
Installed-Size: $(du -sk --apparent-size $root/usr | cut -f1)
Depends: libc6 (>= 2.17)
Recommends: ca-certificates, git
Description: build CUDA software with a pinned toolkit, compiler and glibc
 cudabox assembles the toolchain that a recipe names and builds in Linux
 namespaces. It needs no root, no container engine and no installed CUDA.
END
	SOURCE_DATE_EPOCH=946684800 dpkg-deb --root-owner-group -Zxz -z"$3" --build $root build/dist >/dev/null
}

if [ "$(uname -m)" != x86_64 ]; then
	echo "The downloads are made on an x86-64 machine. Here, use 'make install'." >&2
	exit 1
fi

rm -rf $source build/dist
mkdir -p $source/inih build/dist
cp -r Makefile LICENSE README.md CHANGELOG.md docs packaging profiles runner $source
cp /usr/include/ini.h "$(cc -print-file-name=libinih.a)" /usr/share/doc/libinih-dev/copyright $source/inih
"$cudabox" run packaging/dist.ini --locked --out build/dist-out
cp build/dist-out/*/out/*.tar.xz build/dist-out/*/out/*.whl build/dist
make_deb x86_64 amd64 6

if grep -qs '^12\.' /etc/debian_version && command -v micromamba >/dev/null; then
	bash packaging/aarch64.sh "$version"
	make_deb aarch64 arm64 2
else
	echo "The downloads for aarch64 are left out: they need Debian 12, and micromamba on PATH." >&2
fi
ls -l build/dist
