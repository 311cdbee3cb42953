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
    app = project(files={"a.c": OPENING + 'int main(int n, char **words) { printf("%d", call("lib%s.so", words[1])); }'},
                  build="L=/opt/cudabox/use/l/lib; gcc a.c -ldl -Wl,-rpath,$L/plugins:$L -o /out/a",
                  extra=used, bundle={})
    said = app.run("--isolation", mode)
    assert "cudabox exec -- a" in said and "the bundle lacks libgone.so;" in said
    assert app.cudabox("exec", "--", "a", "p").stdout == "7"
    top = unpack(app, tmp / "there")
    assert run_alone(top / "a", "p") == "7"
    assert [name for name in files_in(top / "lib") if "lz4" not in name] == ["broken.so", "libp.so"]
