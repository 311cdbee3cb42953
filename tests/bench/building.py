"""What the box, the shim and the cache add to a first build."""
import os

from harness.project import Project, write_files
from harness.server import Server

from .boxes import forget_compiles, micromamba_create, publish, standard
from .measure import command, cudabox, fastest, row, seconds

KERNELS = {
    "one-line kernels": """
        __global__ void NAME(float *p) { p[threadIdx.x] = sinf(p[threadIdx.x]); }
        void run_NAME(float *p) { NAME<<<1, 32>>>(p); }""",
    "matrix products": """
        template <typename T, int TILE> __global__ void NAME(const T *a, const T *b, T *c, int n) {
            __shared__ T left[TILE][TILE], right[TILE][TILE];
            int x = threadIdx.x, y = threadIdx.y;
            int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
            T sum = 0;
            for (int start = 0; start < n; start += TILE) {
                left[y][x] = a[row * n + start + x], right[y][x] = b[(start + y) * n + column];
                __syncthreads();
                for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
                __syncthreads();
            }
            c[row * n + column] = sum;
        }
        template <typename T> void tiles(T *p, int n) {
            NAME<T, 8><<<n, n>>>(p, p, p, n); NAME<T, 16><<<n, n>>>(p, p, p, n);
            NAME<T, 32><<<n, n>>>(p, p, p, n);
        }
        void run_NAME(void *p) { tiles((float *)p, 1); tiles((double *)p, 1); tiles((int *)p, 1); }""",
}
MAKEFILE = """all: $(patsubst %.cu,%.o,$(wildcard *.cu))
\t$(NVCC) -shared -o $(OUT)/libk.so $^
%.o: %.cu
\t$(NVCC) -O2 -arch=sm_80 -Xcompiler -fPIC -c $<
"""
BUILD = "make -j$JOBS NVCC=nvcc OUT=/out"


def sources(kernel):
    return {"Makefile": MAKEFILE, **{f"k{n}.cu": kernel.replace("NAME", f"k{n}").replace("tiles", f"tiles{n}")
                                     for n in range(20)}}


def compare_builds(tmp, kind, programs):
    files = sources(KERNELS[kind])
    app = standard(tmp / "app", files=files, build=BUILD)
    write_files(tmp / "bare", files)
    bare = command(["make", "-B", f"-j{len(os.sched_getaffinity(0))}", "OUT=.",
                    "NVCC=nvcc -ccbin x86_64-conda-linux-gnu-g++"], {"PATH": programs}, tmp / "bare")
    ours, theirs = fastest(3, cudabox(app, "run", "--force"), bare, before=lambda: forget_compiles(app))
    yield row(f"A first `run`, 20 files of {kind}", ours, "the same compilers, no box", theirs, 1.05)


def builds(tmp):
    app = standard(tmp / "app")
    server = Server(publish(app, tmp / "served/conda-forge").parent)
    micromamba_create(app, f"{server}/conda-forge", tmp / "mamba", but=app.pins("baseline"))()
    for index, kind in enumerate(KERNELS):
        yield from compare_builds(tmp / str(index), kind, tmp / "mamba/env/bin")


def shim(tmp):
    """A dry run takes the whole way through the shim, and little of nvcc's time."""
    app = Project.create(tmp / "app", cuda="12.6", files=sources(KERNELS["one-line kernels"]))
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
