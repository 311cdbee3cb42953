#!/bin/bash
# Builds the support layer into /out. It runs in a box that has only the base and the compiler.
# CUDABOX_SYSROOT and CUDABOX_TARGET_SYSROOT are the pinned glibc of the builder and of the outputs.
# In a cross cell, CUDABOX_BUILDER is the builder's triple and CUDABOX_TARGET the target's name.
# CUDABOX_BASELINE has the versions for baseline.sh, in a box that has no baseline layer.
set -eu
sysroot=$CUDABOX_SYSROOT
mkdir -p /out/bin /out/lib/{gconv,locale} /out/share
compile() {
	"${CUDABOX_BUILDER:+$CUDABOX_BUILDER-}gcc" -std=gnu11 -D_GNU_SOURCE -O1 -fPIC \
		${CUDABOX_BASELINE:+-static-libgcc} "$@"
}

compile_for_target() {
	CUDABOX_BUILDER='' compile "$@"
}

# NAME FILE...: starting gcc takes longer than one of these files. Their static names must differ.
compile_together() {
	printf '#include "%s"\n' "${@:2}" | compile -O0 -I. -c -o "/tmp/$1.o" -x c -
}

put_words() {
	local n bytes
	for n; do
		printf -v bytes '\\x%02x' $((n & 255)) $((n >> 8 & 255)) $((n >> 16 & 255)) $((n >> 24))
		printf '%b' "$bytes"
	done
}

# An LC_COLLATE with no rules, so that text sorts by its bytes. This localedef cannot make one, and
# with its rules `sort -u` drops lines. The two tables give ranges such as [a-z] their order.
put_collation() {
	local zero=84 bytes=88 wide=344 codeset=1396 n
	put_words 0x20051017 19
	for n in {1..16}; do put_words $zero; done
	put_words $bytes $wide $codeset 0
	for n in {0..63}; do put_words $((0x03020100 + n * 0x04040404)); done
	put_words 8 1 8 0 255 24 28 {0..255}
	printf 'UTF-8\0'
}

# glibc 2.17 has no C.UTF-8.
make_locale() {
	if [ -d "$sysroot/usr/lib64/locale/C.utf8" ]; then
		ln -s "$sysroot/usr/lib64/locale/C.utf8" /out/lib/locale/C.utf8
		return
	fi
	{
		for part in CTYPE PAPER NAME ADDRESS TELEPHONE MEASUREMENT IDENTIFICATION; do
			printf 'LC_%s\ncopy "i18n"\nEND LC_%s\n' "$part" "$part"
		done
		for part in MONETARY NUMERIC TIME MESSAGES; do
			printf 'LC_%s\ncopy "POSIX"\nEND LC_%s\n' "$part" "$part"
		done
	} >/tmp/C
	# localedef warns that LC_COLLATE is left out, and then exits with 1.
	I18NPATH=$sysroot/usr/share/i18n localedef --quiet -c -f UTF-8 -i /tmp/C /out/lib/locale/C.utf8 ||
		[ -s /out/lib/locale/C.utf8/LC_CTYPE ]
	put_collation >/out/lib/locale/C.utf8/LC_COLLATE
}

# The sysroot's cache is an empty file. Without one, each program that sets a UTF-8 locale parses the
# whole list of encodings, which doubles the time that a shell takes to start.
index_encodings() {
	ln -s "$sysroot"/usr/lib64/gconv/* /out/lib/gconv
	rm -f /out/lib/gconv/gconv-modules.cache
	"$sysroot/usr/sbin/iconvconfig" --nostdlib -o /out/lib/gconv/gconv-modules.cache "$sysroot/usr/lib64/gconv"
}

make_libraries() {
	if [ -n "${CUDABOX_BASELINE-}" ]; then
		bash baseline.sh /out/baseline "$CUDABOX_BASELINE"
	fi
	compile -shared -s -o /out/lib/libsteady.so steady.c
	compile -O0 -shared -s -o /out/lib/libdirect.so direct.c
	local everyone=(sorted.c stamp.c scratch.c)
	if [ -n "${CUDABOX_TARGET-}" ]; then
		mkdir /out/target
		compile_for_target -shared -s -o /out/target/libeveryone.so "${everyone[@]}"
		everyone+=("-DMACHINE=\"$CUDABOX_TARGET\"" machine.c)
	fi
	compile -shared -s -o /out/lib/libeveryone.so "${everyone[@]}"
	compile -shared -s -o /out/lib/libquiet.so quiet.c /tmp/layers.o
	ln -s "$CUDABOX_TARGET_SYSROOT/usr/include" /out/share/glibc-include
	compile_for_target -c -o /tmp/iostream.o iostream.c
	ar rcD /out/lib/libiostream.a /tmp/iostream.o
	# Code that is linked from libstdc++.a would bring megabytes of debug information along.
	objcopy -D --strip-debug "$(gcc -print-file-name=libstdc++.a)" /out/lib/libstdc++.a
	# Paths mode has no localedef, and no use for one: the locales are the host's.
	if command -v localedef >/dev/null; then
		make_locale
		index_encodings
	fi
}

# For a build that has no GPU; see gpus.h.
make_stand_ins() {
	mkdir /out/stand-ins /out/python
	compile -O0 -s -o /out/stand-ins/nvidia-smi smi.c /tmp/{gpus,words,system}.o
	# An empty library gives its name to the link. In a box, the toolkit's stub has that name.
	compile -shared -o /tmp/libcuda-stub.so -x c /dev/null
	compile -O0 -shared -s -Wl,-soname,libcuda.so.1 -o /out/stand-ins/libcuda.so.1 libcuda.c /tmp/gpus.o \
		-L/tmp -Wl,--no-as-needed -lcuda-stub
	cp probe.cu gpus.[ch] /out/share
	cp cudabox_gpus.py /out/python
	echo 'import sys; sys.version_info >= (3, 6) and __import__("cudabox_gpus")' >/out/python/cudabox_gpus.pth
	# A file of this name keeps Python from writing into the layer.
	: >/out/python/__pycache__
}

# What the box's cmake and curl load before their libcurl; see box/downloads.h.
make_libcurl() {
	mkdir /out/downloads
	compile -shared -Wl,-soname,libcurl.so.4 -o /tmp/libcurl.so -x c /dev/null
	compile -O0 -shared -s -o /out/downloads/libcurl.so libcurl.c -L/tmp -Wl,--no-as-needed -lcurl -ldl
}

# clang includes these in all CUDA code, and needs nothing from them. The first is cuRAND's, and
# CUDA 13 has dropped the second.
make_clang_headers() {
	mkdir /out/share/clang
	: >/out/share/clang/curand_mtgp32_kernel.h
	: >/out/share/clang/texture_fetch_functions.h
}

# What dev/clang_flags.c gives clangd: where gcc finds its headers, and two that clang can read.
make_clangd_files() {
	local own
	own=$(gcc -print-file-name=include)
	mkdir -p /out/share/clangd/include
	cp clangd.cuh /out/share/clangd
	echo "$own" >/out/share/clangd/gcc-folder
	g++ -E -v -x c++ /dev/null 2>&1 | sed -n 's|^ \(/[^ ]*/include/c++[^ ]*\)$|\1|p' >/out/share/clangd/c++-folders
	if [ -f "$own/omp.h" ]; then
		sed 's/__malloc__ (omp_free)/__malloc__/' "$own/omp.h" >/out/share/clangd/include/omp.h
	fi
}

for name in gpus words system; do
	compile -O0 -c -o "/tmp/$name.o" "$name.c"
done
compile -c -fvisibility=hidden -o /tmp/layers.o layers.c
{
	make_libraries
	make_stand_ins
	make_libcurl
	make_clang_headers
	make_clangd_files
} &
# Every new box waits for this, and only hashing is worth optimising.
compile -c -o /tmp/hash.o hash.c
compile_together host shim.c host.c clang.c probe.c appended.c inputs.c cpu.c trace.c
compile_together nvcc nvcc.c nvcc_options.c threads.c budget.c slots.c memory.c compiles.c timeline.c
compile_together cache cache.c cacheable.c spelling.c calls.c record.c uses.c entries.c results.c \
	running.c commands.c
compile -s -o /out/bin/shim /tmp/{host,nvcc,cache,gpus,words,system,hash,layers}.o
install collect.sh /out/bin/cudabox-collect
wait $!
find /out -type f -exec touch --date=2000-01-01T00:00:00Z {} +
