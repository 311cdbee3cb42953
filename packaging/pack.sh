#!/bin/bash
# pack.sh TOP VERSION PACKAGES OUT: TOP is an installed cudabox, in a folder whose name ends in -MACHINE. This
# adds the libraries that it loads, from the prefix PACKAGES, and leaves a tarball and a wheel in OUT.
set -euo pipefail
top=$1 version=$2 packages=$3 out=$4
lib=$top/lib/cudabox

# bring NAME...: those of the libraries that are not glibc's, and all that they need.
bring() {
	local name
	for name; do
		if [ -e "$lib/$name" ] || [ ! -e "$packages/lib/$name" ]; then continue; fi
		install "$packages/lib/$name" "$lib"
		# shellcheck disable=SC2046 # One word for each library.
		bring $(patchelf --print-needed "$lib/$name")
	done
}

mkdir -p "$lib"
# shellcheck disable=SC2046
bring libcurl.so.4 libarchive.so.13 libelf.so.1 $(patchelf --print-needed "$top/bin/cudabox")
# shellcheck disable=SC2016 # The loader expands it.
for library in "$lib"/*; do
	"${STRIP:-strip}" "$library"
	patchelf --set-rpath '$ORIGIN' "$library"
done
# shellcheck disable=SC2016
patchelf --set-rpath '$ORIGIN/../lib/cudabox' "$top/bin/cudabox"

install -D -m 644 -t "$top/share/doc/cudabox" LICENSE README.md CHANGELOG.md
cp -r docs "$packages/share/licenses" "$top/share/doc/cudabox"
tar -C "${top%/*}" --owner=0 --group=0 --sort=name --mtime=@946684800 -cJf "$out/${top##*/}.tar.xz" "${top##*/}"
bash packaging/wheel.sh "$top" "$version" "$out"
