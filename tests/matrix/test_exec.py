"""`exec` with real libraries, and under real launchers."""
import os

import pytest

from harness.slurm import Cluster

CUDA = r"""
#include <cublas_v2.h>
#include <dlfcn.h>
#include <nvrtc.h>
#include <spdlog/spdlog.h>
#include <zlib.h>
#define CALL(name, ...) ((decltype(&name))dlsym(nvrtc, #name))(__VA_ARGS__)
int main() {
    int major = 0;
    cublasGetProperty(MAJOR_VERSION, &major);
    void *nvrtc = dlopen("libnvrtc.so.12", RTLD_NOW);
    nvrtcProgram program;
    CALL(nvrtcCreateProgram, &program, "__global__ void k() {}", "k.cu", 0, nullptr, nullptr);
    spdlog::set_pattern("%v");
    spdlog::info("{} {} {}", major, (int)CALL(nvrtcCompileProgram, program, 0, nullptr), zlibVersion());
}
"""
RANKS = r"""
#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) {
    int one = 1, sum, rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (!rank) printf("%d ranks\n", sum);
    return MPI_Finalize();
}
"""
EMBEDDING = """
#include <Python.h>
int main() { Py_Initialize(); return PyRun_SimpleString("import ssl, sys; print(sys.version[:4], flush=True)"); }
"""
# What a user would give on a small machine, and as root.
OPEN_MPI = {"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1, "OMPI_MCA_plm_rsh_agent": "false",
            "OMPI_MCA_rmaps_base_oversubscribe": 1, "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe"}


@pytest.fixture
def cuda_app(project):
    app = project(cuda={"version": "12.6", "libraries": "cublas, nvrtc"}, host={"packages": "spdlog, zlib"},
                  files={"a.cpp": CUDA}, build="""
        g++ -o /out/a a.cpp -DSPDLOG_COMPILED_LIB -DSPDLOG_FMT_EXTERNAL -I$CUDA_HOME/include -L$CUDA_HOME/lib64 \\
            -lcublas -lspdlog -lfmt -lz -ldl""")
    assert "cudabox exec -- a" in app.run()
    app.printed = f"12 0 {app.pins('packages')['libzlib']['version']}\n"
    return app


def test_cublas_nvrtc_and_packages_load_and_the_hosts_programs_still_work(cuda_app):
    assert cuda_app.cudabox("exec", "--", "a").stdout == cuda_app.printed
    [links] = cuda_app.json("env")["prepend"]["LD_LIBRARY_PATH"]
    stems = {name.split(".")[0] for name in os.listdir(links)} - {"libstdc++", "libgcc_s", "libz"}
    assert stems == {"libcublas", "libcublasLt", "libnvrtc", "libnvrtc-builtins", "libspdlog", "libfmt"}
    result = cuda_app.cudabox("exec", "--", "bash", "-ec", "git version; /usr/bin/python3 -c 'import ssl, zlib'")
    assert result.stderr == ""


def test_64_ranks_start_under_srun_and_srun_starts_under_exec(cuda_app, tmp):
    cluster = Cluster(tmp / "slurm")
    try:
        cuda_app.env.update(cluster.env)
        [cudabox], srun = cuda_app.command, ["srun", "--overcommit", "--ntasks"]
        cuda_app.command = [*cluster.enter, *srun, "64", cudabox]
        assert cuda_app.cudabox("exec", "--", "sh", "-c", "command -v a").stdout == f"{cuda_app.out}/a\n" * 64
        cuda_app.command = [*cluster.enter, *srun, "2", cudabox]
        assert cuda_app.cudabox("exec", "--", "a").stdout == cuda_app.printed * 2
        cuda_app.cudabox("exec", "--", "sh", "-c", "exit 7", status=7)
        cuda_app.command = [*cluster.enter, cudabox]
        assert cuda_app.cudabox("exec", "--", *srun, "2", "a").stdout.count("12 0 ") == 2
    finally:
        cluster.stop()


@pytest.mark.parametrize("package", ["openmpi", "openmpi 4", "mpich"])
def test_a_pinned_mpi_brings_its_mpirun(project, package):
    app = project(host={"packages": package}, files={"a.c": RANKS}, build="mpicc -o /out/a a.c")
    app.run()
    app.env.update(OPEN_MPI)
    assert app.cudabox("exec", "--", "a").stdout == "1 ranks\n"
    assert app.cudabox("exec", "--", "mpirun", "-n", "3", "a").stdout == "3 ranks\n"
    assert app.cudabox("exec", "--", "mpirun", "-n", "3", *app.command, "exec", "--", "a").stdout == "3 ranks\n"


def test_an_embedded_python_finds_its_library(project):
    app = project(host={"python": "3.12"}, files={"a.c": EMBEDDING}, build="""
        gcc -o /out/a a.c -I/opt/cudabox/packages/include/python3.12 -lpython3.12""")
    app.run()
    assert app.cudabox("exec", "--", "a").stdout == "3.12\n"
    app.cudabox("exec", "--", "/usr/bin/python3", "-c", "import ssl")
