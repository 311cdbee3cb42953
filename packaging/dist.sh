#!/bin/sh
# dist.sh CUDABOX VERSION: makes the tarball, the wheel and the .deb in build/dist. It needs a Debian or
# Ubuntu host, for dpkg-deb and for inih, which conda-forge lacks.
set -eu
umask 022
cudabox=$1 version=$2 source=build/dist-source root=build/dist-root

rm -rf $source $root build/dist
mkdir -p $source/inih $root/usr $root/DEBIAN build/dist
cp -r Makefile LICENSE README.md CHANGELOG.md docs packaging profiles runner $source
cp /usr/include/ini.h "$(cc -print-file-name=libinih.a)" /usr/share/doc/libinih-dev/copyright $source/inih
"$cudabox" run packaging/dist.ini --locked --out build/dist-out
cp build/dist-out/*/out/*.tar.xz build/dist-out/*/out/*.whl build/dist

tar -C $root/usr --strip-components=1 -xf build/dist/*.tar.xz
mv $root/usr/share/zsh/site-functions $root/usr/share/zsh/vendor-completions
cat >$root/DEBIAN/control <<END
Package: cudabox
Version: $version
Architecture: amd64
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
SOURCE_DATE_EPOCH=946684800 dpkg-deb --root-owner-group -Zxz --build $root build/dist >/dev/null
ls -l build/dist
