#compdef cudabox
# zsh completion for cudabox. It reads the commands and options from cudabox's own help.

local -a choices
local dashes=${words[(ie)--]}
if (( dashes < CURRENT )); then
	# The rest is another command and its operands.
	shift $dashes words
	(( CURRENT -= dashes ))
	_normal
elif (( CURRENT == 2 )); then
	choices=(${(f)"$($words[1] --help | sed -n 's/^  \([a-z]*\)  */\1:/p')"})
	_describe command choices
elif [[ $PREFIX == -* ]]; then
	choices=(${(f)"$($words[1] $words[2] --help 2>/dev/null |
		sed -n '/^Options:/,$s/^ *\(-., \)\?\(--[a-z-]*\) [^ ]* */\2:/p')"})
	_describe option choices
else
	case $words[CURRENT-1] in
	pip) compadd install ;;
	store) compadd info check gc ;;
	--isolation) compadd namespaces paths ;;
	--on) compadd slurm ;;
	*) _files ;;
	esac
fi
