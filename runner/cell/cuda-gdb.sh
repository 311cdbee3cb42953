#!/bin/sh
# bin/cuda-gdb of a hold. The toolkit's cuda-gdb gets the libraries and the Python that were pinned
# with it, and the program that it debugs does not.
hold=${0%/*}/..
own=$hold/cuda-gdb
# NVIDIA's own is a script, which picks a variant that lies beside it.
gdb=$(readlink -f -- "$own/program") || exit

set -- -ix "$hold/cudabox.gdb" -d "$hold/generated" "$@"
if [ -n "${LD_LIBRARY_PATH-}" ]; then
	set -- -iex "set environment LD_LIBRARY_PATH=$LD_LIBRARY_PATH" "$@"
else
	set -- -iex "unset environment LD_LIBRARY_PATH" "$@"
fi
if [ -d "$own/data" ]; then
	set -- "--data-directory=$own/data" "$@"
fi

if [ -d "$own/python" ]; then
	for name in PYTHONHOME PYTHONDONTWRITEBYTECODE; do
		if value=$(printenv $name); then
			set -- -iex "set environment $name=$value" "$@"
		else
			set -- -iex "unset environment $name" "$@"
		fi
	done
	# Nothing may write in the store.
	export PYTHONHOME="$own/python" PYTHONDONTWRITEBYTECODE=1
fi
if [ -d "$own/pinned" ]; then
	export LD_LIBRARY_PATH="$own/pinned${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
fi
if ! "$gdb" --version >/dev/null 2>&1; then
	export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$own/spare"
fi
# A pinned ncurses looks for terminals at a path of the box.
export TERMINFO_DIRS="${TERMINFO_DIRS:-/etc/terminfo:/lib/terminfo:/usr/share/terminfo}"
exec "$gdb" "$@"
