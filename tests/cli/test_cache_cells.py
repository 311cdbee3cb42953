"""The compile cache across a project's cells, and for CMake's probes."""
import collections

from harness.edits import LOGGED, logged
from harness.project import KERNEL, read_json

PYTHONS = {"python": "3.11, 3.12"}
# As setuptools and scikit-build-core do, it names the Python in the paths of every command.
FOR_PYTHON = """
    tag=$(python -c 'import sys; print(sys.implementation.cache_tag)')
    headers=$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')
    mkdir -p build/$tag; cd build/$tag
    compile() { "$@" -I$headers -MD -c -o $PWD/$(basename ${@: -1}).o; }
    %s
    cp * /out"""


def assert_cells_verify(app):
    cells = sorted(path.parent for path in app.dir.glob("cudabox-out/*/manifest.json"))
    assert len(cells) == 2
    for cell in cells:
        assert app.json("verify", cell)["verdict"] == "identical"
    return [read_json(cell / "manifest.json")["outputs"] for cell in cells]


def counted(app):
    return {source: dict(collections.Counter(outcomes)) for source, outcomes in logged(app).items()}


def test_pythons_that_run_side_by_side_compile_their_kernels_once(project):
    app = project(cuda={"version": "12.6", "arch": "80"}, host=PYTHONS, env=LOGGED,
                  build=FOR_PYTHON % "compile nvcc /build/src/k.cu; compile gcc /build/src/module.c",
                  files={"k.cu": KERNEL, "module.c": "#include <Python.h>\nint minor = PY_MINOR_VERSION;\n"})
    app.run("-j2")
    assert counted(app) == {"k.cu": {"miss": 1, "hit": 1}, "module.c": {"miss": 2}}
    first, second = assert_cells_verify(app)
    assert first["k.cu.o"] == second["k.cu.o"] and first["k.cu.d"] != second["k.cu.d"]


def test_an_object_that_holds_a_name_of_its_python_is_not_shared(project):
    commands = """compile gcc -g /build/src/debug.c
        compile nvcc -lineinfo /build/src/lines.cu
        (cd /build/src; gcc -g -gsplit-dwarf -c split.c -o build/$tag/split.o)
        compile gcc -DTAG=\\"$tag\\" /build/src/defined.c
        compile gcc -flto /build/src/seeded.c"""
    app = project(cuda={"version": "12.6", "arch": "80"}, host=PYTHONS, env=LOGGED,
                  build=FOR_PYTHON % commands, files={
        "debug.c": "int a;", "lines.cu": KERNEL, "split.c": "int a;", "defined.c": "int n = sizeof(TAG) + TAG[10];",
        "seeded.c": "int a;"})
    app.run("-j1")
    assert len(logged(app)) == 5
    assert [source for source, outcomes in logged(app).items() if "hit" in outcomes] == []
    assert_cells_verify(app)


def test_toolkits_share_the_host_code_that_reads_nothing_of_theirs(project):
    app = project(cuda={"version": "12.0, 12.6", "arch": "none"}, host={"compiler": "gcc 12"}, env=LOGGED,
                  build="cd /out; gcc -I$CUDA_HOME/include -c /build/src/plain.c; "
                        "gcc -I$CUDA_HOME/include -c /build/src/cuda.c",
                  files={"plain.c": "#include <stdio.h>\nint n = BUFSIZ;\n",
                         "cuda.c": "#include <cuda.h>\nint n = CUDA_VERSION;\n"})
    app.run("-j1")
    assert counted(app) == {"plain.c": {"miss": 1, "hit": 1}, "cuda.c": {"miss": 2}}
    first, second = assert_cells_verify(app)
    assert first["cuda.o"] != second["cuda.o"]


def test_a_header_that_a_package_adds_to_usr_include_is_seen(project):
    app = project(host={"packages": "zlib"}, env=LOGGED,
                  files={"a.c": '#if __has_include(<lz4.h>)\nint with;\n#else\nint without;\n#endif'})
    defined = "env -u C_INCLUDE_PATH gcc -c a.c; nm -j a.o"
    assert app.shell(f"{defined}; {defined}").split() == ["without", "without"]
    app.edit("zlib", "lz4-c")
    app.cudabox("lock")
    assert app.shell(defined).split() == ["with"]
    assert logged(app)["a.c"] == ["miss", "hit", "miss"]


def test_cells_do_not_wait_for_a_compile_that_reads_another_header(project):
    """The first cell's assembler goes on only once the second cell has its object."""
    build = """echo "int v$N;" >config.h; mkdir bin; both=/run/cudabox-run
        printf '#!/bin/sh\\n/bin/grep -q v1 config.h && { : >%s/begun; read n <%s/go; }\\nexec as "$@"\\n' \\
            $both $both >bin/as; chmod +x bin/as
        [ $N = 2 ] || mkfifo $both/go
        [ $N = 1 ] || until [ -e $both/begun ]; do sleep 0.01; done
        N= gcc -Bbin -c a.c; [ $N = 1 ] || echo >$both/go
        nm -j a.o >/out/name"""
    app = project(matrix={"n": "1, 2"}, env={"N": "${n}"}, build=build, files={"a.c": '#include "config.h"'})
    app.run("-j2")
    assert sorted(path.read_text() for path in app.dir.glob("cudabox-out/*/out/name")) == ["v1\n", "v2\n"]


CMAKE = """cmake_minimum_required(VERSION 3.20)
project(probes C CUDA)
include(CheckIncludeFile)
include(CheckCSourceRuns)
set(CMAKE_REQUIRED_INCLUDES ${CMAKE_SOURCE_DIR})
check_include_file(optional.h HAS_OPTIONAL)
check_c_source_runs("#include <status.h>\nint main(void) { return STATUS; }" RUNS)
file(WRITE /out/found "[${HAS_OPTIONAL}] [${RUNS}] ${CMAKE_CUDA_COMPILER_VERSION} "
     "${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES} ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES}")
"""


def test_cmakes_probes_are_hits_until_their_answers_change(project):
    app = project(cuda={"version": "12.6", "arch": "80"}, host={"tools": "cmake"}, env=LOGGED,
                  build="cmake -B build", files={"CMakeLists.txt": CMAKE, "optional.h": "",
                                                 "status.h": "#define STATUS 0\n"})
    app.run()
    found = (app.out / "found").read_text()
    assert found.startswith("[1] [1] 12.6") and "/usr/local/cuda/" in found
    app.shell("rm /var/cache/cudabox/log")
    app.run("--force")
    assert (app.out / "found").read_text() == found
    outcomes = logged(app)
    assert outcomes["CMakeCUDACompilerId.cu"] == outcomes["CMakeCUDACompilerABI.cu"] == ["hit"]
    assert all("miss" not in each for each in outcomes.values())

    (app.dir / "optional.h").unlink()
    (app.dir / "status.h").write_text("#define STATUS 1\n")
    app.run()
    assert (app.out / "found").read_text() == found.replace("[1] [1]", "[] []")


def test_a_probe_that_holds_its_own_path_still_finds_it(project):
    check = "#include <stdio.h>\\nint main(void) { char path[] = __FILE__; return !fopen(path, \\\"r\\\"); }"
    app = project(host={"tools": "cmake"}, env=LOGGED, build="cmake -B bld -DCMAKE_C_FLAGS=-O2", files={
        "CMakeLists.txt": f"""cmake_minimum_required(VERSION 3.20)
            project(probes C)
            include(CheckCSourceRuns)
            check_c_source_runs("{check}" OPENS)
            file(WRITE /out/found "${{OPENS}}")"""})
    for _ in range(2):
        app.run("--force")
        assert (app.out / "found").read_text() == "1"
    assert logged(app)["src.c"] == ["miss", "hit"]


def test_a_python_name_among_the_options_of_a_variable_counts(project):
    app = project(cuda={"version": "12.6", "arch": "80"}, host=PYTHONS, build="nvcc -c -o /out/k.o k.cu",
                  env={"NVCC_APPEND_FLAGS": "-DTAG=python${python}"},
                  files={"k.cu": "#define S(x) #x\n#define T(x) S(x)\n__global__ void k(char *p) { *p = T(TAG)[9]; }"})
    app.run("-j1")
    first, second = app.dir.glob("cudabox-out/cuda*/out/k.o")
    assert first.read_bytes() != second.read_bytes()
