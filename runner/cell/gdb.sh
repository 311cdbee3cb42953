#!/bin/sh
# bin/gdb of a hold: starts the next gdb on PATH, with the hold's commands before the user's options.
hold=${0%/*}/..

rest=$PATH:
while [ -n "$rest" ]; do
	dir=${rest%%:*}
	rest=${rest#*:}
	gdb=${dir:-.}/gdb
	# Another hold's would add the paths of another build.
	if [ -f "$gdb" ] && [ -x "$gdb" ] && [ ! -e "${dir:-.}/../cudabox.gdb" ]; then
		exec "$gdb" -ix "$hold/cudabox.gdb" -d "$hold/generated" "$@"
	fi
done
echo "cudabox: gdb is not on PATH; install this system's package gdb" >&2
exit 127
