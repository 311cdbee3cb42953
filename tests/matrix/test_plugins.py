"""What is opened at run time, and that no ELF header names, reaches `exec` and the bundle."""
import os

import pytest

from harness.bundles import files_in, run_alone, unpack
from harness.libraries import uses
from harness.project import recipe_text, write_files

MODES = ["namespaces", "paths"]
OPENING = r"""#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static int call(const char *format, const char *part) {
    char name[5000];
    sprintf(name, format, part);
    void *plugin = dlopen(name, RTLD_NOW);
    if (!plugin) { puts(dlerror()); exit(1); }
    return ((int (*)(void))dlsym(plugin, "plug"))();
}
"""
PLUGINS = {"p.c": "int LZ4_versionNumber(void); int plug(void) { return LZ4_versionNumber() ? 7 : 0; }",
           "q.c": "int plug(void) { return 30; }"}


def write_used(folder, build, files=None):
    """Its plug-in p.c needs a package."""
    write_files(folder, {**PLUGINS, **(files or {}), "unique": os.urandom(8).hex(), "recipe.ini": recipe_text({
        "host": {"packages": "lz4-c"},
        "build": {"build": 'so() { mkdir -p $(dirname $1); gcc -shared -fPIC -o "$@"; }\n' + build}})})
    return uses(**{folder.name: f"../{folder.name}"})


@pytest.mark.parametrize("mode", MODES)
def test_a_removed_rpath_to_a_folder_of_plugins_supplies_them_all(project, tmp, mode):
    used = write_used(tmp / "l", """so /out/lib/plugins/libp.so p.c -llz4; so /out/lib/libunused.so q.c
        so libgone.so q.c; so /out/lib/plugins/broken.so q.c -Wl,--no-as-needed -L. -lgone; rm libgone.so""")
    main = 'int main(int n, char **words) { printf("%d", call("lib%s.so", words[1])); }'
    app = project(files={"a.c": OPENING + main},
                  build="L=/opt/cudabox/use/l/lib; gcc a.c -ldl -Wl,-rpath,$L/plugins:$L -o /out/a",
                  extra=used, bundle={})
    said = app.run("--isolation", mode)
    assert "cudabox exec -- a" in said and "the bundle lacks libgone.so;" in said
    assert app.cudabox("exec", "--", "a", "p").stdout == "7"
    top = unpack(app, tmp / "there")
    assert run_alone(top / "a", "p") == "7"
    assert [name for name in files_in(top / "lib") if "lz4" not in name] == ["broken.so", "libp.so"]


def test_a_script_gets_the_libraries_that_its_code_names(project, tmp):
    used = write_used(tmp / "l", "so /out/lib/libp.so p.c -llz4; for n in q no; do so /out/lib/lib$n.so q.c; done")
    app = project(extra=used, bundle={}, build="cp -r tree/* /out; chmod +x /out/bin/*", files={
        "tree/bin/run": """#!/usr/bin/python3
'''Not "libno.so".'''
import ctypes  # Nor "libno.so".
print("#", ctypes.CDLL("libp.so").plug(), "is not libno.so")
""",
        "tree/bin/wrap": """#!/bin/sh
# libno.so
test $# = 0 || echo /lib/libno.so -l:libno.so; LD_PRELOAD=libq.so exec run
""",
        **{f"tree/{name}": '"libno.so"\n' for name in ("share/doc/a/a.py", "README.md", "a.cmake", "a.pc")}})
    said = app.run()
    assert "cudabox exec --" in said and "a script names libp.so, libq.so," in said
    done = app.cudabox("exec", "--", "wrap")
    assert (done.stdout, done.stderr) == ("# 7 is not libno.so\n", "")
    assert set(app.json("env")["libraries"]) == {"libp.so", "libq.so", "liblz4.so.1"}
    top = unpack(app, tmp / "whole")
    assert run_alone(top / "bin/run", LD_LIBRARY_PATH=top / "lib") == done.stdout
    assert "its module leaves that to you, since liblz4" in said

    app.edit("[bundle]", "[bundle]\nexclude = liblz4*")
    assert "its module sets that" in app.run()
    top = unpack(app, tmp / "there")
    assert run_alone("/bin/bash", "-ec", """. /usr/share/lmod/lmod/init/bash; module use "$0/share/modulefiles"
        module load recipe; wrap""", top, PATH="/usr/bin:/bin", HOME=tmp) == done.stdout


FINDING = OPENING + r"""
int l(void) {
    Dl_info self;
    dladdr(l, &self);
    char *dir = strdup(self.dli_fname), path[5000], *volatile name = "p";
    *strrchr(dir, '/') = 0;
    sprintf(path, "%s/../share/l/table.txt", dir);
    int number = 0;
    fscanf(fopen(path, "r"), "%d", &number);
    return call("lib%s.so", name) + call("%s/parts/libq.so", dir) + number;
}
"""
CALLING = {"a.c": '#include <stdio.h>\nint l(void); int main(void) { printf("%d", l()); }'}


@pytest.mark.parametrize("mode", MODES)
def test_a_used_librarys_plugins_and_data_stay_beside_it(project, tmp, mode):
    used = write_used(tmp / "l", """so /out/lib/plugins/libp.so.1 p.c -llz4; so /out/lib/parts/libq.so q.c
        so /out/lib/libl.so l.c -ldl -Wl,--enable-new-dtags,-rpath,'$ORIGIN/plugins'; so /out/lib/unnamed/a.so q.c
        cd /out; mkdir -p share/{l/v1,other}; echo 500 >share/l/v1/table.txt; touch share/other/a lib/parts/ptxas
        ln -s libp.so.1 lib/plugins/libp.so; ln -s v1 share/l/now; ln -s now/table.txt share/l""", {"l.c": FINDING})
    app = project(files=CALLING, build="gcc a.c -ll -o /out/a", extra=used, bundle={},
                  test={"clean": "yes", "run": "test $(/out/a) = 537"})
    said = app.run("--isolation", mode)
    assert "may open lib/parts/ptxas," in said
    assert app.cudabox("exec", "--", "a").stdout == "537"
    top = unpack(app, tmp / "else where")
    assert run_alone(top / "a") == "537" and os.readlink(top / "share/l/now") == "v1"
    assert [name for name in files_in(top / "lib") if not (top / "lib" / name).is_symlink() and "lz4" not in name] == [
        "libl.so", "parts/libq.so", "plugins/libp.so.1"]
    assert list(top.glob("lib/liblz4.so.1")) and not (top / "share/other").exists()
    if mode == "paths":
        return
    assert app.json("verify", app.cell)["verdict"] == "identical"

    app.edit("/out/a\n", "/out/a; install -D a.c /out/lib/parts/libq.so; install -D a.c /out/share/l/v1/table.txt\n")
    app.edit("[bundle]", "[bundle]\nexclude = plugins")
    said = app.run("--no-test")
    assert "may open share/l/v1/table.txt," in said and "fits no library" not in said
    assert files_in(unpack(app, tmp / "clash") / "lib-2") == ["libl.so", "libq.so", "parts/libq.so"]
