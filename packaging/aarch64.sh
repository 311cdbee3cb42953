#!/bin/bash
# aarch64.sh VERSION: cross-builds the tarball and the wheel for aarch64 and glibc 2.17, into build/dist.
# It also leaves the unit tests in build/dist-aarch64, for qemu.
#
# The compiler and most libraries are conda-forge's. The others are Debian 12's static ones: unlike its
# shared ones, those are not yet tied to a version of glibc.
set -euo pipefail
version=$1 work=$PWD/build/dist-aarch64
tools=$work/tools packages=$work/packages debian=$work/debian
top=$work/cudabox-$version-linux-aarch64
cc=aarch64-conda-linux-gnu-gcc
from_debian=(elf inih jansson seccomp)

conda_create() {
	micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$@"
}

get_conda_packages() {
	local record name folder
	conda_create "$tools" gcc_impl_linux-aarch64=14 sysroot_linux-aarch64=2.17 patchelf libarchive
	# Their libraries name the same prefix as those of the other download, and none of this machine.
	conda_create "$packages" --platform linux-aarch64 --relocate-prefix /opt/cudabox/packages \
		--no-deps --file packaging/aarch64.txt
	for record in "$packages"/conda-meta/*.json; do
		name=$(basename "${record%-*-*}")
		folder=$(sed -n 's/^ *"extracted_package_dir": "\(.*\)",$/\1/p' "$record")/info/licenses
		if [ -d "$folder" ]; then cp -rT "$folder" "$packages/share/licenses/$name"; fi
	done
}

# apt gets lists of its own, so this needs no root, and the machine's own packages stay as they are.
get_debian_packages() (
	local name apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
		-o "APT::Sandbox::User=$(id -un)" -o "Dir::State::lists=$debian/lists"
		-o Dir::State::status=/dev/null -o "Dir::Cache=$debian/cache" -o Acquire::Languages=none)
	mkdir -p "$debian"/{lists,cache/archives}/partial
	cd "$debian"
	"${apt[@]}" update
	printf 'lib%s-dev\n' "${from_debian[@]}" cunit1 | xargs "${apt[@]}" download
	for name in *.deb; do dpkg-deb --extract "$name" .; done
	cp -r usr/include/* "$packages/include"
	cp usr/lib/aarch64-linux-gnu/*.a "$packages/lib"
	for name in "${from_debian[@]}"; do
		install -D -m 644 -t "$packages/share/licenses/$name" "usr/share/doc/lib$name-dev/copyright"
	done
	rm -rf lists cache
)

export PATH=$tools/bin:$PATH TZ=UTC
inputs=$(cat packaging/aarch64.{sh,txt} | sha256sum)
if [ "$(cat "$work/inputs" 2>/dev/null)" != "$inputs" ]; then
	rm -rf "$work"
	get_conda_packages
	get_debian_packages
	echo "$inputs" >"$work/inputs"
fi

# pkg-config would answer for this machine, so the Makefile's rule for linking is replaced.
link="$cc -s -o \$@ \$^ -L$packages/lib -Wl,-rpath-link,$packages/lib"
# Debian's static libelf works only within a program, so cudabox looks its functions up in itself.
link+=" -Wl,--whole-archive,-lelf,--no-whole-archive '-Wl,--export-dynamic-symbol=*elf*' -lz"
link+=" -lseccomp -linih -ljansson -llz4 -lzstd -lcrypto -ldl"
rm -rf "$top"
MAKEFLAGS='' make -s -j"$(nproc)" install build/dist-aarch64/unit-tests BUILD=build/dist-aarch64 PREFIX="$top" \
	CC=$cc CFLAGS=-O2 CPPFLAGS="-isystem $packages/include -DLIBELF_FILE=NULL" \
	LIBRARIES=jansson LINK="$link" >/dev/null
# A third of the download is ICU's data, which takes long to pack tightly.
STRIP=${cc%gcc}strip XZ_OPT=-2 bash packaging/pack.sh "$top" "$version" "$packages" "$PWD/build/dist"
