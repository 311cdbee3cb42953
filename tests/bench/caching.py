"""What the compile cache saves, and that it is faithful."""
import itertools
import os

from harness.edits import assert_cache_is_faithful
from harness.extensions import MODULE
from harness.project import Project, write_files
from harness.server import Server

from .boxes import forget_compiles, micromamba_create, publish
from .building import KERNELS, sources
from .daily import CMAKE, OPTIONS
from .measure import command, cudabox, fastest, row
from .threads import ARCHS, SOURCE

STEPS = {"configure": f"cmake -B /build/cmake {' '.join(OPTIONS)} -DCMAKE_INSTALL_PREFIX=/out",
         "build": "cmake --build /build/cmake", "install": "cmake --install /build/cmake"}


def rebuild(tmp):
    files = {**sources(KERNELS["one-line kernels"]), "CMakeLists.txt": CMAKE}
    host = {"compiler": "gcc 13", "tools": "cmake, ninja"}
    app, first = (Project.create(tmp / name, files=files, cuda="12.6", host=host, build=STEPS)
                  for name in ("app", "first"))
    peers = Project.create(tmp / "peers", cuda="12.6", host={**host, "tools": "cmake, ninja, ccache, sccache"})
    peers.shell("true")
    server = Server(publish(peers, tmp / "served/conda-forge").parent)
    micromamba_create(peers, f"{server}/conda-forge", tmp / "mamba", but=peers.pins("baseline"))()
    compiler = "x86_64-conda-linux-gnu-g++"
    env = {"PATH": tmp / "mamba/env/bin", "CXX": compiler, "CUDAHOSTCXX": compiler, "HOME": tmp,
           "SCCACHE_SERVER_UDS": tmp / "sccache.socket", "SCCACHE_IDLE_TIMEOUT": 60}
    edits = itertools.count()

    def edit(folder):
        write_files(folder, {"k7.cu": files["k7.cu"] + f"int edit = {next(edits)};\n"})

    def ours():
        edit(app.dir)
        cudabox(app, "run")()

    def full():
        forget_compiles(first)
        cudabox(first, "run", "--force")()

    def through(launcher):
        """In a new build folder, as `run` has."""
        write_files(tmp / launcher, files)
        script = f"""rm -rf build; cmake -B build {' '.join(OPTIONS)} -DCMAKE_CUDA_COMPILER_LAUNCHER={launcher}
            ninja -C build -j{len(os.sched_getaffinity(0))}"""

        def run():
            edit(tmp / launcher)
            command(["/bin/sh", "-ec", script], {**env, "PATH": f"{env['PATH']}:/usr/bin:/bin"}, tmp / launcher)()
        return run
    again, whole, ccache, sccache = fastest(3, ours, full, through("ccache"), through("sccache"))
    command(["sccache", "--stop-server"], env)()
    yield row("`run` after one edit in a 20-file CMake project", again, "the full build", whole, 0.2)
    yield row("The same", again, "CMake with ccache, no box", ccache)
    yield row("The same", again, "CMake with sccache, no box", sccache)


WHEEL = {
    "pyproject.toml": """[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"
[project]
name = "own"
version = "1.0"
""",
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.24)
project(own C CXX CUDA)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
python_add_library(native MODULE native.c sort.cu WITH_SOABI)
install(TARGETS native DESTINATION .)
""",
    "native.c": MODULE % ("", "Py_RETURN_NONE;"), "sort.cu": SOURCE,
}


def pythons(tmp):
    def building(name, versions):
        app = Project.create(tmp / name, files=WHEEL, cuda={"version": "12.6", "arch": ", ".join(map(str, ARCHS))},
                             host={"python": versions, "tools": "cmake, ninja"}, build=None, wheel={})
        app.cudabox("lock")

        def run():
            forget_compiles(app)
            cudabox(app, "run", "--force")()
        return run
    three, one = fastest(2, building("three", "3.11, 3.12, 3.13"), building("one", "3.12"))
    yield row("Wheels for 3 Pythons that share that file", three, "for one", one, 1.25)


def edits(tmp):
    def project(name, **arguments):
        return Project.create(tmp / name, **arguments)
    # It fails at the first compile whose outputs or messages differ from those without the cache.
    count, hits = assert_cache_is_faithful(project, "gcc", seed=1000, rounds=48)
    yield [f"Wrong hits in {count:,} seeded edits, with {hits} hits", "0", "", "", "0", "yes"]
