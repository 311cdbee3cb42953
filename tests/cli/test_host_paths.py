"""What a person reads of a build: paths that open on the host, colours, and progress."""
import html
import re

import pytest

from harness.paths import STORE
from harness.project import wait_until, write_files
from harness.terminal import Terminal

GOOD, BAD = "int f(void) {\n  return 0;\n}\n", "int f(void) {\n  return oops;\n}\n"
CMAKE = {"tools": "cmake, ninja"}
PROJECT = "cmake_minimum_required(VERSION 3.20)\nproject(a C)\n"
ISOLATIONS = pytest.mark.parametrize("isolation", ["namespaces", "paths"])
ESCAPE = r"\x1b\[[0-9;]*[A-Za-z]"


def files_named(text, folder, message=r":\d+:\d+: error"):
    """The files that open from the folder, for each such message in the text."""
    names = re.findall(r"(?m)^(?:.*build: |.*<pre>| *)([^:\n]+)" + message, html.unescape(text))
    assert names, text
    return {(folder / name).resolve(strict=True) for name in names}


@ISOLATIONS
def test_an_error_opens_from_wherever_it_is_read(project, tmp, isolation):
    app = project("my app", host=CMAKE, build="cmake -B b -G Ninja; cmake --build b", files={
        "CMakeLists.txt": PROJECT + 'add_library(a "my lib/a (1).c")\ntarget_include_directories(a PRIVATE docs)\n',
        "my lib/a (1).c": BAD, "docs/x": ""})
    docs, reports, wanted = app.dir / "docs", app.dir / "cudabox-out", {app.dir / "my lib/a (1).c"}
    github = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": tmp, "GITHUB_STEP_SUMMARY": tmp / "summary"}

    streamed = app.run("-v", "--isolation", isolation, cwd=docs, status=1)
    assert "\n../my lib/a (1).c:2:10: error" in streamed and files_named(streamed, docs) == wanted
    assert re.search(r" -I\S*/build/src/docs .* -c .\S*/build/src/my lib/", streamed)
    result = app.cudabox("run", "--json", "--isolation", isolation, env=github, status=1)
    said, annotation = result.stderr.partition("::error ")[::2]
    annotation, summary = annotation.split("\n", 1)
    assert files_named(summary, app.dir) == wanted and '"error": "build: my lib/a (1).c:2' in result.stdout
    assert annotation.startswith("file=my app/my lib/a (1).c,line=2,title=gcc13-glibc2.28::build: my app/my lib/")
    for report in ("report.html", "report.md", "junit.xml"):
        assert files_named((reports / report).read_text(), reports) == wanted
    assert files_named((tmp / "summary").read_text(), tmp) == wanted
    assert files_named(app.log, tmp / "anywhere") == wanted
    assert re.search(r"-I\S*/build/src/docs ", app.log)


@ISOLATIONS
def test_headers_open_in_the_store_and_generated_files_in_the_kept_tree(project, isolation):
    app = project(files={"a.cc": "#include <stdio.h>\n#include <vector>\nstd::vector<int &> v;\nint n = puts();\n"},
                  build="echo 'int x = ;' >made.c; gcc -c made.c || g++ -c a.cc")
    for _ in range(2):
        said = app.run("-v", "--isolation", isolation, status=1)
        files = {path.name: path for path in files_named(said, app.dir, r":\d+:\d+: (?:error|note)")}
        assert files["made.c"].read_text() == "int x = ;\n" and STORE / "work/failed" in files["made.c"].parents
        assert STORE in files["stdio.h"].parents and STORE in files["stl_vector.h"].parents
        assert f"error      build: {files['made.c']}:1:" in said
        # The next tree gets another name, since this one has to stay.
        app.shell("echo >>a.cc; echo old >made.c", "--failed", "--isolation", isolation)


def test_a_file_that_the_build_has_changed_is_not_taken_for_the_users(project):
    app = project(files={"a.c": GOOD}, build="sed -i '1i int x = ;' a.c; gcc -c a.c")
    [changed] = files_named(app.run(status=1), app.dir)
    assert changed.read_text().startswith("int x = ;")


def test_a_build_that_passes_names_its_outputs_and_no_tree(project):
    app = project(files={"a.c": "#warning mine\n"}, test="ls /out/a.o; echo /build/src/a.c:1: as expected",
                  build="echo '#warning made' >made.c; gcc -c made.c a.c; cp a.o /out; echo ld: wrote /out/a.o.")
    said = app.run("-v")
    out = "cudabox-out/gcc13-glibc2.28/out/a.o"
    assert f"\nld: wrote {out}.\n" in said and "\n/out/a.o\n" in said
    assert "\na.c:1:2: warning" in said and "\n/build/src/made.c:1:2: warning" in said
    assert "up to date" in app.run()
    page = (app.dir / "cudabox-out/report.html").read_text()
    assert "\n../a.c:1:2: warning" in page and "cp a.o /out; echo ld: wrote /out/a.o." in page
    assert "\nld: wrote gcc13-glibc2.28/out/a.o." in page and "\n../a.c:1: as expected" in page


@ISOLATIONS
@pytest.mark.parametrize("command", [["run", "-v"], ["build", "--test"]], ids=["run", "build"])
def test_commands_and_what_a_test_prints_keep_their_paths(project, command, isolation):
    app = project(files={"a.txt": "", "sub/a.c": GOOD, "check": """
        echo "$PWD/a.txt"; echo "got $PWD/sub/a.c:2, want a.c:2"; echo "cannot open $PWD/a.txt"
        echo "$PWD/sub/a.c:2: got $PWD/a.txt, want a.txt"; false"""}, test=". ./check",
        build="set -x; echo $PWD >/out/top; gcc -shared $PWD/sub/a.c -Wl,-rpath,$PWD/sub -o a.so")
    said = app.cudabox(*command, "--isolation", isolation, status=1).stderr
    top = re.search(r"\+ echo (\S*/build/src)\n", said)[1]
    assert f"gcc -shared {top}/sub/a.c -Wl,-rpath,{top}/sub " in said
    top = re.search(r"(?m)^(/\S*)/a.txt$", said)[1]
    printed = f"\n{top}/a.txt\ngot {top}/sub/a.c:2, want a.c:2\ncannot open {top}/a.txt\n"
    assert top.endswith("/build/src") and printed in said
    assert f"error      test: sub/a.c:2: got {top}/a.txt, want a.txt\n" in said
    if "run" in command:
        assert printed in app.log and printed in (app.dir / "cudabox-out/report.html").read_text()


def test_the_files_that_tools_complain_of_are_the_hosts(project):
    app = project(files={"a.c": '#include "/build/src/absent.h"\n', "bad.o": "text"},
                  build="gcc -c a.c || gcc /build/src/absent.c || gcc /build/src/bad.o")
    said = app.run("-v", status=1)
    assert "fatal error: absent.h: No such" in said and "error: absent.c: No such" in said
    assert re.search(r"ld: ?bad.o: file format", said)


NAMESAKES = {"a.c": GOOD, "one/a.c": GOOD, "two/a.c": BAD, "b/keep": ""}
RELATIVE = {
    "cd": ("cd two && gcc -c a.c", {}),
    "silent make": ("make -s", {"Makefile": "all:\n\t@cd two && gcc -c a.c\n"}),
    "from a build folder": ("cd b; gcc -c ../two/a.c", {}),
    "make, and a twin": ("make -C two a.o", {"one/a.c": BAD}),
    "in pieces": (r"cd two; gcc -c a.c 2>&1 | while IFS= read -r -d '' -n1 c; do printf %s "
                  '"$c"; done', {}),
    "its own colours": ("cd two; gcc -fdiagnostics-color=always -fdiagnostics-urls=always -c a.c", {}),
}


@pytest.mark.parametrize("way", RELATIVE)
def test_a_relative_path_is_told_from_its_namesakes(project, way):
    script, files = RELATIVE[way]
    app = project(files={**NAMESAKES, **files}, build=script)
    said = app.run("-v", status=1)
    assert "\ntwo/a.c: In function" in said and "\ntwo/a.c:2:10: error" in said
    assert "error      build: two/a.c:2:10: error" in said and "\x1b" not in said + app.log


@pytest.mark.parametrize("script, files", [
    ("cd two; gcc -c a.c", {"one/a.c": BAD}),
    ("cd two; gcc -fno-diagnostics-show-caret -c a.c", {}),
    ("cd ~; printf '\\nint x = ;' >only.c; gcc -c only.c", {"one/only.c": GOOD}),
    ("echo 'only.c:2: check failed'; false", {"one/only.c": GOOD}),
], ids=["twins", "no quote", "a file elsewhere", "a library's"])
def test_a_relative_path_in_doubt_stays_as_it_is(project, script, files):
    said = project(files={**NAMESAKES, **files}, build=script).run("-v", status=1)
    assert re.search(r"build: (a|only)\.c:2:", said) and not re.search(r"/(a|only)\.c:", said)


@pytest.mark.parametrize("sections, files, wanted", [
    ({"host": CMAKE, "build": "cmake -S p -B b -G Ninja"},
     {"p/CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(a NONE)\nadd_subdirectory(sub)\nno()\n",
      "p/sub/CMakeLists.txt": "\n\n\nset(A 1)\n"}, "build: CMake Error at p/CMakeLists.txt:4 (no)"),
    ({"host": {"python": "3.12"}, "build": "cd p; python -c 'import m'"}, {"p/m.py": "1 / 0\n"},
     'File "p/m.py", line 1'),
    ({"build": "cd p; gcc m.c"}, {"p/m.c": "void absent();\nint main() { absent(); }", "m.c": GOOD},
     "build: p/m.c:(.text"),
    ({"build": "make -C p"}, {"p/Makefile": "all:\n\tfalse\n", "Makefile": "all:\n\ttrue\n"}, "[p/Makefile:2: all]"),
    ({"build": "cd p; gcc -c m.c"}, {"p/m.c": '#include "h.h"\n', "p/h.h": BAD, "m.c": GOOD},
     "In file included from p/m.c:1:"),
], ids=["cmake", "python", "linker", "make", "include"])
def test_other_tools_name_the_users_files_too(project, sections, files, wanted):
    assert wanted in project(files=files, **sections).run(status=1)


def test_an_absolute_path_is_found_across_colours_and_nowhere_else(project):
    app = project(files={"a b.c": "", "a": "", "print": r"""
        printf '\033[1m/build/\033[31msrc/a b.c\033[0m:1: one\n'
        echo 'cp: /build/src/a b, /build/src/absent.h.'
        echo 'ld: $HOME/out file:///build/src/a /bin/sh --prefix=/usr /build/srcs'
        """}, build=". ./print")
    assert "\na b.c:1: one\ncp: a b, absent.h.\n" \
           "ld: $HOME/out file:///build/src/a /bin/sh --prefix=/usr /build/srcs\n" in app.run("-v")


def test_a_cure_keeps_the_boxs_paths_for_the_recipe(project):
    app = project(files={"a.c": "#include <helper_cuda.h>\n"}, cuda="12.6", build="gcc -c a.c")
    assert "CPATH = /build/cuda-samples/Common" in app.run(status=1)


def test_fix_takes_back_a_cure_whose_error_only_moves_in_the_store(project):
    line = "/usr/include/stdio.h:1:1: fatal error: zlib.h: No such file or directory"
    app = project(build=f"echo '{line}'; false")
    before = app.recipe.read_text()
    assert "taken back" in app.run("--fix", status=1) and app.recipe.read_text() == before


def test_what_a_traced_step_only_names_is_none_of_its_inputs(project):
    app = project(files={"read": "", "sub/named.c": GOOD},
                  build={"prefetch": "cat read; echo 'named.c:1:1: warning: a'; touch /deps/a", "build": "true"})
    app.cudabox("lock", "--isolation", "paths")
    assert '"read"' in app.lock.read_text() and "sub" not in re.findall(r'"(\w+)[/"]', app.lock.read_text())


def test_a_flood_of_warnings_is_rewritten_to_the_last(project):
    app = project(files={"sub/a.c": GOOD},
                  build="yes $'a.c:2:3: warning: in /build/src/sub/a.c:1\\n    2 |   return 0;' | head -n 100000")
    assert app.run("-v").count("\nsub/a.c:2:3: warning: in sub/a.c:1\n    2 | ") == 50000


def coloured(text):
    """Each character but spaces, with whether it is bold and its colour."""
    cells, bold, colour = [], False, None
    for codes, character in re.findall(r"\x1b\[([0-9;]*)m|\x1b\[K|(\S)", text):
        if character:
            cells.append((character, bold, colour))
        for code in map(int, (codes or "0").split(";")) if not character else ():
            bold, colour = code == 1 or (bold and code != 0), None if code == 0 else code if code > 1 else colour
    return cells


def on_terminal(app, *arguments, status=1, **options):
    with Terminal(app, "run", *arguments, **options) as terminal:
        assert terminal.finish() == status
    return terminal.everything


def test_gccs_messages_have_the_colours_that_gcc_gives_them(project):
    app = project(files={"a.c": "int f(void) {\n  int unused;\n  return oops;\n}\n"},
                  build="echo BEGIN; gcc -Wall -c a.c || true; echo END")
    own = app.shell("gcc -fdiagnostics-color=always -Wall -c a.c 2>&1 || true").replace("\x1b[K", "")
    shown = on_terminal(app, "-v", status=0)
    without_status = re.sub(r"  build  [^\n]*\n\x1b\[A\r\x1b\[K", "", shown)
    assert coloured(without_status.split("BEGIN")[1].split("END")[0]) == coloured(own)
    assert "\x1b" not in app.log + (app.dir / "cudabox-out/report.html").read_text()
    assert not re.search(r"\x1b\[[0-9;]*m", on_terminal(app, "-v", "--force", status=0, env={"NO_COLOR": 1}))


def test_a_terminal_changes_nothing_in_the_box(project):
    app = project(files={"a.c": "#warning w\n"}, build="gcc -g -c a.c -o /out/a.o 2>/out/said; env >/out/env")
    app.run()
    manifest = app.manifest
    on_terminal(app, "-v", "--force", status=0)
    assert app.manifest == manifest


def test_of_a_builds_own_escapes_only_colours_get_through(project):
    app = project(build=r"printf '\033[2J\033[8;5;41m\033]0;title\007\022x \033[32mgreen\nplain\n'")
    shown = on_terminal(app, "-v", status=0)
    assert "\\x1b]0;title\\x07\\x12x \x1b[32mgreen\x1b[0m\r\n" in shown and re.search(r"(\n|\[0m)plain\r", shown)
    assert set(re.findall(ESCAPE, shown)) <= {f"\x1b[{code}" for code in "0m 1m 2m 32m A K".split()}


NINJA = "rule r\n  command = $run\nbuild a: r\n  run = echo /build/src/build.ninja:1: made\n" \
        "build b: r a\n  run = sleep 1000\n"


def test_a_terminal_shows_how_far_each_cell_has_come(project):
    app = project(host=CMAKE, matrix={"n": "1, 2, 3"}, files={"build.ninja": NINJA, "a.c": GOOD, "b.c": GOOD},
                  build="ninja", extra="[build *n2]\nbuild = echo '[ 45%] Building'; echo more; sleep 1000\n"
                                       "[build *n3]\nbuild = gcc -c a.c b.c; sleep 1000\n")
    with Terminal(app, "run", "-j3") as terminal:
        terminal.expect(r"-n1 +build +\d\S+ +\[1/2] [^/ ]*build.ninja:1.*\n.*\[ 45%] \S*more.*\n.*2 compiled")
        terminal.type("\x03")
        terminal.finish()


def test_without_a_terminal_a_long_step_says_that_it_goes_on(project):
    app = project(host=CMAKE, files={"build.ninja": NINJA}, build="ninja")
    with app.start("run") as process:
        line = wait_until(lambda: re.match(r"  build .*", process.stderr.readline()), "a line about the build")
        process.terminate()
    assert re.fullmatch(r"  build      still running after \S+: \[1/2]", line[0])


def test_cells_that_run_together_keep_their_carets_in_place(project):
    app = project(matrix={"n": "1, 2"}, build="gcc -c a.c")
    write_files(app.dir, {"a.c": BAD})
    start = "  gcc13-glibc2.28-n2: "
    lines = [line.removeprefix(start) for line in app.run("-v", status=1).splitlines() if line.startswith(start)]
    assert lines[2:4] == ["    2 |   return oops;", "      |          ^~~~"]
