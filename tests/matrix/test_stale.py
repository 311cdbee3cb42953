"""`cudabox build` loses no edit, and gives what `run` gives where a build tool would not."""
import pytest

from harness.daily import CMAKE, MAKEFILE, Build, dev, part, with_cmake, with_make
from harness.project import wait_until, write_files


def test_an_edit_of_the_copy_is_saved_however_the_tree_ends(project):
    app = project(**with_make(configure="sed -i s/%d/%i/ main.c"))
    Build(app)
    for value, arguments in (2, ["--clean"]), (3, ["--set", "A=1"]), (4, ["--set", "A=1"]):
        write_files(dev(app), {"tree/build/src/src/part.c": part(value)})
        if value == 4:
            (dev(app) / "tree/index").write_text("of another release")
        assert "kept       src/part.c" in app.cudabox("build", *arguments).stderr
    assert Build(app, "--clean").says == "1"
    assert sorted(path.read_text() for path in dev(app).glob("saved*/**/*.c")) == [part(2), part(3), part(4)]


def test_an_edit_of_the_copy_after_a_kill_is_saved(project):
    app = project(**with_make(build="touch /tmp/in; until [ -e go ]; do sleep 0.01; done; make"))
    with app.start("build") as build:
        wait_until(lambda: list(app.dir.glob("cudabox-out/dev/*/tree/tmp/in")), "the step")
        build.kill()
        build.communicate()
    write_files(dev(app), {"tree/build/src/src/part.c": part(2)})
    write_files(app.dir, {"go": ""})
    assert Build(app).says == "1" and (dev(app) / "saved/src/part.c").read_text() == part(2)


def test_a_configure_in_a_shell_is_done_again_and_a_compile_is_not(project):
    reads = "file(STRINGS v.txt V)\ninclude(local.cmake OPTIONAL)\ntarget_compile_definitions(parts PRIVATE V=${V})\n"
    app = project(**with_cmake("build", {"CMakeLists.txt": CMAKE + reads, "v.txt": "1", "src/part.c": part("V")}))
    Build(app)
    for script in ("echo 9 >v.txt; cmake -B build; printf 1 >v.txt",
                   "echo 'set(V 8)' >local.cmake; cmake -B build; ninja -C build; rm local.cmake"):
        app.shell(script)
        build = Build(app)
        assert (build.says, build.afresh) == ("1", None) and "configure" in build.steps
    app.shell("sed -i s/V/2/ src/part.c; ninja -C build")
    build = Build(app)
    assert (build.says, build.steps, build.compiled) == ("2", ["build", "install"], [])


def test_what_a_shell_made_from_unpatched_or_passing_files_is_made_again(project):
    app = project(project={"patches": "a.patch"}, **with_make({
        "a.patch": "--- a/v\n+++ b/v\n@@ -1 +1 @@\n-1\n+2\n", "v": "1\n",
        "Makefile": "all: /build/app /build/made\n/build/app: main.c $(wildcard src/*.c)\n\tgcc -o $@ $^\n"
                    "/build/made: v\n\tcp v $@\n"},
        configure="cp v /build/seen", install="mkdir /out/bin; cp /build/app /out/bin; cat /build/{seen,made} >/out/v"))
    Build(app)
    app.shell("cp v /build/seen; make -B /build/made")
    assert (Build(app).out / "v").read_text() == "2\n2\n"
    write_files(app.dir, {"src/more.c": "int putchar(int); __attribute__((constructor)) void f(void) { putchar(55); }"})
    assert app.shell("make -s; rm src/more.c; /build/app") == "71"
    assert Build(app).says == "1"


def test_flags_that_make_does_not_follow_are_followed(project):
    rules = "include flags /build/set.mk\nCFLAGS = -DA=1 -DB=$(B) -DC=$(C) -DD=$(D)\n" + MAKEFILE
    app = project(**with_make({"Makefile": rules, "flags": "B = 1", "c": "1", "go.sh": "make D=1",
                               "src/part.c": part("A * 1000 + B * 100 + C * 10 + D")},
                              configure="echo C = $(cat c) >/build/set.mk", build="sh go.sh"))
    Build(app)
    for name, text, named, says in [("Makefile", rules.replace("A=1", "A=2"), "Makefile", "2111"),
                                    ("flags", "B = 2", "flags", "2211"), ("c", "2", "/build/set.mk", "2221"),
                                    ("go.sh", "make D=2", "go.sh", "2222")]:
        write_files(app.dir, {name: text})
        assert f"all that make has built, since {named} changed" in app.cudabox("build").stderr
        build = Build(app)
        assert (build.says, build.compiled) == (says, [])


def test_listing_a_new_file_is_one_compile_and_a_shells_flags_do_not_last(project):
    rules = "app: o/main.o o/part.o\n\tgcc -o $@ $^\no/%.o: %.c\n\tmkdir -p o; gcc -DV=1 -c $< -o $@\n"
    app = project(**with_make({"Makefile": rules, "part.c": part("V")}))
    Build(app)
    write_files(app.dir, {"more.c": "int more;", "Makefile": "# Ours\n" + rules.replace("\n", " \\\n  o/more.o\n", 1)})
    assert Build(app).compiled == ["more"]
    app.shell("sed -i s/V=1/V=2/ Makefile; make -B o/part.o; sed -i s/V=2/V=1/ Makefile")
    assert Build(app).says == "1"


@pytest.mark.parametrize("tool", ["make", "paths", "ninja"])
def test_a_new_header_that_hides_another_is_compiled_in(project, tool):
    files = {"src/part.c": '#include "a.h"\n#include <sub/b.h>\n' + part("A + B"),
             "late/a.h": "#define A 1\n", "late/sub/b.h": "#define B 10\n",
             "Makefile": "CFLAGS = -I early -Ilate\n" + MAKEFILE,
             "CMakeLists.txt": CMAKE + "include_directories(early late)\n"}
    app = project(**(with_cmake(files=files) if tool == "ninja" else with_make(files)))
    mode = ["--isolation", "paths"] if tool == "paths" else []
    Build(app, *mode)
    write_files(app.dir, {"elsewhere/a.h": "", "src/unused.h": ""})
    assert Build(app, *mode).compiled == []
    write_files(app.dir, {"src/a.h": "#define A 2\n"})
    build = Build(app, *mode)
    assert (build.says, build.compiled) == ("12", ["part"])
    write_files(app.dir, {"early/sub/b.h": "#define B 20\n"})
    assert "what includes b.h, since early/sub/b.h is new" in app.cudabox("build", *mode).stderr
    assert Build(app, *mode).says == "22"
    if tool == "ninja":
        app.shell("""sed -i '1i #include "c.h"' src/part.c; sleep 0.02; touch src/c.h; ninja -C /build/cmake""")
        assert Build(app).compiled == []


def test_setuptools_compiles_a_header_that_hides_another(project):
    setup = "from setuptools import Extension, setup\n" \
            "setup(name='own', version='1', ext_modules=[Extension('own', ['a.c'], include_dirs=['late'])])\n"
    app = project(build=None, wheel={}, files={"setup.py": setup, "a.c": '#include "a.h"\n', "late/a.h": "int a;\n"})
    Build(app)
    write_files(app.dir, {"a.h": "#error the new one\n"})
    assert "#error the new one" in Build(app, status=1).log
