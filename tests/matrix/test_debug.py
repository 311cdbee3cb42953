"""`exec --dev` and `env --dev`, and real debuggers on the outputs."""
import os
import re
import shlex
import shutil
import subprocess

import pytest

from harness.project import write_files

pytestmark = pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")

PLAIN = '#include <stdio.h>\nint main() { puts("plain"); }\n'
WITH_ZLIB = '#include <stdio.h>\n#include <zlib.h>\nint main() { puts(zlibVersion()); }\n'
VECTOR = """#include <vector>
#include <zlib.h>
#include "made.h"
int main() {
    std::vector<int> numbers{1, 2, made()};
    z_stream stream{};
    return numbers.at(0) - 1; // the last line
}
"""
BUILD_VECTOR = """
    mkdir -p gen; echo 'inline int made() { return 3; } // generated' >gen/made.h
    g++ -g -Igen src/a.cpp -o /out/a"""
KERNEL = """#include <vector>
__global__ void kernel() {}
int main() {
    std::vector<int> numbers{4, 5};
    return dim3(1).x - 1; // the last line
}
"""
PRINTERS = "python import libstdcxx; print('printers', libstdcxx.__file__)"


def dev(app):
    return app.folder("dev/*glibc*")


def batch(*commands):
    return ["-q", "-batch", *(word for command in commands for word in ("-ex", command))]


def start(app, *command, **options):
    return app.cudabox("exec", "--dev", "--", *command, **options)


def in_shell(app, script):
    return subprocess.run(["sh", "-ec", script], env=app.env, cwd=app.dir, check=True, text=True,
                          stdout=subprocess.PIPE).stdout


def elsewhere(app):
    """gdb also looks in its current folder, which would hide a wrong path."""
    (app.dir / "empty").mkdir(exist_ok=True)
    return app.dir / "empty"


def located(said):
    return [line.removeprefix("Located in ") for line in said.splitlines() if line.startswith("Located in ")]


def test_exec_and_env_follow_the_builds(project):
    app = project(host={"packages": "zlib"}, files={"a.c": PLAIN},
                  build="gcc -o /out/a a.c -Wl,--as-needed -lz")
    assert "'cudabox build' builds them" in start(app, "a", status=2).stderr
    assert "to run" not in app.cudabox("build").stderr
    assert start(app, "a").stdout == "plain\n"
    assert "add --dev" in app.cudabox("exec", "--", "a", status=2).stderr
    printed = app.cudabox("env", "--dev").stdout

    audited = (dev(app) / ".runtime.json").stat().st_mtime_ns
    write_files(app.dir, {"a.c": PLAIN.replace("plain", "edited")})
    app.cudabox("build")
    assert start(app, "a").stdout == "edited\n"
    assert (dev(app) / ".runtime.json").stat().st_mtime_ns == audited

    write_files(app.dir, {"a.c": WITH_ZLIB})
    said = app.cudabox("build").stderr
    assert "to run     cudabox exec --dev -- a\n" in said and "note" not in said
    assert app.json("build")["cells"][0]["exec"]["command"] == "cudabox exec --dev -- a"
    version = app.pins("packages")["libzlib"]["version"] + "\n"
    assert start(app, "a").stdout == in_shell(app, printed + "a") == version

    write_files(app.dir, {"a.c": "wrong"})
    app.cudabox("build", status=1)
    result = start(app, "a")
    assert result.stdout == version and "the last build failed" in result.stderr

    app.own_store()
    app.cudabox("env", "--dev")
    assert [held["folder"] for held in app.json("store", "info")["held"]] == [str(dev(app))]


def test_a_wheel_is_left_to_the_box(project):
    app = project(seed=False, files={"recipe.ini": "[host]\ncompiler = gcc 13\npython = 3.12\n[wheel]\n",
                                     "pyproject.toml": '[project]\nname = "a"\nversion = "1"\n'})
    assert "cudabox build --test" in start(app, "python", status=2).stderr


@pytest.mark.parametrize("isolation", ["namespaces", "paths"])
def test_gdb_finds_sources_headers_and_printers(project, isolation):
    app = project(host={"packages": "zlib"}, files={"src/a.cpp": VECTOR}, build=BUILD_VECTOR + " -static-libstdc++")
    app.cudabox("build", "--isolation", isolation)
    session = batch("break src/a.cpp:6", f"break {app.dir}/src/a.cpp:7", "run", "info source", "print numbers",
                    "continue", "step", "info source", "list made", "info source", "list zlib.h:1,1", "info source",
                    PRINTERS)
    said = start(app, "gdb", *session, "--args", "a", "-x", cwd=elsewhere(app)).stdout
    source, vector, made, zlib = located(said)
    store = app.env["CUDABOX_STORE"]
    assert source == f"{app.dir}/src/a.cpp" and made == f"{dev(app)}/tree/build/src/gen/made.h"
    assert vector.startswith(f"{store}/layers/compiler-") and zlib.startswith(f"{store}/layers/packages-")
    assert "// the last line" in said and "// generated" in said and "= {1, 2, 3}" in said
    assert f"printers {store}/layers/compiler-" in said

    app.run("--isolation", isolation)
    session = batch(f"break {source}:7", "run", "print numbers")
    said = app.cudabox("exec", "--", "gdb", *session, "a", cwd=elsewhere(app)).stdout
    assert "// the last line" in said and "= {1, 2, 3}" in said


def test_every_way_to_gdb_works_for_an_ordinary_user_in_an_odd_folder(project):
    app = project(host={"packages": "zlib"}, files={"src/a.cpp": VECTOR},
                  build="grep -q patched src/a.cpp || sed -i '1i // patched' src/a.cpp" + BUILD_VECTOR)
    app.cudabox("build")
    session = [*batch("break main", "run", "info source", "list 1,1", "list made", "print $mine"), "a"]
    app.own_store()
    home = app.as_ordinary_user()
    (home / ".gdbinit").write_text("set $mine = 42\n")
    app.dir = app.dir.rename(app.dir.with_name("it's a \"$x\" [1]"))
    app.cudabox("build")
    [cudabox] = app.command
    through_env = f'eval "$({cudabox} env --dev)"; gdb {shlex.join(session)}'
    for command in ([cudabox, "exec", "--dev", "--", shutil.which("gdb"), *session], [dev(app) / "gdb", *session],
                    ["sh", "-c", through_env]):
        app.command = command
        said = app.cudabox().stdout
        assert located(said) == [f"{dev(app)}/tree/build/src/src/a.cpp"]
        assert "// patched" in said and "// generated" in said and "= 42" in said


def test_the_toolkits_debugging_tools_work(project):
    app = project(cuda={"version": "12.9", "arch": "90", "libraries": "compute-sanitizer, gdb"},
                  files={"a.cu": KERNEL}, build="nvcc -g -lineinfo a.cu -o /out/a")
    app.cudabox("build")
    programs = app.json("env", "--dev")["prepend"]["PATH"][-1]
    assert set(os.listdir(programs)) == {"compute-sanitizer", "cuda-gdb", "cuda-gdbserver", "cuobjdump", "nvdisasm",
                                         "gdb"}
    # Without a driver, the injected library goes no further than this.
    result = start(app, "env", "LD_DEBUG=libs", "compute-sanitizer", "a", status=None)
    assert re.search(r"calling init: .*/layers/cuda-.*/libsanitizer-collection.so", result.stdout + result.stderr)

    session = batch("break a.cu:5", "run", "print numbers", "step", "info source", "show environment")
    for debugger in ("gdb", "cuda-gdb"):
        said = start(app, debugger, *session, "a", cwd=elsewhere(app)).stdout
        [header] = located(said)
        assert header.startswith(f"{app.env['CUDABOX_STORE']}/layers/cuda-") and header.endswith("vector_types.h")
        assert "// the last line" in said and "= {4, 5}" in said
        assert "PYTHONHOME" not in said and "cuda-gdb/pinned" not in said


def with_library(project, library, compile_as):
    """The app and the library each have a util.c. The library's made.c is generated."""
    used = project("my lib", files={
        "util.c": "int only(), made();\nint used() { return only() + made(); } // library's\n",
        "sub/only.c": "int only() { return 0; } // its alone\n"},
        build=f"mkdir -p b /out/lib; echo 'int made() {{ return 0; }}' >made.c; cd b\n"
              f"    gcc -g -fPIC -c {compile_as}/util.c {compile_as}/sub/only.c {compile_as}/made.c; {library}")
    app = project(files={"util.c": "int used();\nint main() { return used(); } // app's\n", "made.c": "// wrong\n",
                         "b/keep": ""},
                  build=f"mkdir -p b; cd b; gcc -g {compile_as}/util.c -lf -o /out/a",
                  extra="[use f]\nrecipe = ../my lib\n")
    return app, used


@pytest.mark.parametrize("command, isolation, compile_as", [
    ("build", "namespaces", ".."), ("run", "namespaces", "/build/src"), ("build", "paths", "..")])
def test_gdb_tells_a_used_recipes_files_from_their_namesakes(project, command, isolation, compile_as):
    app, used = with_library(project, "gcc -shared *.o -o /out/lib/libf.so", compile_as)
    app.cudabox(command, "--isolation", isolation)
    session = batch("break main", "run", "info source", f"break '{used.dir}/util.c':2", "cd /", "continue",
                    "info source", "step", "info source", "up 2", "info source", "list made",
                    "run", "continue", "info source")
    result = app.cudabox("exec", *["--dev"] * (command == "build"), "--", "gdb", *session, "a")
    ours, theirs = f"{app.dir}/util.c", f"{used.dir}/util.c"
    assert located(result.stdout) == [ours, theirs, f"{used.dir}/sub/only.c", ours, theirs], result.stderr
    shown = re.findall(r"// (.*)", result.stdout)
    assert shown == ["app's", "library's", "its alone", "app's", "app's", "library's"]
    assert "may show" not in result.stderr
    if isolation == "namespaces":
        assert "the made.c of [use f] is not on this host" in result.stderr


def test_gdb_names_the_namesakes_of_a_static_library(project):
    app, used = with_library(project, "ar rc /out/lib/libf.a *.o", "/build/src")
    app.cudabox("build")
    result = start(app, "gdb", *batch("break only", "run"), "a")
    assert "// its alone" in result.stdout
    assert f"[use f], gdb may show another util.c in place of {used.dir}/util.c" in result.stderr
