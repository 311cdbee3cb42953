"""What `cudabox build` adds to the build tool's own time."""
import itertools
import os

from harness.project import Project, write_files
from harness.server import Server

from .boxes import micromamba_create, publish
from .building import KERNELS, sources
from .measure import command, cudabox, fastest, row, seconds
from .scaling import checkout

CMAKE = """cmake_minimum_required(VERSION 3.24)
project(kernels CXX CUDA)
file(GLOB kernels *.cu)
add_library(k SHARED ${kernels})
install(TARGETS k)
"""
OPTIONS = ["-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_CUDA_ARCHITECTURES=80-real"]


def beside_ninja(work, ours, theirs, aim, most):
    return [*row(work, ours, "`ninja`, no box", theirs)[:4], aim, "yes" if ours <= most else "no"]


def build(tmp):
    files = {**sources(KERNELS["one-line kernels"]), "CMakeLists.txt": CMAKE}
    app = Project.create(
        tmp / "app", files=files, cuda="12.6", host={"compiler": "gcc 13", "tools": "cmake, ninja"},
        build={"configure": f"cmake -B /build/cmake {' '.join(OPTIONS)} -DCMAKE_INSTALL_PREFIX=/out",
               "build": "cmake --build /build/cmake", "install": "cmake --install /build/cmake"})
    app.cudabox("build")
    server = Server(publish(app, tmp / "served/conda-forge").parent)
    micromamba_create(app, f"{server}/conda-forge", tmp / "mamba", but=app.pins("baseline"))()
    compiler = "x86_64-conda-linux-gnu-g++"
    env = {"PATH": tmp / "mamba/env/bin", "CXX": compiler, "CUDAHOSTCXX": compiler}
    write_files(tmp / "bare", files)
    command(["cmake", "-B", "build", *OPTIONS], env, tmp / "bare")()
    ninja = command(["ninja", "-C", "build", f"-j{len(os.sched_getaffinity(0))}"], env, tmp / "bare")
    edits = itertools.count()

    def after_edit(folder, run):
        def edit_and_run():
            write_files(folder, {"k7.cu": files["k7.cu"] + f"int edit = {next(edits)};\n"})
            run()
        return edit_and_run
    ours, theirs = fastest(10, after_edit(app.dir, cudabox(app, "build")), after_edit(tmp / "bare", ninja))
    yield beside_ninja("`build`, 20 files, one edited", ours, theirs, "1.1, plus 100 ms", 1.1 * theirs + 0.1)
    ours, theirs = fastest(20, cudabox(app, "build"), ninja)
    yield beside_ninja("`build` with nothing changed", ours, theirs, "150 ms more", theirs + 0.15)


def large_build(tmp):
    app = checkout(tmp / "app", 20000)
    [ours] = fastest(10, cudabox(app, "build"))
    yield ["`build` with nothing changed, 20,000 files, no build tool", seconds(ours), "", "", "", ""]
