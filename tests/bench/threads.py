"""One file for several archs, which gets the jobs that would idle."""
import itertools

from harness.project import Project, write_files
from harness.server import Server

from .boxes import micromamba_create, publish, standard
from .measure import command, cudabox, fastest, row

ARCHS = [70, 80, 86, 90]
SOURCE = """#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/sort.h>
float sorted_sum(thrust::device_vector<float> &values) {
    thrust::sort(values.begin(), values.end());
    return thrust::reduce(values.begin(), values.end());
}
"""


def threads(tmp):
    tools = standard(tmp / "tools")
    server = Server(publish(tools, tmp / "served/conda-forge").parent)
    micromamba_create(tools, f"{server}/conda-forge", tmp / "mamba", but=tools.pins("baseline"))()
    app = Project.create(tmp / "app", cuda={"version": "12.6", "arch": ", ".join(map(str, ARCHS))},
                         build="nvcc -O2 -c -o /out/sort.o sort.cu")
    plain = command(["nvcc", "-ccbin", "x86_64-conda-linux-gnu-g++", "-O2", "-c", "sort.cu",
                     *(f"-gencode=arch=compute_{arch},code=sm_{arch}" for arch in ARCHS)],
                    {"PATH": tmp / "mamba/env/bin"}, tmp / "bare")
    edits = itertools.count()

    def edit():
        """So that the compile cache has nothing to serve."""
        files = {"sort.cu": f"{SOURCE}int edit = {next(edits)};\n"}
        write_files(app.dir, files)
        write_files(tmp / "bare", files)
    (tmp / "bare").mkdir()
    ours, theirs = fastest(3, cudabox(app, "run", "-j2"), plain, before=edit)
    yield row("`run -j2`, one Thrust file for 4 archs", ours, "plain nvcc", theirs, 0.7)
