"""What the box, the shim and the cache add to a build, or take from it."""
import itertools
import os

from harness.paths import STORE
from harness.project import Project, write_files

from .measure import command, cudabox, medians, row, seconds

FILES = {f"k{n}.cu": f"""#include <vector>
__global__ void kernel{n}(float *p) {{ p[threadIdx.x] = sinf(p[threadIdx.x]) * {n}; }}
float run{n}(float *p) {{ kernel{n}<<<1, 32>>>(p); return std::vector<float>({n + 1}).at(0); }}
""" for n in range(20)}
FILES["Makefile"] = """all: $(patsubst %.cu,%.o,$(wildcard *.cu))
\t$(NVCC) -shared -o $(OUT)/libk.so $^
%.o: %.cu
\t$(NVCC) -O2 -arch=sm_80 -Xcompiler -fPIC -c $<
"""
BUILD = "make -j$JOBS NVCC=nvcc OUT=/out"


def overhead(tmp):
    app = Project.create(tmp / "app", cuda="12.6", files=FILES, build=BUILD)
    app.run()
    layer = {name: STORE / f"layers/{name}-{id}" for name, id in app.manifest["layers"].items()}
    sysroot = layer["base"] / "x86_64-conda-linux-gnu/sysroot"
    nvcc = f"{layer['cuda']}/bin/nvcc.real -Xcompiler --sysroot={sysroot} " \
           f"-ccbin {layer['compiler']}/bin/x86_64-conda-linux-gnu-g++"
    write_files(tmp / "bare", FILES)
    bare = command(["make", "-B", f"-j{app.record['jobs']}", f"NVCC={nvcc}", "OUT=."],
                   {"PATH": os.defpath}, tmp / "bare")
    ours, theirs = medians(3, cudabox(app, "run", "--force"), bare)
    yield row("`run` of a 20-file CUDA build", ours, "the same compilers, no box", theirs, 1.03)


def cache(tmp):
    plain = Project.create(tmp / "plain", cuda="12.6", files=FILES, build=BUILD)
    app = Project.create(tmp / "app", cuda="12.6", files=FILES,
                         build={"build": BUILD, "cache": "yes"})
    edits, rebuild = itertools.count(), cudabox(app, "run")

    def edit_and_rebuild():
        write_files(app.dir, {"k7.cu": FILES["k7.cu"] + f"int edit = {next(edits)};\n"})
        rebuild()
    ours, theirs = medians(2, edit_and_rebuild, cudabox(plain, "run", "--force"))
    yield row("`cache = yes`, one file of 20 changed", ours, "the full build", theirs, 0.25)


def shim(tmp):
    """A dry run takes the whole way through the shim, and little of nvcc's time."""
    app = Project.create(tmp / "app", cuda="12.6", files=FILES)
    times = app.shell("""
        for round in {1..200}; do
            for nvcc in nvcc nvcc.real; do
                start=${EPOCHREALTIME/./}
                $nvcc --dryrun -arch=sm_80 -c k0.cu 2>/dev/null
                echo $((${EPOCHREALTIME/./} - start))
            done
        done""").split()
    ours, theirs = (sorted(map(int, times[start::2]))[100] / 1e6 for start in (0, 1))
    yield ["The nvcc shim, added to each call", seconds(ours - theirs), "", "", "5 ms",
           "yes" if ours - theirs < 0.005 else "no"]
