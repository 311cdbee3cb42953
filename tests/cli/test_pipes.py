"""A failure in a pipe fails the step, and a reader that has seen enough does not."""
import pytest

FAILING = [
    "gcc -o /out/a broken.c 2>&1 | tee /out/log",
    "gcc -o /out/a broken.c |& head -1",
    "false | true",
    "echo a | false | cat",
    "{ echo a; sleep 0.2; echo b; exit 3; } | head -1",
    "version=$(cat absent | head -1)",
    "make() { false; echo done; }; make | cat",
    "for n in 1; do false | cat; done",
    "false | cat || exit 9",
    "sh -c 'kill -PIPE $$'",
    "mkfifo go; (read -r <go; exit 1) & for job in $(jobs -p | sort); do echo >go; wait $job; done",
]

# Each line must print what plain `bash -e` prints, and leave the script running.
PASSING = r"""
yes | head -2
yes | head -1 && echo after
seq 300000 | sort -rn | head -1
if seq 300000 | grep -q 1; then echo found; fi
first=$(yes | head -1); second=`yes | head -1`; echo "$first $second $(yes | head -1)"
seq 500000 | xargs -n 1000 echo | head -c 1; echo
head -c 3 </dev/zero | wc -c; cat /dev/zero | head -c 3 | wc -c
seq 300000 | { read -r line; echo "$line"; }
while echo round; do seq 1000; done | sed 1q
false | cat || true
false || echo "$?" | cat
true | true | true; echo "${PIPESTATUS[@]}"
! echo a | grep b
echo 'a | b' "c | d" e\|f $'g\'|' $((1 | 2)) ${HOME:+h|i} | cat # not | a pipe, isn't it
case b in a|b) echo case | cat;; (c) ;; *) true; esac | cat
[[ a =~ ^(a|b)$ || x == y ]] && (( 1 | 2 )) && echo condition | cat
list=(a "b|c"); A=1 sh -c 'echo $A' 2>&1 | cat; echo "${list[@]}"
cat <<EOF | cat
here | it's text
EOF
cat <<<'a | b' |
  cat
echo broken \
  | cat
f() { echo function | cat; }; f | cat; function g { f | cat; }; g
for ((n = 0; n < 1; n++)); do echo $n | cat; done | cat; set -- x; for a do echo $a | cat; done
(echo subshell | cat) | cat; { (echo nested) } | cat; if true; then echo if; fi 2>&1 | cat
cat <(echo substituted | cat) | cat; echo clobber >| file; cat file
{ echo out; echo err >&2; } |& sort
echo waited | cat & wait
up() { echo "$1" | tr a b; }; export -f up; bash -c 'up exported a'
declare -f up >up.sh; bash -c '. up.sh; up a'
mkfifo go; read -r <go & jobs -p | wc -l; echo "$(jobs -r | wc -l)"; echo >go; wait; rm go
: last word; echo "$_" | cat
echo $LINENO
""".strip()


def test_a_failure_anywhere_in_a_pipe_fails_the_step(project):
    app = project(files={"broken.c": "not C\n" * 50}, matrix={"case": ", ".join("abcdefghijk")},
                  extra="".join(f"[build *case{name}]\nbuild = {script}; touch /out/reached\n"
                                for name, script in zip("abcdefghijk", FAILING, strict=True)))
    assert [cell["result"] for cell in app.json("run", status=1)["cells"]] == ["failed"] * 11


@pytest.mark.parametrize("isolation", ["namespaces", "paths"])
def test_pipes_that_do_not_fail_work_as_in_plain_bash(project, isolation):
    app = project(files={"plain.sh": "\n" + PASSING}, build="exec >/out/steps\n" + PASSING,
                  test={"run": "bash -e plain.sh >plain; diff plain /out/steps"})
    app.run("--isolation", isolation)
    assert (app.out / "steps").read_text().startswith("y\ny\ny\nafter\n300000\nfound\ny y y\n")


def test_a_clean_test_has_the_same_rule(project):
    app = project(test={"clean": "yes", "run": "yes | head -1; echo second; false | cat"})
    app.run(status=1)
    assert "y\nsecond\n" in app.log


def test_a_syntax_error_is_left_for_bash_to_name(project):
    assert "syntax error" in project(build="echo a | cat\nif true | cat").run(status=1)
