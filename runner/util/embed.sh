#!/bin/sh
# Prints the C source of embedded_files[] for the given text files.
set -eu
echo '#include "util/embedded.h"'
echo 'const struct embedded embedded_files[] = {'
for file; do
	printf '{"%s", ""\n' "$file"
	sed -e 's/[\\"?]/\\&/g' -e 's/.*/"&\\n"/' "$file"
	echo '},'
done
echo '{0, 0}};'
