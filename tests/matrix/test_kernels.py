"""The report's figures for kernels agree with cuobjdump's and ptxas's, and changes are pointed out."""
import re

import pytest

from harness.report import Report, read_tsv
from harness.toolkits import source_of

SOURCE = r"""
#define EACH _Pragma("unroll") for (int i = 0; i < 40; i++)
#define HUNGRY float v[40]; EACH v[i] = p[i * n + threadIdx.x]; \
    _Pragma("unroll 1") for (int r = 0; r < n; r++) { EACH v[i] = v[i] * v[(i + 7) % 40] + r; } \
    EACH p[i * n + threadIdx.x] = v[i];
__global__ void __launch_bounds__(THREADS, BLOCKS) bounded(float *p, int n) { HUNGRY }
extern "C" __global__ void array(int *p, int n)
{ int a[64]; for (int i = 0; i < n; i++) a[p[i] & 63] = i; *p = a[n & 63]; }
namespace { template <int N> __global__ void tile(int *p)
{ __shared__ int s[N * BLOCKS]; s[threadIdx.x] = *p; __syncthreads(); *p = s[p[1]]; } }
static __global__ void dynamic(int *p)
{ extern __shared__ int d[]; d[threadIdx.x] = 1; __syncthreads(); *p = d[p[1]]; }
void launch()
{ bounded<<<1, 1>>>(0, 0); array<<<1, 1>>>(0, 0); tile<256><<<1, 1>>>(0); dynamic<<<1, 1>>>(0); }
"""
VERSIONED = """
#include <cub/util_namespace.cuh>
#include <thrust/detail/config.h>
THRUST_NAMESPACE_BEGIN struct item { int n; }; THRUST_NAMESPACE_END
CUB_NAMESPACE_BEGIN __global__ void copy(thrust::item *a, thrust::item *b) { *a = *b; }
CUB_NAMESPACE_END
"""


def kernels(app, version):
    return read_tsv(app.folder(f"cuda{version}*") / "kernels.tsv")


@pytest.mark.parametrize("versions", [("11.2", "11.8"), ("12.6", "12.9", "13.2")], ids="-".join)
def test_figures_agree_with_cuobjdump_and_ptxas(project, versions):
    arch = "sm_80" if "11.2" in versions else "sm_90"
    app = project(cuda={"version": ", ".join(versions), "libraries": "cuobjdump", "arch": "none"},
                  nvidia=source_of(versions[0]), files={"k.cu": SOURCE}, build=f"""
        nvcc() {{ command nvcc -arch={arch} -DTHREADS=1024 -DBLOCKS=2 -Xcompiler -fPIC "$@"; }}
        nvcc -Xptxas -v -Xfatbin -compress-all -c k.cu
        nvcc -shared -o /out/packed.so k.o
        ar rc /out/k.a k.o
        nvcc -rdc=true -shared -o /out/linked.so k.cu
        (cd /out; cuobjdump -xelf all k.a; mv *.cubin k.cubin; zip -q k.zip packed.so)""", test="""
        cd /out; for file in packed.so k.a linked.so k.cubin; do
            echo "@$file"; cuobjdump --dump-resource-usage $file
            cuobjdump -elf $file | grep -c SpillRefill || true
        done""")
    app.run()
    for version in versions:
        log = (app.folder(f"cuda{version}*") / "build.log").read_text()
        rows = kernels(app, version)
        dumps = dict(re.findall(r"^@(\S+)\n([^@]*)", log, re.M))
        dumps["k.zip/packed.so"] = dumps["packed.so"]
        assert {row["output"] for row in rows} == set(dumps) and len(rows) == 4 * 5
        for output, dump in dumps.items():
            ours = [row for row in rows if row["output"] == output]
            assert sorted((row["symbol"], row["registers"], row["stack"],
                           str(int(row["shared"]) + int(row["reserved"])), "0") for row in ours) \
                == sorted(re.findall(
                    r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+) LOCAL:(\d+)", dump))
            marks = int(re.search(r"^\d+$", dump, re.M)[0])
            assert sum(int(row["spills"] or 0) for row in ours) == marks
            assert bool(marks) != version.startswith("11.")
            assert {(row["name"], row["shared"], row["threads"], row["arch"]) for row in ours} == {
                ("bounded(float*, int)", "0", "1024", arch), ("array", "0", "0", arch),
                ("(anonymous namespace)::tile<256>(int*)", "2048", "0", arch),
                ("dynamic(int*)", "0", "0", arch)}

        # Both have a stack, and only the marks tell a spill from an array.
        said = {name: (stack, int(stores) > 0) for name, stack, stores in re.findall(
            r"properties for (\S+)\n.*?(\d+) bytes stack frame, (\d+) bytes spill stores", log)}
        assert said["array"] == ("256", False) and said["_Z7boundedPfi"][1]
        for row in (row for row in rows if row["output"] == "k.a"):
            stack, spills = said[row["symbol"]]
            assert row["stack"] == stack
            if version.startswith("11."):
                assert row["spills"] == ""
            else:
                assert (int(row["spills"]) > 0) == spills
    assert "Not compared" not in Report(app).text("Kernels")


def test_the_report_points_out_what_a_newer_toolkit_made_worse(project):
    bounds = "#define BLOCKS (__CUDACC_VER_MAJOR__ - 11)\n#define THREADS (256 * BLOCKS * BLOCKS)"
    app = project(cuda={"version": "12.6, 13.2", "arch": "80"},
                  files={"k.cu": bounds + SOURCE + VERSIONED},
                  build="nvcc -c -o /out/k-cu${cuda_nodot}.o k.cu")
    app.run()
    text = Report(app).text("Kernels")
    assert "2 of 5 kernels got worse with a newer CUDA: 2 with 13.2" in text
    assert "bounded(float*, int) sm_80 in k-cu*.o With 13.2 it starts to spill" in text
    assert "tile<256>(int*) sm_80 in k-cu*.o With 13.2 it takes 2048 bytes of shared" in text
    assert "cub::copy(item*, item*)" in text and "Not compared" not in text

    # A run that is up to date reads no output again, unless a list has gone.
    listed = app.folder("cuda12.6*") / "kernels.tsv"
    before = listed.stat().st_ctime_ns
    assert "2 up to date" in app.run()
    assert Report(app).text("Kernels") == text and listed.stat().st_ctime_ns == before
    listed.unlink()
    app.run()
    assert Report(app).text("Kernels") == text and listed.exists()
