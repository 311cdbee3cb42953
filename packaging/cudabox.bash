# shellcheck shell=bash
# bash completion for cudabox. It reads the commands and options from cudabox's own help.

_cudabox() {
	local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} choices=
	if [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
		# The rest is another command and its operands.
		COMPREPLY=()
		[ "$previous" != -- ] || mapfile -t COMPREPLY < <(compgen -c -- "$word")
		return
	elif [ "$COMP_CWORD" = 1 ]; then
		choices=$("$1" --help | sed -n 's/^  \([a-z]*\) .*/\1/p')
	elif [[ $word == -* ]]; then
		choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n '/^Options:/,$s/^ *\(-., \)\?\(--[a-z-]*\).*/\2/p')
	else
		case $previous in
		pip) choices=install ;;
		store) choices='info check gc' ;;
		--isolation) choices='namespaces paths' ;;
		--on) choices=slurm ;;
		esac
	fi
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _cudabox cudabox
