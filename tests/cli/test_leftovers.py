"""What an earlier build left in the source does not stand in for today's source."""
import os
import shutil

import pytest

from harness.archives import tar_of
from harness.project import commit, git, output_of, write_files

MAIN = '#include <stdio.h>\n#include "word.h"\nconst char *part(void);\n' \
       'int main(void) { printf("%s %s", WORD, part()); }\n'
PART = 'const char *part(void) { return "old"; }\n'
MAKEFILE = """LIBRARY = libpart.a
GENERATED := word.h
app: main.o $(LIBRARY)
\tgcc -o $@ $^
main.o: $(GENERATED)
$(LIBRARY): part.o
\tar rcs $@ $^
%.h: %.txt
\techo "#define WORD \\"$$(cat $<)\\"" >$@
"""
CMAKE = """cmake_minimum_required(VERSION 3.18)
project(app C)
add_custom_command(OUTPUT word.h DEPENDS word.txt VERBATIM
    COMMAND sed "s/.*/#define WORD \\"&\\"/" ${CMAKE_SOURCE_DIR}/word.txt > word.h)
add_executable(app main.c part.c word.h)
target_include_directories(app PRIVATE ${CMAKE_BINARY_DIR})
"""
MESON = """project('app', 'c')
word = custom_target('word', input: 'word.txt', output: 'word.h', capture: true,
                     command: ['sed', 's/.*/#define WORD "&"/', '@INPUT@'])
executable('app', 'main.c', 'part.c', word)
"""
FILES = {"main.c": MAIN, "part.c": PART, "word.txt": "old\n"}
SYSTEMS = {
    "make": ({"Makefile": MAKEFILE}, "make", "app"),
    "cmake": ({"CMakeLists.txt": CMAKE}, "cmake -B build && cmake --build build", "build/app"),
    "ninja": ({"CMakeLists.txt": CMAKE}, "cmake -B a/b -G Ninja && ninja -C a/b", "a/b/app"),
    "meson": ({"meson.build": MESON}, "meson setup b && ninja -C b", "b/app"),
    "cmake in the source": ({"CMakeLists.txt": CMAKE, "Makefile": ""}, "cmake . && make", "app"),
}


def edit(app):
    write_files(app.dir, {"part.c": PART.replace("old", "new"), "word.txt": "new\n"})


@pytest.mark.parametrize("system", SYSTEMS)
def test_todays_source_is_built_whatever_a_shell_left(project, system):
    files, script, product = SYSTEMS[system]
    tools = "meson, ninja" if system == "meson" else "cmake, ninja"
    app = project(files={**FILES, **files}, host={"tools": tools}, build=f"{script}; cp {product} /out")
    app.shell(script)
    edit(app)
    app.run()
    assert output_of(app.out / "app") == "new new"


@pytest.mark.parametrize("kind", ["untracked", "committed", "archive"])
def test_objects_are_rebuilt_however_they_came(project, tmp, kind):
    app = project(files={**FILES, "Makefile": MAKEFILE}, build="make; cp app /out")
    commit(app.dir)
    app.shell("make")
    write_files(app.dir, {"part.c": PART.replace("old", "new")})
    if kind == "committed":
        commit(app.dir)
    if kind == "archive":
        write_files(tmp, {"app.tar": tar_of(tmp, "app")})
        app = project("other", project={"source": tmp / "app.tar"}, build="make; cp app /out")
    app.run()
    assert output_of(app.out / "app") == "old new"


def test_a_leftover_archive_does_not_keep_the_object_of_a_removed_file(project):
    app = project(files={**FILES, "Makefile": MAKEFILE}, build="make; cp app /out")
    app.shell("make")
    (app.dir / "part.c").unlink()
    write_files(app.dir, {"renamed.c": PART.replace("old", "new"),
                          "Makefile": MAKEFILE.replace("part.o", "renamed.o")})
    app.run()
    assert output_of(app.out / "app") == "old new"


def test_a_header_is_made_anew_from_a_file_that_looks_built_and_is_not(project):
    app = project(files={"Makefile": "code.h: code.ptx\n\tcp $< $@\n", "code.ptx": "new",
                         "code.h": "old"}, build="make; cp code.h /out")
    app.run()
    assert (app.out / "code.h").read_text() == "new"


def test_setuptools_builds_todays_modules(project):
    setup = "import setuptools as s\n" \
            "s.setup(name='p', packages=['p'], ext_modules=[s.Extension('p.c', ['part.c'])])\n"
    app = project(files={"setup.py": setup, "part.c": PART, "p/__init__.py": "old", "p/gone.py": ""},
                  host={"pip": "setuptools"},
                  build="python setup.py build; cp -r build/lib.*/p /out")
    app.shell("python setup.py build; python setup.py build_ext --inplace")
    edit(app)
    write_files(app.dir, {"p/__init__.py": "new"})
    (app.dir / "p/gone.py").unlink()
    assert "left out of the source" in app.run()
    [module] = app.out.glob("p/c.*.so")
    assert b"new\0" in module.read_bytes() and b"\0old\0" not in module.read_bytes()
    assert (app.out / "p/__init__.py").read_text() == "new" and not (app.out / "p/gone.py").exists()


def test_what_was_built_ahead_for_the_project_still_works(project):
    app = project(files={"vendor/part.c": PART, "main.c": MAIN, "word.h": '#define WORD "own"',
                         "vendor/CMakeLists.txt": "project(p C)\nadd_library(part part.c)",
                         "CMakeLists.txt": "", "Makefile": "a b: main.o\n"
                         "\tgcc -o a main.o blob.o; gcc -o b main.o vendor/build/libpart.a\n"
                         "word.h: main.c\n\tabsent-generator\n"},
                  host={"tools": "cmake, ninja"}, build="make a word.h; cp a b /out")
    commit(app.dir)
    app.shell("gcc -c -o blob.o vendor/part.c; cd vendor; cmake -B build; cmake --build build")
    app.run()
    assert output_of(app.out / "a") == output_of(app.out / "b") == "own old"


def test_the_files_times_on_the_host_make_no_difference(project, tmp):
    app = project(files={**FILES, "Makefile": MAKEFILE}, build="stat -c '%n %Y' * >/out/times")
    app.shell("make")
    app.run()
    shutil.copytree(app.dir, tmp / "copy")
    for number, path in enumerate(sorted((tmp / "copy").iterdir())):
        os.utime(path, (number, number))
    assert app.json("verify", app.cell, "--source", tmp / "copy")["verdict"] == "identical"


RULE = ": word.txt\n\tcp $< $@\n"
RULES = {
    "included": {"Makefile": "include Make.rules\n", "Make.rules": "word.h" + RULE},
    "variable": {"Makefile": "include z.mk\n$(NAME)" + RULE, "z.mk": "NAME = word.h\n"},
    "function": {"Makefile": "$(addsuffix .h,word)" + RULE},
    "suffix": {"Makefile": ".SUFFIXES: .txt .h\n.txt.h:\n\tcp $< $@\n"},
}


@pytest.mark.parametrize("rule", RULES)
def test_a_generated_file_is_made_anew_however_its_rule_is_written(project, rule):
    app = project(files={**RULES[rule], "word.txt": "new", "word.h": "old"},
                  build="make word.h; cp word.h /out")
    app.run()
    assert (app.out / "word.h").read_text() == "new"


def test_a_source_that_looks_generated_is_still_newer_than_its_object(project):
    app = project(files={"part.c": PART, "word.h": "", "Makefile": "part.c: word.h\n"},
                  build="make part.o; cp part.o /out")
    app.shell("make part.o")
    edit(app)
    app.run()
    assert b"new\0" in (app.out / "part.o").read_bytes()


def test_a_library_of_a_subfolder_and_its_links_are_made_anew(project):
    app = project(build="make; cp app /out", files={
        "main.c": MAIN, "word.h": '#define WORD "own"', "lib/part.c": PART,
        "Makefile": "app: main.o lib/libpart.a\n\tgcc -o $@ $^\nlib/libpart.a:\n\t$(MAKE) -C lib\n",
        "lib/Makefile": "libpart.a: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(AR) rcs $@ $^\n"
                        "\tgcc -shared -o libpart.so.1 $^; ln -s libpart.so.1 libpart.so\n"})
    app.shell("make")
    (app.dir / "lib/part.c").unlink()
    write_files(app.dir, {"lib/renamed.c": PART.replace("old", "new")})
    app.run()
    assert output_of(app.out / "app") == "own new"


def test_what_cmake_wrote_among_the_sources_does_not_hide_what_it_writes_now(project):
    app = project(host={"tools": "cmake, ninja"}, build="cmake -B b; make -C b; cp b/app /out", files={
        "main.c": MAIN, "part.c": PART, "word.in": '#define WORD "old"', "CMakeLists.txt":
        "cmake_minimum_required(VERSION 3.18)\nproject(app C)\n"
        "configure_file(word.in ${CMAKE_CURRENT_BINARY_DIR}/word.h)\n"
        "include_directories(${CMAKE_BINARY_DIR})\nadd_executable(app main.c part.c)\n"})
    app.shell("cmake .")
    write_files(app.dir, {"word.in": '#define WORD "new"'})
    app.run()
    assert output_of(app.out / "app") == "new old"


COPY_RULE = ": word.txt\n\tmkdir -p $(@D); cp $< $@\n"
CMAKE_START = "cmake_minimum_required(VERSION 3.18)\nproject(app NONE)\n"
# The files beside word.txt, and a script that ends by printing what has been made of it.
RECOGNISED = {
    "a folder from the command line": (
        {"Makefile": "O ?= build\n$(O)/word.h" + COPY_RULE}, "make -s O=obj; cat obj/word.h"),
    "a folder from a function": (
        {"Makefile": "O = $(abspath build)\n$(O)/word.h" + COPY_RULE}, "make -s; cat build/word.h"),
    "a pattern for such a folder": (
        {"Makefile": "O = b/$(shell uname)\nall: $(O)/word.h\n$(O)/%.h"
         + COPY_RULE.replace("word", "%")}, "make -s; cat b/Linux/word.h"),
    "a copy in such a folder": (
        {"Makefile": "$(O)/word.txt" + COPY_RULE}, "make -s O=obj; cat obj/word.txt"),
    "a folder as the target": (
        {"Makefile": "gen: word.txt\n\trm -rf gen; mkdir gen; cp $< gen/word.h\n"},
        "make -s; cat gen/word.h"),
    "CMake's command for the source folder": (
        {"CMakeLists.txt": CMAKE_START + "add_custom_target(word ALL DEPENDS word.h)\n"
         "add_custom_command(OUTPUT ${CMAKE_SOURCE_DIR}/word.h COMMAND cp word.txt word.h\n"
         "    DEPENDS word.txt WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})\n"},
        "cmake -B /tmp/b; make -C /tmp/b; cat word.h"),
    "a library that another build system makes": (
        {"Makefile": "sub/libw.a:\n\tcmake -E copy word.txt $@\n", "sub/keep": ""},
        "make -s; cat sub/libw.a"),
}
UNRECOGNISED = {
    "installed by CMake": (
        {"CMakeLists.txt": CMAKE_START + "install(FILES word.txt DESTINATION share)\n"},
        "cmake -B /tmp/b; cmake --install /tmp/b --prefix stage; cat stage/share/word.txt"),
    "a script": ({}, "cp -u word.txt other; cat other"),
    "a script's folder": ({}, "[ ! word.txt -nt gen ] ||\n"
                              "{ rm -rf gen; mkdir gen; cp word.txt gen; }; cat gen/word.txt"),
}


def assert_made_anew(project, files, script, in_git):
    app = project(files={**files, "word.txt": "old"}, host={"tools": "cmake, ninja"},
                  build=f"{script} >/out/word")
    if in_git:
        commit(app.dir)
    assert app.shell(script).endswith("old")
    write_files(app.dir, {"word.txt": "new"})
    app.run()
    assert (app.out / "word").read_text() == "new"


@pytest.mark.parametrize("case", RECOGNISED)
def test_what_a_rule_makes_is_made_anew_wherever_it_lies(project, case):
    assert_made_anew(project, *RECOGNISED[case], in_git=False)


@pytest.mark.parametrize("case", UNRECOGNISED)
def test_in_a_checkout_whatever_goes_by_times_works_from_the_tracked_files(project, case):
    assert_made_anew(project, *UNRECOGNISED[case], in_git=True)


def test_an_untracked_source_is_newer_than_what_was_made_of_it(project):
    app = project(files={"Makefile": MAKEFILE}, build="make; cp app /out")
    commit(app.dir)
    write_files(app.dir, FILES)
    app.shell("make")
    edit(app)
    app.run()
    assert output_of(app.out / "app") == "new new"


def test_cython_makes_its_c_anew_wherever_that_lies(project):
    script = "python -c 'from Cython.Build import cythonize as c; c(\"a.py\"); " \
             "c(\"b.pyx\", build_dir=\"c\")'"
    app = project(files={"a.py": "x = 'stale'", "b.pyx": "x = 'stale'"}, host={"pip": "cython"},
                  build=f"{script}; cp a.c c/b.c /out")
    app.shell(script)
    write_files(app.dir, {"a.py": "x = 'today'", "b.pyx": "x = 'today'"})
    app.run()
    assert ["'today'" in (app.out / name).read_text() for name in ("a.c", "b.c")] == [True, True]


@pytest.mark.parametrize("file, setting", [
    ("setup.cfg", "[build]\nbuild_base = ./_made/\n"),
    ("pyproject.toml", '[tool.distutils.build]\nbuild-base = "_made"\n'),
    ("setup.py", "setup(options={'build': {'build_base': '_made'}})\n")])
def test_what_setuptools_gathered_is_left_out_wherever_it_was_told_to(project, file, setting):
    app = project(build="find . -name '*.py' -path '*/p/*' >/out/list", files={
        file: setting, "p/a.py": "", "_made/lib/p/gone.py": ""})
    app.run()
    assert (app.out / "list").read_text() == "./p/a.py\n"


def test_the_projects_own_scripts_in_a_folder_called_build_stay(project):
    app = project(build="cp build/lib/helper.py build/scripts-ci/check /out", files={
        "setup.py": "", "build/lib/helper.py": "own", "build/scripts-ci/check": "own"})
    commit(app.dir)
    app.run()
    assert (app.out / "helper.py").read_text() == (app.out / "check").read_text() == "own"


def test_what_git_tracks_is_an_input_and_verify_follows_the_record(project, tmp):
    app = project(files={"Makefile": "word.h: word.txt\n\tcp $< $@\n", "word.txt": "made"},
                  build="make; cp word.h /out; stat -c '%n %Y' *.ini *.txt new new/* >/out/times")
    commit(app.dir)
    write_files(app.dir, {"word.h": "edited", "new/file": ""})
    app.run()
    assert (app.out / "word.h").read_text() == "made"
    assert app.manifest["untracked"] == ["new/file", "word.h"]

    commit(app.dir)
    shutil.copytree(app.dir, tmp / "plain", ignore=shutil.ignore_patterns(".git", "cudabox-out"))
    for source in (app.dir, tmp / "plain"):
        assert app.json("verify", app.cell, "--source", source)["verdict"] == "identical"
    first = shutil.copytree(app.cell, tmp / "first")
    assert "up to date" not in app.run()
    assert (app.out / "word.h").read_text() == "edited"
    differences = app.json("diff", first, app.cell, status=1)
    assert [each["name"] for each in differences if each["section"] == "untracked"] == ["new/file", "word.h"]


def test_adding_the_recipe_and_its_lock_builds_nothing(project):
    app = project(files={"a": ""})
    commit(app.dir)
    git(app.dir, "rm", "-q", "--cached", "recipe.ini", "recipe.lock")
    app.run()
    git(app.dir, "add", "recipe.ini", "recipe.lock")
    assert "up to date" in app.run()
