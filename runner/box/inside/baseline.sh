#!/bin/bash
# baseline.sh FOLDER NAME=VERSION...
# For a platform whose old C++ runtime is in no channel. Writes stubs of libstdc++ and libgcc_s that
# have just the symbols of those versions, such as GLIBCXX=3.4.24. A library never drops or changes
# a versioned symbol, so linking to them is the same as linking to the libraries of that day.
set -eu -o pipefail
folder=$1
shift
mkdir "$folder"

for library in libgcc_s.so.1 libstdc++.so.6; do
	readelf --dyn-syms -W "$(gcc -print-file-name="$library")" | awk -v limits="$*" '
	function rank(number, parts) {
		split(number, parts, ".")
		return parts[1] * 1000000 + parts[2] * 1000 + parts[3]
	}
	BEGIN {
		PROCINFO["sorted_in"] = "@ind_str_asc"
		split(limits, pairs, " ")
		for (i in pairs) {
			split(pairs[i], pair, "=")
			limit[pair[1]] = rank(pair[2])
		}
	}
	# Of each symbol, the newest version that is within the limits.
	$7 ~ /^[0-9]+$/ && match($8, /^([^@]+)@+((.*)_([0-9.]+))$/, found) {
		name = found[1]
		age = rank(found[4])
		if ((found[3] in limit && age > limit[found[3]]) || (name in best && age < best[name]))
			next
		best[name] = age
		version[name] = found[2]
		size[name] = $3
		type[name] = $4
	}
	END {
		for (name in best) {
			if (type[name] == "TLS")
				print ".section .tbss,\"awT\",%nobits\n.type " name ",%tls_object"
			else if (type[name] == "OBJECT")
				print ".data\n.type " name ",%object"
			else
				print ".text\n.type " name ",%function"
			print ".balign 16\n.globl " name "\n.size " name "," size[name] "\n" name ":"
			print ".zero " (type[name] == "OBJECT" || type[name] == "TLS" ? size[name] : 4)
			members[version[name]] = members[version[name]] name ";\n"
		}
		print ".section .note.GNU-stack,\"\",%progbits"
		for (each in members)
			print each " {\n" members[each] "};" >"/tmp/stub.map"
	}' >/tmp/stub.s
	# libstdc++ has always brought libm along.
	gcc -shared -nostdlib -s -Wl,-soname,"$library",--version-script=/tmp/stub.map \
		-o "$folder/$library" /tmp/stub.s -Wl,--no-as-needed -lm
done
