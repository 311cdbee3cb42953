#!/usr/bin/env bash
# cudabox-collect [DIR...]: copies to /out the programs and libraries that the build has made there.
set -euo pipefail
out=${CUDABOX_OUT:-/out}

collect() (
	cd "$1"
	# The source's own files all have the time SOURCE_DATE_EPOCH, which a recipe may unset.
	find . \( -name CMakeFiles -o -name meson-private -o -name '*.runfiles' -o -name _objs -o -name _deps \) -prune -o \
		\( -type f -o -type l -name '*.so*' \) -newermt "@${SOURCE_DATE_EPOCH:-946684800}" ! -name '*.o' -print0 |
		while IFS= read -r -d '' path; do
			if [ -L "$path" ]; then
				[[ $(readlink "$path") != */* ]] || continue
			elif [[ $path != *.a && $path != *.ptx && $path != *.fatbin ]]; then
				cmp -s -n 4 "$path" <(printf '\177ELF') || continue
			fi
			install -d "$out/$(dirname "$path")"
			cp -P "$path" "$out/$path"
		done
)

for dir in "${@:-.}"; do
	collect "$dir"
done
