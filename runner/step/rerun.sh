# shellcheck shell=bash
# bash reads this before each script of `cudabox build`. Scripts are written for an empty tree, so a
# few commands would fail or go wrong on what they made the last time. Each runs as it is written
# until it has passed once in the tree. The programs that a script starts see none of this.
unset BASH_ENV

# What the script ends with tells one failure from another, where neither prints an error. Only
# its checksum is kept, since it may hold a credential.
cudabox_last=${BASH_SOURCE[0]%/*}/last-command
trap '[ $? = 0 ] || cksum <<<"$BASH_COMMAND" >"$cudabox_last"' EXIT

cudabox_list=${BASH_SOURCE[0]%/*}/passed-$0
declare -A cudabox_passed=()
if [ -e "$cudabox_list" ]; then
	while IFS= read -r -d '' cudabox_line; do cudabox_passed[$cudabox_line]=yes; done <"$cudabox_list"
fi

cudabox_has_passed() {
	local line="$PWD ${*@Q}"
	[ -n "${cudabox_passed[$line]-}" ]
}

cudabox_try() {
	command "$@" && printf '%s\0' "$PWD ${*@Q}" >>"$cudabox_list"
}

mkdir() {
	if cudabox_has_passed mkdir "$@"; then command mkdir -p "$@"; else cudabox_try mkdir "$@"; fi
}

ln() {
	if cudabox_has_passed ln "$@"; then command ln -fn "$@"; else cudabox_try ln "$@"; fi
}

# A second `cp -r a b` would make b/a.
cp() {
	if cudabox_has_passed cp "$@"; then
		command cp -T "$@"
	elif [[ -d ${*: -2:1} && ! -e ${*: -1} && ${*: -1} != -* ]]; then
		cudabox_try cp "$@"
	else
		command cp "$@"
	fi
}

# A second `meson setup` would do nothing. A box without Meson must not seem to have it.
if type -P meson >/dev/null; then
	meson() {
		if [ "${1-}" != setup ] || [ "$0" != configure ]; then
			command meson "$@"
		elif cudabox_has_passed meson "$@"; then
			command meson setup --reconfigure "${@:2}"
		else
			cudabox_try meson "$@"
		fi
	}
fi
