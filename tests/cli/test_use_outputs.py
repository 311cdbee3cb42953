"""What becomes of a `[use]` after the build: in search paths, under `exec`, in a bundle, and in the processor level."""
import os
import pathlib
import shutil
import subprocess
import tempfile

import pytest

from harness.bundles import files_in, run_alone, search_paths, unpack
from harness.libraries import built, program_using, uses, write_library
from harness.processors import V2, V4, pretend_processor
from harness.project import output_of, read_json, write_files
from harness.sites import MAIN, install, link, user_of
from harness.wheels import add_wheel

MODES = ["namespaces", "paths"]


def rpath_of(path):
    return [entry for entries in search_paths(path).values() for entry in entries]


def executed(app, *command, **options):
    """What it printed. cudabox has nothing to say."""
    done = app.cudabox("exec", "--", *command, **options)
    assert done.stderr == ""
    return done.stdout


@pytest.fixture(params=["/tmp", "/var/tmp"])
def scratch(request):
    with tempfile.TemporaryDirectory(dir=request.param) as name:
        yield pathlib.Path(name)


@pytest.mark.parametrize("mode", MODES)
def test_paths_into_a_folder_stay_and_the_outputs_run_as_they_are(project, scratch, mode):
    site = install(scratch / "the site")
    link(site / "lib/libsite.so", 'const char plugin[] = "libplugin.so"; int site(void) { return 1; }')
    link(site / "lib/plugins/libplugin.so", "")
    app = user_of(project, site, test={"run": "/out/main", "clean": "yes"}, build=f"""
        sitecc -o /out/main main.c -Wl,-rpath,/build/src
        printf 'Libs: -L"{site}/lib" -lsite\\n' >/out/a.pc; echo 'set(SITE "{site}/lib")' >/out/aConfig.cmake""")
    said = app.run("--isolation", mode)
    assert "of the box" not in said and "cannot run" not in said and "cudabox exec" not in said
    assert rpath_of(app.out / "main") == [f"{site}/lib"] and run_alone(app.out / "main") == "1"
    assert all(f'"{site}/lib"' in (app.out / name).read_text() for name in ("a.pc", "aConfig.cmake"))


@pytest.mark.parametrize("mode", MODES)
def test_paths_into_a_used_recipe_go_and_its_libraries_are_still_found(project, tmp, mode):
    """Only the RPATH that was removed from libtop leads to libdeep."""
    write_library(tmp / "bottom", link="; install -D libbottom.so /out/lib/deep/libdeep.so")
    deep = "/opt/cudabox/use/bottom/lib/deep"
    write_library(tmp / "top", "bottom() + 10", extra=uses(bottom="../bottom"),
                  link=f"-include bottom.h -L{deep} -ldeep -Wl,-rpath,{deep}")
    arguments = program_using("top") | {"build": f"""
        gcc -o /out/main main.c -ltop -Wl,-rpath,/opt/cudabox/use/top/lib,-rpath-link,{deep}
        echo 'Libs: -L/opt/cudabox/use/top/lib -ltop' >/out/a.pc"""}
    app = project(**arguments, test={"run": "test $(/out/main) = 11", "clean": "yes"})
    said = app.run("--isolation", mode)
    assert "of the box" not in said and "cannot run" not in said
    assert "to run     cudabox exec -- main\n" in said and "lacks libdeep.so, libtop.so" in said
    assert rpath_of(app.out / "main") == [] and (app.out / "a.pc").read_text() == "Libs: -ltop\n"
    assert app.manifest["audit"]["main"]["box_rpath"] == ["/opt/cudabox/use/top/lib"]
    assert {facts["kind"] for facts in app.manifest["loads"].values()} == {"library"}
    assert executed(app, "main") == "11"


def test_a_use_wins_over_the_boxs_library_of_its_name_unless_an_rpath_said_otherwise(project, tmp):
    write_library(tmp / "one", 5, link="-Wl,-soname,liblz4.so.1; install -D libone.so /out/lib/liblz4.so.1")
    app = project(**program_using("one") | {"build": """
        gcc -o /out/plain main.c -lone; gcc -o /out/led main.c -lone -Wl,-rpath,/opt/cudabox/use/one/lib"""},
                  host={"packages": "lz4-c"}, test="test $(/out/plain)$(/out/led) = 55")
    assert "of the box" not in app.run() and rpath_of(app.out / "led") == []
    assert executed(app, "led") == "5"

    site = install(tmp / "site")
    link(site / "lib/liblz4.so.1", "int site(void) { return 6; }")
    packages = "/opt/cudabox/packages/lib"
    for rpath, source in [(f"{site}/lib:{packages}", "int site(); int main() { site(); }"),
                          (packages, "int LZ4_versionNumber(); int main() { LZ4_versionNumber(); }")]:
        first = rpath.split(":")[0]
        app = project(f"led-{len(rpath)}", files={"a.c": source}, host={"packages": "lz4-c"}, test="/out/a",
                      build=f"gcc a.c -o /out/a {first}/liblz4.so.1 -Wl,--enable-new-dtags,-rpath,{rpath}",
                      extra=f"[use site]\npath = {site}\n")
        app.run()
        executed(app, "a")


def test_gc_spares_a_used_build_that_is_held_and_a_run_brings_back_a_lost_one(project, tmp):
    write_library(tmp / "bottom")
    write_library(tmp / "top", 10, needs=["bottom"])
    write_files(tmp / "static", {"recipe.ini": "[host]\ncompiler = gcc 13\n[build]\nbuild = touch /out/static.h\n"})
    arguments = program_using("top")
    app = project(**arguments | {"extra": arguments["extra"] + uses(static="../static")})
    store = app.own_store()
    app.run()
    trees = {name: store / "trees" / use["sha256"] for name, use in app.manifest["uses"].items()}

    def left_by_gc():
        app.cudabox("store", "gc", "--max-size", "0")
        return [name for name, tree in trees.items() if tree.exists()]

    with app.start("exec", "--", "sh", "-c", "echo; read go; main", stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        assert left_by_gc() == ["bottom", "top"]
        assert process.communicate("go\n")[0] == "11"
    shutil.rmtree(store / "runtimes")
    assert executed(app, "main") == "11", "it needs no build that has no library"
    assert left_by_gc() == [] and not os.listdir(store / "runtimes")
    said = app.cudabox("exec", "--", "main", status=3).stderr
    assert "the store lacks the build of [use bottom]; run 'cudabox run'" in said

    assert sorted(built(app.run())) == ["bottom", "static", "top"]
    script = app.cudabox("env").stdout + "main"
    assert left_by_gc() == ["bottom", "top"] and output_of("sh", "-c", script) == "11"
    (tmp / "bottom/bottom.c").write_text("int bottom(void) { return 2; }")
    app.run()
    assert output_of("sh", "-c", script) == "12"


def test_exec_says_that_the_last_run_failed_in_a_used_recipe_until_one_gets_past_it(project, tmp):
    source = write_library(tmp / "one") / "one.c"
    good = source.read_text()
    app = project(**program_using("one"))
    app.run()
    source.write_text("bad")
    app.run(status=1)
    for command in (["exec", "--", "main"], ["exec", app.cell, "--", "main"], ["env"]):
        said = app.cudabox(*command).stderr
        assert "this is an earlier build" in said and "[use one]: ../one/recipe.ini: build:" in said
    assert executed(app, "main", env={"SLURM_PROCID": "1"}) == "1"
    source.write_text(good)
    assert built(app.run()) == [] and executed(app, "main") == "1"


def test_a_used_mpi_brings_its_launcher_and_what_it_passes_on_is_no_change_of_the_recipe(project, tmp):
    write_library(tmp / "mpi", host={"packages": "lz4-c"}, link="""-Wl,-soname,libopen-pal.so.1
        install -D libmpi.so /out/lib/libopen-pal.so.1
        printf '#!/bin/sh\\nls $OPAL_PREFIX/include; exec "$@"\\n' >mpirun; install -D -t /out/bin mpirun""")
    app = project(**program_using("mpi"))
    app.run()
    assert executed(app, "mpirun", "main") == "mpi.h\n1"


def test_a_folder_gives_exec_its_programs_and_libraries_and_is_watched(project, tmp):
    site = install(tmp / "site")
    helper = link(site / "lib/libhelper.so", "int helper(void) { return 0; }")
    output_of("gcc", "-xc", "-", "-xnone", helper, "-o", tmp / "launch", input="""#include <unistd.h>
        int helper(void); int main(int n, char **words) { return helper() + execvp(words[1], words + 1); }""")
    shutil.move(tmp / "launch", site / "bin")
    app = user_of(project, site, build="gcc -o /out/main main.c -lsite")
    app.own_store()
    app.as_ordinary_user()
    said = app.run()
    assert "since this host lacks libsite.so" in said and "cannot run on this host" not in said
    assert executed(app, "launch", "main") == "1"
    assert app.json("env")["prepend"] == {"PATH": [str(app.out), f"{site}/bin"], "LD_LIBRARY_PATH": [f"{site}/lib"]}

    install(site, 2)
    for command in (["exec", "--", "main"], ["env"]):
        assert f"{site}, the folder of [use site], has changed since" in app.cudabox(*command).stderr
    assert executed(app, "main", env={"SLURM_PROCID": "1"}) == "2"
    # The host's programs would load this one too.
    link(site / "lib/libssl.so.3", "")
    app.run()
    [links] = app.json("env")["prepend"]["LD_LIBRARY_PATH"]
    assert os.listdir(links) == ["libsite.so"] and executed(app, "main") == "2"

    site.rename(tmp / "gone")
    said = app.cudabox("exec", "--", "main", status=2).stderr
    assert f"the outputs need libsite.so: [use site]: there is no folder {site} on this machine" in said


def test_outputs_that_load_nothing_of_a_missing_folder_still_start(project, tmp):
    write_files(tmp / "site", {"include/site.h": "#define site() 3\n"})
    app = user_of(project, tmp / "site", build="gcc -o /out/main main.c")
    app.run()
    assert executed(app, "main") == "3"
    shutil.rmtree(tmp / "site")
    done = app.cudabox("exec", "--", "main")
    assert done.stdout == "3" and f"this machine lacks {tmp}/site, the folder of [use site]" in done.stderr


@pytest.mark.parametrize("mode", MODES)
def test_a_bundle_takes_used_libraries_with_their_licences_or_leaves_them(project, tmp, mode):
    site = install(tmp / "site", 100)
    write_files(site, {"share/doc/site/COPYING": "The site's.", "share/doc/site/manual.html": ""})
    write_library(tmp / "bottom")
    write_library(tmp / "top", 10, needs=["bottom"], link="; echo Its own. >/out/LICENSE")
    app = project(files={"main.c": "#include <top.h>\n" + MAIN.replace("site());", "site() + top());")},
                  build="sitecc -o /out/main main.c -ltop", bundle={},
                  extra=uses(top="../top") + f"[use site]\npath = {site}\n",
                  test={"clean": "yes", "run": '''test $(/out/main) = 111; test ! -e /opt/cudabox/use/top
                        test -z "$(command -v sitecc)"'''})
    said = app.run("--isolation", mode)
    assert f"the bundle has libsite.so from {site}, the folder of [use site]" in said
    assert "no licence for [use bottom]" in said and said.count("no licence") == 1
    top = unpack(app, tmp / "whole")
    assert files_in(top / "lib") == ["libbottom.so", "libsite.so", "libtop.so"]
    assert rpath_of(top / "main") == ["$ORIGIN/lib"] and run_alone(top / "main") == "111"
    licences = top / "share/licenses/bundled"
    assert files_in(licences) == ["NOTICE", "use/site/site/COPYING", "use/top/LICENSE"]
    assert "lib/libtop.so is from [use top]; its licence is in use/top/" in (licences / "NOTICE").read_text()
    [sbom] = top.glob("share/sbom/*")
    assert {part["name"] for part in read_json(sbom)["components"]
            if {"name": "cudabox:bundled", "value": "yes"} in part["properties"]} == {"bottom", "site", "top"}
    if mode == "paths":
        return
    assert app.json("verify", app.cell)["verdict"] == "identical"

    app.edit("[bundle]", "[bundle]\nexclude = libsite*")
    app.edit("test -z", "test -n")
    said = app.run()
    assert "given libsite.so;" in said and "the bundle has libsite.so" not in said
    top = unpack(app, tmp / "part")
    assert files_in(top / "lib") == ["libbottom.so", "libtop.so"] and not list(top.rglob("COPYING"))
    assert run_alone(top / "main", LD_LIBRARY_PATH=install(tmp / "target", 200) / "lib") == "211"


def test_a_used_recipes_processor_level_counts_and_exec_says_if_the_host_is_below(project, tmp):
    write_library(tmp / "bottom", link="-mavx2")
    write_library(tmp / "top", needs=["bottom"], link="-msse4.2")
    app = project(**program_using("top") | {"build": "gcc -o /out/main main.c -ltop"})
    said = app.run()
    assert app.manifest["cpu"] == {"level": "x86-64-v3", "file": "bottom.c", "use": "bottom"}
    assert "processors of x86-64-v3 (AVX2), for bottom.c of [use bottom]; others only" in said
    assert "bottom.c of [use bottom] was compiled for that" in said

    pretend_processor(app, V2)
    said = app.cudabox("exec", "--", "true").stderr
    assert "code for x86-64-v3 (AVX2), and this host's processor has only x86-64-v2" in said
    executed(app, "true", env={"PMIX_RANK": "3"})
    pretend_processor(app, V4)
    executed(app, "true")
    app.edit("gcc -o", "gcc -mavx512f -o")
    app.run()
    assert app.manifest["cpu"] == {"level": "x86-64-v4", "file": "main.c"}


@pytest.mark.parametrize("mode", MODES)
def test_a_wheels_library_that_only_a_removed_rpath_led_to_reaches_exec_and_the_bundle(project, tmp, mode):
    """As libtorch is found. Another folder of the wheel has libraries of the same names."""
    files = {}
    for folder, value in (("a", 1), ("torch", 20)):
        inner = link(tmp / folder / "libinner.so", f"int inner(void) {{ return {value}; }}")
        link(tmp / folder / "libouter.so", "int inner(void); int site(void) { return inner(); }", inner,
             "-Wl,-rpath,$ORIGIN")
        link(tmp / folder / "libopened.so", f"int value = {value};")
        files |= {f"{folder}/lib/{path.name}": path.read_bytes() for path in (tmp / folder).iterdir()}
    add_wheel(tmp / "index", "cudabox-test-libs", "1.0", files)
    app = project(host={"pip": "cudabox-test-libs", "pip_index": tmp / "index"}, bundle={}, files={"main.c": """
        #include <dlfcn.h>
        #include <stdio.h>
        int site(void);
        int main(void) { printf("%d", site() + *(int *)dlsym(dlopen("libopened.so", RTLD_NOW), "value")); }"""},
                  build="L=$CUDABOX_WHEELS/torch/lib; gcc main.c -L$L -louter -ldl -Wl,-rpath,$L -o /out/main")
    assert "lacks libinner.so, libopened.so, libouter.so" in app.run("--isolation", mode)
    assert rpath_of(app.out / "main") == []
    assert executed(app, "main") == run_alone(unpack(app, tmp / "there") / "main") == "40"


def test_a_path_of_the_box_in_a_used_library_is_a_note_of_each_cell_that_uses_it(project, tmp):
    write_library(tmp / "bottom", '*(volatile char *)"/out/share/table.txt"')
    write_library(tmp / "top", needs=["bottom"])
    project("first", **program_using("bottom")).run()
    app = project(**program_using("top"), bundle={})
    for said in (app.run(), app.run()):
        assert "bottom" not in built(said) and "these files of [use bottom] name a folder of the box" in said
        assert "lib/libbottom.so: /out/share/table.txt" in said and "built into libbottom.so;" in said
    for report in ("report.md", "report.html", "junit.xml"):
        assert "/out/share/table.txt" in (app.cell.parent / report).read_text()
