#!/bin/sh
# Calls go one way. A folder of runner/ includes only itself and the folders listed after it, and
# no module (a .c file with its header) includes one that leads back to it.
set -eu
cd "$(dirname "$0")/../runner"

folders='cli install init run dev cell share bundle project outputs ask package step source record inspect
	box lock channel store sandbox recipe config util'

status=0 above=none
for folder in $folders; do
	if grep -rnE "#include \"($above)/" "$folder"; then
		echo "runner/$folder includes a folder above it" >&2
		status=1
	fi
	above="$above|$folder"
done

for folder in */; do
	case "|$above|python|" in
	*"|${folder%/}|"*) ;;
	*) echo "runner/$folder has no place in tests/layering.sh" >&2 && status=1 ;;
	esac
done

# tsort names the modules of each loop.
grep -H '^#include "' -- */*.[ch] | sed -E 's/\.[ch]:#include "(.*)\.h".*/ \1/' |
	tsort >/dev/null || status=1
exit $status
