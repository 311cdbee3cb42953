"""`cudabox build`: what is done again, and what it leaves."""
import os
import shutil
import signal
import subprocess

import pytest

from harness.archives import tar
from harness.daily import CMAKE, MAIN, MAKEFILE, Build, dev, part, with_cmake, with_make
from harness.libraries import program_using, write_library
from harness.project import commit, git, output_of, read_json, wait_until, write_files

PATCH = "--- a/src/part.c\n+++ b/src/part.c\n@@ -1,2 +1,2 @@\n-#define BASE 0\n+#define BASE 10\n \n"


def based(value):
    return "#define BASE 0\n\n" + part(f"BASE + {value}")


def own_files(app):
    return {path: path.is_file() and path.read_bytes() for path in app.dir.rglob("*")
            if not {"cudabox-out", ".git", "compile_commands.json"} & set(path.parts)}


def test_a_day_with_cmake(project):
    app = project(**with_cmake("build"))
    app.cudabox("lock")
    before = own_files(app)
    first = Build(app)
    assert (first.steps, first.compiled, first.says) == (
        ["configure", "build", "install"], ["main", "part"], "1")
    assert own_files(app) == before and not list(app.dir.rglob("manifest.json"))
    written = (first.out / "bin/app").stat()
    again = Build(app)
    assert (again.steps, again.compiled) == (["build", "install"], [])
    assert "Installing" not in again.log and (again.out / "bin/app").stat().st_ino == written.st_ino

    # These come within a second of each other, which is all that CMake's install tells apart.
    for value in 2, 3, 4:
        write_files(app.dir, {"src/part.c": part(value), "src/.part.c.swp": str(value), "notes": ""})
        edited = Build(app)
        assert (edited.steps, edited.compiled, edited.says) == (["build", "install"], ["part"], str(value))

    (app.dir / "src/part.c").unlink()
    write_files(app.dir, {"src/other.c": part(5)})
    globbed = Build(app)
    assert "configure" in globbed.steps and (globbed.compiled, globbed.says) == (["other"], "5")

    write_files(app.dir, {"CMakeLists.txt": CMAKE + "install(FILES main.c DESTINATION share/a)\n"})
    assert "share/a/main.c" in Build(app).outputs
    write_files(app.dir, {"CMakeLists.txt": CMAKE + "oops(\n"})
    assert "CMake Error" in Build(app, status=1).error
    assert "configure" in Build(app, status=1).steps and "error" in read_json(dev(app) / "dev.json")
    write_files(app.dir, {"CMakeLists.txt": CMAKE})
    last = Build(app)
    assert (last.compiled, last.afresh) == ([], None) and not (last.out / "share").exists()
    assert Build(app, "--clean").compiled == ["main", "other"]


@pytest.mark.parametrize("tree", ["/build/cmake", "build"])
def test_the_tree_is_shared_with_the_shell(project, tree):
    every = "file(GLOB_RECURSE all CONFIGURE_DEPENDS *.c)\n" if tree != "build" else ""
    app = project(**with_cmake(tree, {"CMakeLists.txt": CMAKE + every}))
    Build(app)
    before = own_files(app)
    assert "no work to do" in app.shell(f"ninja -C {tree}") and own_files(app) == before
    assert "part.c.o" in app.shell(f"sed -i s/1/2/ src/part.c; ninja -C {tree}")
    after = Build(app)
    assert (after.steps, after.compiled, after.says) == (["build", "install"], [], "2")

    # The tree's copy never had the text that the shell compiled.
    app.shell(f"cp -p src/part.c /tmp; sed -i s/2/3/ src/part.c; ninja -C {tree}; cp -p /tmp/part.c src")
    assert Build(app).says == "2"
    other = app.cudabox("shell", "--set", "A=1", "--", "test", "!", "-e", tree).stderr
    assert "not in the tree of 'cudabox build': the variable A changed" in other
    app.shell(f"rm -rf {tree} || true")
    assert Build(app).says == "2"


def test_a_shell_covers_a_build_tree_of_the_hosts_and_harms_none(project):
    app = project(**with_make({"CMakeLists.txt": "", "build/CMakeCache.txt": "the host's"},
                              configure="mkdir build results; echo -n ours >build/CMakeCache.txt; touch results/a"))
    Build(app)
    assert app.shell("cat build/CMakeCache.txt; test ! -e results") == "ours"
    assert (app.dir / "build/CMakeCache.txt").read_text() == "the host's"


def test_no_time_of_a_file_hides_its_edit(project):
    app = project(**with_make(build="if [ -e wait ]; then touch /tmp/in; until [ -e /tmp/go ]; do "
                                    "sleep 0.01; done; fi; make"))
    Build(app)
    for value, time in (2, 1), (3, 1), (4, 4000000000):
        write_files(app.dir, {"src/part.c": part(value)})
        os.utime(app.dir / "src/part.c", (time, time))
        assert Build(app).says == str(value)
    assert Build(app).compiled == []

    write_files(app.dir, {"wait": "", "src/part.c": part(5)})
    with app.start("build") as build:
        wait_until((dev(app) / "tree/tmp/in").exists, "the step")
        write_files(app.dir, {"src/part.c": part(6)})
        (dev(app) / "tree/tmp/go").touch()
        build.communicate()
    assert output_of(dev(app) / "out/bin/app") == "5" and Build(app).says == "6"


def test_what_was_built_from_a_removed_file_goes_with_it(project):
    app = project(**with_make({"src/part.c": '#include "a.h"\n' + part("A"), "src/a.h": "#define A 1\n"}))
    Build(app)
    (app.dir / "src/a.h").unlink()
    write_files(app.dir, {"src/part.c": part(2)})
    assert Build(app).says == "2"
    (app.dir / "src/part.c").unlink()
    write_files(app.dir, {"src/z.c": part(3)})
    renamed = Build(app)
    assert (renamed.says, renamed.compiled, renamed.afresh) == ("3", ["z"], None)
    shutil.rmtree(app.dir / "src")
    write_files(app.dir, {"src": "now a file"})
    assert "undefined reference" in Build(app, status=1).log


@pytest.mark.parametrize("is_checkout", [False, True])
def test_a_build_among_the_sources_is_kept_apart_from_the_hosts_and_from_run(project, is_checkout):
    rules = "src/part.o: word.h\nword.h: word\n\techo \"#define WORD $$(cat $<)$$SIZE\" >$@\n"
    app = project(matrix={"size": "1, 2"}, env={"SIZE": "${size}"}, **with_make({
        "Makefile": MAKEFILE + rules, "word": "1", "src/part.c": '#include "../word.h"\n' + part("WORD")}))
    app.cudabox("lock")
    if is_checkout:
        commit(app.dir)
    before = own_files(app)
    assert [Build(app, "--only", f"*size{size}").says for size in (1, 2)] == ["11", "12"]
    assert own_files(app) == before
    assert not is_checkout or git(app.dir, "status", "--porcelain") == ""

    subprocess.run(["make", "-s"], cwd=app.dir, env={**os.environ, "SIZE": "9"}, check=True)
    beside = Build(app, "--only", "*size1")
    assert (beside.says, beside.compiled) == ("11", [])
    assert Build(app, "--only", "*size2", "--clean").says == "12"
    assert "up to date" not in app.run("--only", "*size1")
    write_files(app.dir, {"word": "2"})
    assert Build(app, "--only", "*size1").says == "21"
    assert output_of(app.folder("*size1") / "out/bin/app") == "11"
    assert "up to date" not in app.run("--only", "*size1") and Build(app, "--only", "*size1").compiled == []


def test_a_prebuilt_object_that_changes_is_linked_again(project):
    app = project(**with_make({"Makefile": "app: main.o vendor.o\n\tgcc -o $@ $^\n"}))
    for value in 1, 2:
        subprocess.run(["gcc", "-xc", "-c", "-o", app.dir / "vendor.o", "-"], input=part(value).encode(), check=True)
        build = Build(app)
        assert (build.says, build.afresh) == (str(value), None)


def test_what_times_cannot_show_starts_afresh_and_says_why(project):
    app = project(env={"CFLAGS": "-DV=1"}, **with_make({"src/part.c": part("V")}))
    Build(app)
    for old, new, reason in [("-DV=1", "-DV=2", "the variable CFLAGS changed"),
                             ("build = make", "build = make -k", "'build' in [build] changed"),
                             ("[host]", "[host]\ncpu = x86-64-v2", "'cpu' in [host] changed")]:
        app.edit(old, new)
        build = Build(app)
        assert (build.afresh, build.says) == (reason, "2")
    assert "afresh     the variable CFLAGS" in app.cudabox("build", "--set", "CFLAGS=-DV=3").stderr
    app.edit("cp app /out/bin", "cp app /out/bin/renamed\n[test]\nrun = true")
    renamed = Build(app, "--set", "CFLAGS=-DV=3")
    assert (renamed.afresh, renamed.compiled, renamed.outputs) == (None, [], ["bin/renamed"])
    shutil.copy(app.recipe, app.dir / "other.ini")
    shutil.copy(app.lock, app.dir / "other.lock")
    assert "another recipe" in Build(app, "other.ini").afresh


def test_a_used_recipe_is_built_and_followed(project, tmp):
    one = write_library(tmp / "one")
    app = project(**program_using("one"))
    assert (Build(app).out / "said").read_text() == "1"
    write_files(one, {"one.c": "int one(void) { return 2; }"})
    again = Build(app)
    assert again.afresh == "[use one] changed" and (again.out / "said").read_text() == "2"


def test_configure_follows_what_it_has_read_listed_and_looked_for(project):
    script = "cat value lists/* >/build/seen\n[ ! -e local.mk ] || echo -n L >>/build/seen"
    app = project(**with_make({"conf.sh": script, "value": "v", "lists/a": "a", "unread": ""},
                              configure="sh conf.sh", install="cp /build/seen /out"))
    Build(app)
    for files, seen in [({"unread": "x", "src/part.c": part(2), "docs/new": ""}, None), ({"value": "w"}, "wa"),
                        ({"lists/b": "b"}, "wab"), ({"local.mk": ""}, "wabL")]:
        write_files(app.dir, files)
        build = Build(app)
        assert ("configure" in build.steps) == bool(seen)
        assert (build.out / "seen").read_text() == (seen or "va")


def test_meson_is_set_up_again(project):
    app = project(host={"tools": "meson, ninja"}, **with_make(
        {"meson.build": "project('a', 'c')\nparts = run_command('sh', '-c', 'ls src/*', check: true)\n"
                        "executable('app', 'main.c', parts.stdout().split(), install: true)\n"},
        configure="meson setup build --prefix /out", build="ninja -C build", install="meson install -C build"))
    Build(app)
    write_files(app.dir, {"src/part.c": part("more()").replace("int", "int more(void); int")})
    assert Build(app, status=1).steps == ["build"]
    write_files(app.dir, {"src/more.c": "int more(void) { return 7; }"})
    build = Build(app)
    assert (build.says, build.afresh) == ("7", None)


def test_scripts_for_an_empty_tree_run_again_without_starting_afresh(project):
    app = project(**with_make({"include/a.h": "1"}, build="""
        mkdir b && cd b
        ln -s ../src link
        cp -r ../include /out/include
        make -C ..""", install="mkdir /out/bin; cp app /out/bin; ln -s app /out/bin/b; echo x >>/out/list"))
    first = Build(app)
    write_files(app.dir, {"include/a.h": "2"})
    again = Build(app)
    assert (again.afresh, again.compiled, again.outputs) == (None, [], first.outputs)
    assert [(again.out / name).read_text() for name in ("include/a.h", "list")] == ["2", "x\n"]


@pytest.mark.parametrize("script", ["/bin/mkdir b", "test ! -e mark; touch mark"])
def test_a_script_that_cannot_run_twice_gets_a_new_tree(project, script):
    app = project(**with_make(build=f"{script}\nmake"))
    Build(app)
    assert "what an earlier build left" in Build(app).afresh


def test_a_true_failure_costs_the_tree_at_most_once(project):
    app = project(**with_make(build="make\ntest ! -e broken"))
    Build(app)
    write_files(app.dir, {"src/part.c": "oops"})
    assert [Build(app, status=1).afresh for _ in range(2)] == [None, None]
    write_files(app.dir, {"src/part.c": part(1), "broken": ""})
    assert [bool(Build(app, status=1).afresh) for _ in range(3)] == [True, False, False]


@pytest.mark.parametrize("step", ["configure", "build"])
@pytest.mark.parametrize("command", ["patch -p1 <a.patch", "sed -i 's/BASE +/BASE + 10 +/' src/part.c"])
def test_a_step_changes_a_source_file_once(project, step, command):
    steps = {"configure": "cat version", "build": "make"}
    steps[step] = f"{command}\n{steps[step]}"
    app = project(**with_make({"src/part.c": based(1), "a.patch": PATCH, "version": "1"}, **steps))
    Build(app)
    for files, says in [({}, "11"), ({"version": "2"}, "11"), ({"src/part.c": based(2)}, "12"), ({}, "12")]:
        write_files(app.dir, files)
        build = Build(app)
        assert (build.says, build.afresh) == (says, None) and "main" not in build.compiled
    assert (app.dir / "src/part.c").read_text() == based(2)


def test_a_tracked_file_that_a_rule_makes_anew_is_not_made_each_time(project):
    rule = "src/part.c: value\n\techo \"int part(void) { return $$(cat $<); }\" >$@\n"
    app = project(**with_make({"Makefile": MAKEFILE + rule, "value": "1"}))
    commit(app.dir)
    Build(app)
    for value in "23":
        write_files(app.dir, {"value": value})
        assert Build(app).says == value and Build(app).compiled == []


def test_patches_follow_edits_and_a_shell_does_not_undo_them(project):
    app = project(project={"patches": "a.patch"}, **with_make(
        {"src/part.c": based(1), "a.patch": PATCH, "Makefile": "/build/app: main.c src/part.c\n\tgcc -o $@ $^\n"},
        install="mkdir /out/bin; cp /build/app /out/bin"))
    assert Build(app).says == "11"
    write_files(app.dir, {"src/part.c": based(2)})
    assert Build(app).says == "12"
    assert app.shell("make -sB; /build/app") == "2" and Build(app).says == "12"
    write_files(app.dir, {"src/part.c": part(3)})
    assert "a.patch does not apply" in Build(app, status=1).error
    write_files(app.dir, {"src/part.c": based(4)})
    build = Build(app)
    assert (build.says, build.afresh) == ("14", None)


def test_git_in_the_box_follows_the_checkout(project):
    app = project(project={"git": "yes"}, host={"tools": "git"}, **with_make(
        configure="git rev-parse HEAD >/build/id", install="cp /build/id /out; git diff-index --quiet HEAD"))
    app.cudabox("lock")
    for name in "ab":
        head = commit(app.dir, {name: ""})
        build = Build(app)
        assert ((build.out / "id").read_text().strip(), build.afresh) == (head, None)
    assert build.compiled == []


def test_edits_of_fetched_sources_are_built_and_never_lost(project, tmp):
    write_files(tmp, {"a.tar": tar({"a/value": "1"})})
    app = project(extra="[fetch a]\nsource = ../a.tar\npath = third/a\n",
                  build="touch third/a/made; cp third/a/value /out")
    Build(app)
    Build(app, "--clean")
    assert not list(dev(app).glob("edited-*"))
    app.shell("echo -n 2 >third/a/value")
    assert (Build(app).out / "value").read_text() == "2" and not (app.dir / "third").exists()
    assert "your changes to fetched sources" in app.cudabox("build", "--clean").stderr
    [kept] = dev(app).glob("edited-*/build/src/third/a/value")
    assert (kept.read_text(), (dev(app) / "out/value").read_text()) == ("2", "1")


def test_files_that_the_user_changes_in_the_folder_are_saved(project):
    app = project(**with_make(install="mkdir /out/bin; cp app /out/bin; cp main.c /out/conf"))
    out = Build(app).out
    write_files(dev(app), {"tree/build/src/src/part.c": part(9), "out/conf": "mine", "out/results": "too"})
    assert Build(app).says == "1"
    Build(app, "--clean")
    assert [path.read_text() for path in (dev(app) / "saved/src/part.c", dev(app) / "saved/conf", out / "results")] \
        == [part(9), "mine", "too"]


def test_an_output_that_the_build_step_no_longer_makes_goes(project):
    rules = "all: /out/a /out/b\n/out/%: main.c\n\tcp $< $@\n"
    app = project(**with_make({"Makefile": rules}, install="true"))
    Build(app)
    assert "cp" not in Build(app).log
    write_files(app.dir, {"Makefile": rules.replace(" /out/b", "")})
    assert Build(app).outputs == ["a"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_the_tree_survives_an_interrupt_without_a_half_written_file(project, how):
    rule = "app: | slow\nslow: main.o\n\t{ echo -n half; touch /tmp/in; until [ -e go ]; do sleep 0.01; done; " \
           "echo -n whole; } >$@\n"
    app = project(**with_make({"Makefile": MAKEFILE + rule}, configure="true", install="cp slow /out"))
    with app.start("build") as build:
        wait_until(lambda: list(app.dir.glob("cudabox-out/dev/*/tree/tmp/in")), "the rule")
        build.send_signal(how)
        build.communicate()
    write_files(app.dir, {"go": ""})
    again = Build(app)
    assert ((again.out / "slow").read_text(), again.steps, again.afresh) == ("halfwhole", ["build", "install"], None)
    assert how == signal.SIGKILL or again.compiled == []


def test_builds_take_turns_and_an_open_shell_keeps_its_tree(project):
    app = project(build="mkdir /tmp/busy; touch /tmp/in; until [ -e /tmp/go ]; do sleep 0.01; done; rmdir /tmp/busy")
    with app.start("build") as first:
        wait_until(lambda: list(app.dir.glob("cudabox-out/dev/*/tree/tmp/in")), "the step")
        with app.start("build") as second:
            assert any("waiting for another build" in line for line in second.stderr)
            (dev(app) / "tree/tmp/go").touch()
            assert [build.communicate() and build.returncode for build in (first, second)] == [0, 0]

    with app.start("shell", "--", "sh", "-c", "echo ready; read go; ls /tmp/go recipe.ini",
                   stdin=subprocess.PIPE) as shell:
        assert shell.stdout.readline() == "ready\n"
        assert "a shell is open" in app.cudabox("build").stderr
        app.edit("until [ -e /tmp/go ]", "until true")
        assert "shell stays in the old tree" in app.cudabox("build", "--clean").stderr
        assert shell.communicate("\n")[0] == "/tmp/go\nrecipe.ini\n"
    Build(app)
    assert not list(dev(app).glob(".old-*"))


@pytest.mark.parametrize("clean", ["no", "yes"])
def test_the_test_runs_on_request_and_changes_no_later_build(project, clean):
    app = project(test={"run": "mkdir t; echo oops >>main.c; test $(/out/bin/app) = $(cat wanted)", "clean": clean},
                  **with_make({"wanted": "1"}))
    assert "test" not in Build(app).steps
    assert "passed in" in app.cudabox("build", "--test").stderr
    write_files(app.dir, {"src/part.c": part(2)})
    failed = Build(app, "--test", status=1)
    assert failed.error.startswith("test:") and (failed.says, failed.afresh) == ("2", None)
    write_files(app.dir, {"wanted": "2"})
    assert Build(app, "--test").steps == ["build", "install", "test"]


def test_a_wheel_is_built_and_tested(project):
    setup = "from setuptools import setup\nsetup(name='own', version='1', packages=['own'])\n"
    app = project(build=None, wheel={}, files={"setup.py": setup, "own/__init__.py": "", "own/old.py": ""},
                  test="cd /; python -c 'import own.old'")
    assert Build(app, "--test").steps == ["wheel", "test"]
    (app.dir / "own/old.py").unlink()
    gone = Build(app, "--test", status=1)
    assert "No module named 'own.old'" in gone.error and not gone.afresh


def test_a_failure_has_the_cure_of_run(project):
    app = project(**with_make({"src/part.c": "#include <zlib.h>\n"}))
    said = app.cudabox("build", status=1).stderr
    assert "packages = zlib" in said and "'cudabox run --fix' can apply the cure" in said


def test_paths_mode(project, tmp):
    app = project(**with_make(install="mkdir /out/bin; gcc -shared -o /out/libp.so src/part.c\n"
                                      "gcc -o /out/bin/app main.c -L/out -lp -Wl,-rpath,/out"))
    Build(app)
    for afresh in "--isolation changed", None:
        build = Build(app, "--isolation", "paths")
        assert (build.says, build.afresh) == ("1", afresh)
    assert build.compiled == [] and str(tmp) not in output_of("readelf", "-d", build.out / "bin/app")
    assert "free of spaces" in app.cudabox("build", "-o", tmp / "a b", "--isolation", "paths", status=2).stderr


def test_an_ordinary_user_builds_a_read_only_source_with_odd_names(project, tmp):
    odd = "a b'$[\n\udcff"
    app = project(**with_make({odd: "1"}, configure="mkdir locked; touch locked/a; chmod 0 locked",
                              install="mkdir /out/bin; cp app /out/bin; cp -r src a\\ * /out; chmod -R a-w /out/src"))
    app.own_store()
    app.as_ordinary_user()
    app.dir.chmod(0o555)
    out = ["-o", tmp / "out put"]
    Build(app, *out)
    write_files(app.dir, {odd: "2", "src/part.c": part(2)})
    (app.dir / "src/part.c").rename(app.dir / "src/other.c")
    build = Build(app, *out)
    assert (build.says, (build.out / odd).read_text(), build.afresh) == ("2", "2", None)
    assert not (build.out / "src/part.c").exists()
    assert app.shell("ls /build/.cudabox", *out) and Build(app, *out, "--clean").says == "2"


def test_a_dev_folder_of_the_users_is_left_alone(project):
    app = project(files={"dev/notes": "mine"})
    assert "dev is not cudabox's" in app.cudabox("build", "-o", ".", status=2).stderr
    assert os.listdir(app.dir / "dev") == ["notes"]


def test_autotools_configure_once_and_again_when_they_must(project):
    ac = "AC_INIT([a], [%s])\nAM_INIT_AUTOMAKE([foreign subdir-objects])\n" \
         "AC_PROG_CC\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n"
    app = project(host={"tools": "autoconf, automake, libtool"}, files={
        "configure.ac": ac % 1, "Makefile.am": "bin_PROGRAMS = app\napp_SOURCES = main.c src/part.c\n",
        "main.c": MAIN, "src/part.c": part(1)}, build={
        "configure": "autoreconf -i\nmkdir b && cd b\n../configure --prefix=/out", "build": "make -C b",
        "install": "make -C b install"})
    Build(app)
    write_files(app.dir, {"src/part.c": part(2)})
    edited = Build(app)
    assert (edited.steps, edited.says) == (["build", "install"], "2")
    write_files(app.dir, {"configure.ac": ac % 2})
    again = Build(app)
    assert ("configure" in again.steps, again.afresh) == (True, None)


def test_a_fetched_project_is_edited_in_its_tree(project, tmp):
    write_files(tmp, {"a.tar": tar({f"a/{name}": text for name, text in with_make()["files"].items()})})
    app = project(project={"source": "../a.tar"}, build={**with_make()["build"], "cache": "yes"})
    Build(app)
    assert "up to date" in app.shell("make; sed -i s/1/2/ src/part.c")
    edited = Build(app)
    assert (edited.says, edited.compiled) == ("2", ["part"])
    assert Build(app, "--set", "A=1").says == "1" and list(dev(app).glob("edited-*"))


def test_an_interrupted_configure_runs_again(project):
    app = project(build={"configure": "touch /tmp/in; until [ -e /tmp/go ]; do sleep 0.01; done", "build": "true"})
    with app.start("build") as build:
        wait_until(lambda: list(app.dir.glob("cudabox-out/dev/*/tree/tmp/in")), "the step")
        build.send_signal(signal.SIGINT)
        build.communicate()
    (dev(app) / "tree/tmp/go").touch()
    assert [Build(app).steps for _ in range(2)] == [["configure", "build"], ["build"]]
