#!/bin/bash
# wheel.sh TOP VERSION OUT: leaves in OUT a wheel of the download at TOP, whose name ends in -MACHINE.
#
# An installer puts the program itself into the environment's bin, so no Python starts before it. The
# libraries go to lib/cudabox beside that, where its RPATH looks.
set -euo pipefail
top=$1 version=$2 out=$3 machine=${1##*-}
tag=manylinux_2_17_$machine old_tag=manylinux2014_$machine
info=cudabox-$version.dist-info data=cudabox-$version.data

newest=$(readelf -V "$top"/bin/* "$top"/lib/cudabox/* | grep -o 'GLIBC_2[.0-9]*' | sort -V | tail -1)
if [ "$(printf '%s\n' "$newest" GLIBC_2.17 | sort -V | tail -1)" != GLIBC_2.17 ]; then
	echo "The download needs $newest, so the tag $tag would be false." >&2
	exit 1
fi

staged=$(mktemp -d)
trap 'rm -rf "$staged"' EXIT
cd "$staged"
mkdir -p "$info" "$data/data"
cp -rL "$top/bin" "$data/scripts"
cp -rL "$top/lib" "$top/share" "$data/data"
mv "$data/data/share/doc/cudabox/licenses" "$info"
mv "$data/data/share/doc/cudabox/LICENSE" "$info/licenses"

cat >"$info/METADATA" <<END
Metadata-Version: 2.4
Name: cudabox
Version: $version
Summary: Build CUDA software with a pinned toolkit, compiler and glibc
License: MIT; the bundled libraries have licences of their own
$(find "$info/licenses" -type f -printf 'License-File: %P\n' | LC_ALL=C sort)
Classifier: Environment :: GPU :: NVIDIA CUDA
Classifier: Operating System :: POSIX :: Linux
Classifier: Topic :: Software Development :: Build Tools
Description-Content-Type: text/plain

cudabox assembles the toolchain that a recipe names and builds in Linux namespaces. It needs no root,
no container engine and no installed CUDA. The manual is installed in share/doc/cudabox.
END
cat >"$info/WHEEL" <<END
Wheel-Version: 1.0
Generator: cudabox $version
Root-Is-Purelib: false
Tag: py3-none-$tag
Tag: py3-none-$old_tag
END

mapfile -t files < <(find "$data" "$info" -type f | LC_ALL=C sort)
for file in "${files[@]}"; do
	digest=$(openssl dgst -sha256 -binary "$file" | base64 | tr '+/' '-_' | tr -d =)
	echo "\"$file\",sha256=$digest,$(stat -c %s "$file")"
done >"$info/RECORD"
echo "$info/RECORD,," >>"$info/RECORD"

# By way of tar, since from the disk the zip file would also get each file's access time.
tar --owner=0 --group=0 --mode=a+r,go-w --mtime=@946684800 -c "${files[@]}" "$info/RECORD" |
	bsdtar --format zip -cf "$out/cudabox-$version-py3-none-$tag.$old_tag.whl" @-
