#!/bin/bash
# In a step's script, `A | B` becomes `{ cudabox_writer $? && :; A | cudabox_relay; } | B`.
# These lines are joined and put before the script's first, so each ends as if another followed.

# Runs in the subshell of A. It returns its argument, so that A still sees the $? of before.
cudabox_writer() {
	set -o pipefail;
	trap '[ $? != 141 ] || exit 0' EXIT;
	return "$1";
};

# Once B has stopped reading, A may still finish, so that its own status counts. If it goes on for
# another megabyte or ten seconds it is taken to be endless, as `yes` is, and is cut off: status 141.
cudabox_relay() {
	if /usr/bin/cat 2>/dev/null; then return 0; fi;
	/usr/bin/timeout 10 /usr/bin/head -c 1000000 >/dev/null || return 141;
	if read -r -d '' -n 1 -t 10 || [ $? != 1 ]; then return 141; fi;
};
