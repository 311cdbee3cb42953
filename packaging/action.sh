#!/bin/bash
# action.sh plan|run: the steps of action.yml.
set -euo pipefail
prefix=$RUNNER_TEMP/cudabox
cudabox=$prefix/bin/cudabox
export CUDABOX_STORE=${CUDABOX_STORE:-$RUNNER_TEMP/cudabox-store}

if [ ! -x "$cudabox" ]; then
	sh "$GITHUB_ACTION_PATH/.ci/setup" build
	make -s -j"$(nproc)" -C "$GITHUB_ACTION_PATH" install BUILD="$prefix/build" PREFIX="$prefix" >/dev/null
	echo "$prefix/bin" >>"$GITHUB_PATH"
	echo "CUDABOX_STORE=$CUDABOX_STORE" >>"$GITHUB_ENV"
fi

if [ "$1" = plan ]; then
	matrix=$("$cudabox" plan --github --only "$ONLY" -- "$RECIPE")
	key=$(cat -- "${RECIPE%.ini}.lock" - <<<"$matrix" | sha256sum)
	printf 'matrix=%s\nkey=cudabox-%s\narchives=%s\n' "$matrix" "${key%% *}" "$CUDABOX_STORE/archives" \
		>>"$GITHUB_OUTPUT"
	exit
fi

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi
}

# Ubuntu 24.04 restricts user namespaces. This allows them for cudabox alone. A container sees its
# host's setting and cannot load a profile, and a runner may have no sudo. Either may need none, and
# else cudabox names the cure.
if grep -sqx 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns; then
	"$cudabox" doctor --apparmor | as_root apparmor_parser -r ||
		echo "Going on without cudabox's AppArmor profile."
fi
"$cudabox" run --locked --only "$ONLY" -- "$RECIPE"
