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

# Without a shared cache of the user's, a folder in GitHub's cache is one. GitHub keeps what a pull
# request saves away from the branches, so every job may write it.
own_cache=
export CUDABOX_CACHE=${CACHE:-${CUDABOX_CACHE:-}}
export CUDABOX_CACHE_WRITE=${CACHE_WRITE:-${CUDABOX_CACHE_WRITE:-}}
if [ -z "$CUDABOX_CACHE" ]; then
	id=$(printf '%s\n' "$RECIPE" "$ONLY" "$(uname -m)" | sha256sum)
	own_cache=$RUNNER_TEMP/cudabox-cells-${id%% *}
	CUDABOX_CACHE=$own_cache
	CUDABOX_CACHE_WRITE=${CUDABOX_CACHE_WRITE:-yes}
fi

if [ "$1" = plan ]; then
	printf 'cells=%s\ncells-key=%s\n' "$own_cache" "${own_cache##*/}" >>"$GITHUB_OUTPUT"
	matrix=$("$cudabox" plan --github --only "$ONLY" -- "$RECIPE")
	key=$(cat -- "${RECIPE%.ini}.lock" - <<<"$matrix $(uname -m)" | sha256sum)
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
began=$RUNNER_TEMP/cudabox-began
: >"$began"
"$cudabox" run --locked --only "$ONLY" -- "$RECIPE"

# The folder is saved for every commit, so it keeps only what this run has used. A run that compiled
# nothing has used no objects, and leaves those for the next.
for area in "$own_cache"/v1/{cells,archives,projects}; do
	if [ -n "$own_cache" ] && [ -d "$area" ] && [ -n "$(find "$area" -type f -newer "$began" -print -quit)" ]; then
		find "$area" -type f ! -newer "$began" -delete
	fi
done
