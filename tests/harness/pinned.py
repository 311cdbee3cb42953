"""A program that needs a library of a mock toolkit, built by an ordinary user with a store of their own."""
import json
import subprocess

from .paths import STORE
from .project import Project, output_of, read_json

LMOD = "/usr/share/lmod/lmod/libexec/lmod"
# It finds one plug-in by its RPATH, and one in a folder beside the path that it was loaded by.
LIBRARY = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
const char *deep(void);
void report(void) {
    Dl_info self;
    char path[5000];
    dladdr(report, &self);
    sprintf(path, "%.*s/parts/b.so", (int)(strrchr(self.dli_fname, '/') - self.dli_fname), self.dli_fname);
    printf("%s %s %d %d", VERSION, deep(), !!dlopen("a.so", RTLD_NOW), !!dlopen(path, RTLD_NOW));
}
"""
PROGRAM = r"""
#include <dlfcn.h>
#include <stdio.h>
void report(void);
int main() { report(); printf(" %d\n", !!dlopen("libopened.so.1", RTLD_NOW)); dlopen("libcuda.so", RTLD_NOW); }
"""
BUILD = """
    mkdir /out/bin
    gcc -o /out/bin/app app.c $CUDA_HOME/lib64/libtop.so.1 -ldl -Wl,--allow-shlib-undefined"""
PINNED = {"libtop.so.1", "libdeep.so.1", "libopened.so.1"}


def report(version):
    """What the program prints when it has all of that version."""
    return f"{version} {version} 1 1 1\n"


def make_libraries(folder, version):
    """Returns them as a component's files. They need no version of glibc."""
    def link(path, source, *flags):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["gcc", "-shared", "-fPIC", "-nostdlib", f'-DVERSION="{version}"', "-o", path, "-xc", "-",
                        "-xnone", f"-Wl,-soname,{path.split('/')[-1]}", *flags],
                       input=source, text=True, cwd=folder, check=True)
    link("lib/libdeep.so.1", "const char *deep(void) { return VERSION; }")
    link("lib/libtop.so.1", LIBRARY, "lib/libdeep.so.1", "-Wl,-rpath,$ORIGIN/plugins")
    for path in ("libopened.so.1", "libunused.so.1", "plugins/a.so", "parts/b.so", "stubs/libcuda.so"):
        link(f"lib/{path}", "int unused;")
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.so*")}


class Pinned(Project):
    """The base and the compiler come from the tests' store, so its own gc cannot touch those."""

    def __init__(self, tmp, site, server, name="app"):
        self.tmp, self.site, self.server = tmp, site.add_mock_toolkit(), server
        self.publish("1")
        made = Project.create(tmp / name, cuda={"version": "12.6", "arch": "none", "libraries": "curand"},
                              nvidia=server, build=BUILD, files={"app.c": PROGRAM})
        Project.create(tmp / "plain").shell("true")
        super().__init__(made.dir)
        self.env = {**made.env, "LD_LIBRARY_PATH": None, "XDG_CACHE_HOME": None, "CUDABOX_STORE": tmp / "shared"}
        self.store = self.as_ordinary_user().rename(tmp / "home") / ".cache/cudabox"
        self.command, self.env["HOME"] = [tmp / "home/cudabox"], tmp / "home"
        (tmp / "shared").mkdir()
        (tmp / "shared/layers").symlink_to(STORE / "layers")
        (tmp / "shared").chmod(0o555)
        self.said = self.run()

    def publish(self, version):
        self.site.add_component("12.6.3", "libcurand", f"10.3.7.{version}",
                                make_libraries(self.tmp / f"made-{version}", version))

    def move_pin(self, version):
        """The next build gets that version."""
        self.publish(version)
        lock = read_json(self.lock)
        lock["pins"] = {key: pins for key, pins in lock["pins"].items() if not key.startswith("cuda ")}
        self.lock.write_text(json.dumps(lock))

    def exec(self, *command, **options):
        return self.cudabox("exec", "--", *command, **options).stdout

    def collect(self):
        """All that gc may."""
        return self.json("store", "gc", "--max-size", "0")

    def has_toolkit(self):
        return any(self.store.glob("layers/cuda-*"))

    def script(self, text, shell="sh", **env):
        """What it prints, with cudabox as $0."""
        env = {name: str(value) for name, value in {**self.env, **env}.items() if value is not None}
        user = {"user": self.user, "group": self.user, "extra_groups": []} if self.user else {}
        return output_of(shell, "-euc", text, self.command[0], env=env, cwd=self.dir, **user)
