#!/bin/bash
# Finishes what cudabox has laid out in the folder of this script: repositories, then patches.
set -eu
shopt -s nullglob
here=$(dirname "$0")

# make_repository EXPORT GIT_DIR: git names each object anew by its contents.
make_repository() {
	git init -q --bare --template= "$2"
	# So that git streams large files, which it would hold in memory.
	git --git-dir="$2" config core.bigFileThreshold 16m
	git --git-dir="$2" config core.packedGitWindowSize 8m
	git --git-dir="$2" config core.packedGitLimit 32m
	git --git-dir="$2" index-pack --stdin <"$1/objects.pack" >/dev/null
	rm "$1/objects.pack"
	mv "$1"/* "$2"
}

# make_checkout EXPORT: the repository of the current folder.
make_checkout() {
	make_repository "$1" .git
	git config core.bare false
	git read-tree HEAD
}

# Takes what the export of a checkout on the host has besides; history.h describes it.
agree_with_host() {
	while read -r name value; do git config "$name" "${value:-true}"; done <.git/settings
	git config submodule.active .
	while IFS= read -r -d '' path; do
		[ ! -f "$path" ] || git hash-object -w --no-filters -- "$path" >/dev/null
	done <.git/large
	for stand_in in .git/stand-ins/*; do
		git update-ref "refs/replace/${stand_in##*/}" "$(git hash-object -w "$stand_in")"
	done
	git update-index -z --skip-worktree --stdin <.git/unseen
	while IFS= read -r -d '' change && IFS= read -r -d '' path; do
		if [ "$change" = D ]; then
			git update-index --force-remove -- "$path"
		elif [ -e "$path" ] || [ -L "$path" ]; then
			git update-index --add --replace -- "$path"
		fi
	done <.git/staged
	rm -rf .git/{large,path,settings,staged,stand-ins,unseen}
}

if [ -e "$here/history/HEAD" ]; then
	make_checkout "$here/history"
	git update-index -q --refresh || true
fi
for export in "$here"/history/checkouts/*; do (
	path=$(cat "$export/path")
	mkdir -p "./$path"
	cd "./$path"
	make_checkout "$export"
	agree_with_host
	git update-index -q --refresh || true
) done

# Whichever branch or tag is asked of it by the recipe's name, the pinned commit answers.
for export in "$here"/exports/*; do
	repository=$here/repositories/${export##*/}
	rev=$(cat "$export/rev")
	make_repository "$export" "$repository"
	for ref in heads/main heads/master; do git --git-dir="$repository" update-ref refs/$ref HEAD; done
	if ! [[ $rev =~ ^(HEAD|main|master|refs/.*|[0-9a-f]{7,})$ ]]; then
		git --git-dir="$repository" update-ref "refs/heads/$rev" HEAD
		git --git-dir="$repository" update-ref "refs/tags/$rev" HEAD
	fi
	git --git-dir="$repository" symbolic-ref HEAD refs/heads/main
done

for patch in "$here"/patches/*/*; do
	echo "applying ${patch##*/}"
	options=(--batch --forward --no-backup-if-mismatch --input="$patch")
	# Most are git's, with a/ and b/; some are plain, and some are of files with Windows line ends.
	for way in -p1 -p0 '-p1 --binary' -p1; do
		# shellcheck disable=SC2086 # The way may be two options.
		patch --dry-run $way "${options[@]}" >/dev/null 2>&1 && break
	done
	# shellcheck disable=SC2086
	patch $way "${options[@]}" || { echo "error: ${patch##*/} does not apply" && exit 1; }
done
