#!/bin/bash
# Builds the support layer into /out. It runs in a box that has only the base and the compiler.
set -eu
mkdir -p /out/bin /out/lib/locale /out/share
compile() {
	gcc -std=gnu11 -D_GNU_SOURCE -O1 -fPIC "$@"
}

# glibc 2.17 has no C.UTF-8. Where LC_COLLATE is left out, text sorts by its bytes, as in C.
make_locale() {
	local sysroot=/opt/cudabox/base/x86_64-conda-linux-gnu/sysroot
	if [ -d "$sysroot/usr/lib64/locale/C.utf8" ]; then
		ln -s "$sysroot/usr/lib64/locale/C.utf8" /out/lib/locale/C.utf8
		return
	fi
	{
		printf 'LC_CTYPE\ncopy "i18n"\nEND LC_CTYPE\n'
		for part in LC_MONETARY LC_NUMERIC LC_TIME LC_MESSAGES; do
			printf '%s\ncopy "POSIX"\nEND %s\n' "$part" "$part"
		done
	} >/tmp/C
	# It warns of the parts that are left out, and then exits with 1.
	I18NPATH=$sysroot/usr/share/i18n localedef --quiet -c -f UTF-8 -i /tmp/C /out/lib/locale/C.utf8 ||
		[ -s /out/lib/locale/C.utf8/LC_CTYPE ]
}

make_libraries() {
	compile -shared -s -o /out/lib/libsteady.so steady.c
	compile -shared -s -o /out/lib/libsorted.so sorted.c
	compile -c -o /tmp/iostream.o iostream.c
	ar rcD /out/lib/libiostream.a /tmp/iostream.o
	make_locale
}

make_libraries &
compile -s -o /out/bin/shim shim.c words.c system.c hash.c host.c nvcc.c fingerprint.c cache.c
cp /out/bin/shim /out/bin/cached
echo 'int cached;' >/out/share/cached.c
wait $!
find /out -type f -exec touch --date=2000-01-01T00:00:00Z {} +
