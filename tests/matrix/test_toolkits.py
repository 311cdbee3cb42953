"""Every real toolkit that can be had, and its profile checked against it."""
import re
import shutil

import pytest

from harness.paths import ROOT
from harness.project import KERNEL, PROGRAM, Project, output_of
from harness.toolkits import VERSIONS, calls, nvidia_11, source_of


def test_the_matrix_recipe_builds_on_all_of_them(tmp, serve):
    shutil.copytree(ROOT / "recipes/matrix", tmp / "matrix")
    shutil.copy(ROOT / "recipes/matrix.ini", tmp)
    app, server = Project(tmp, "matrix.ini"), serve(nvidia_11())
    app.seed()
    app.env.update(CUDABOX_NVIDIA_URL=server, CUDABOX_CUDA_FROM=None)
    assert "12 passed in" in app.run("matrix.ini")
    for version in VERSIONS:
        program = app.folder(f"cuda{version}-*") / "out/bin/sum"
        assert re.match(rf"built by nvcc {version}\.\d+\nthe sum is 500500", output_of(program))
    assert app.pins("cuda 11.2")["cuda-nvcc-11-2"]["path"].endswith(".deb")
    assert app.pins("cuda 11.8")["cuda_nvcc"]["path"].endswith("-archive.tar.xz")


@pytest.mark.parametrize("version", VERSIONS)
def test_the_profile_agrees_with_the_toolkit(project, version):
    app = project(cuda=version, nvidia=source_of(version), files={"a.cu": ""})
    [profile] = app.json("toolkits", version)
    config = app.shell("cat $CUDA_HOME/include/crt/host_config.h")
    assert profile["gcc"].endswith(".." + re.search(r"#if __GNUC__ > (\d+)", config)[1])
    too_new = int(re.search(r"__clang_major__ >= (\d+)\)", config)[1])
    assert profile["clang"].endswith(f"..{too_new - 1}")

    listed = re.findall(r"sm_(\d+)", app.shell("nvcc --list-gpu-code"))
    assert sorted(listed) == sorted(arch for arch in profile["archs"] if arch.isdigit())
    flags = " ".join(f"-gencode arch=compute_{arch},code=sm_{arch}" for arch in profile["archs"]
                     if not arch.isdigit())
    app.shell(f"nvcc --dryrun -c a.cu {flags}")
    assert "deprecated" not in app.shell("nvcc -ptx -o /dev/null a.cu 2>&1")


def test_cublas_and_cudnn_link(project):
    app = project(cuda={"version": "12.6", "libraries": "cublas, cudnn 9"}, test="/out/a",
                  build="nvcc -o /out/a a.cu -lcublas -lcudnn", files={"a.cu": KERNEL + """
        #include <cstdio>
        #include <cublas_v2.h>
        #include <cudnn.h>
        int main() {
            int major = 0;
            cublasGetProperty(MAJOR_VERSION, &major);
            std::printf("cuBLAS %d, cuDNN %zu\\n", major, cudnnGetVersion() / 10000);
        }"""})
    assert "given libcublas.so.12, libcublasLt.so.12, libcudnn.so.9" in app.run()
    assert "cuBLAS 12, cuDNN 9\n" in app.log


def test_nccl_links_and_needs_no_more_than_the_baseline(project):
    app = project(cuda={"version": "12.6", "libraries": "nccl", "arch": "80"},
                  build="nvcc -o /out/a a.cu -lnccl", test={"run": "/out/a", "clean": "yes"},
                  files={"a.cu": calls({"nccl.h": "int version; return ncclGetVersion(&version)"})})
    assert "runs on    RHEL 7" in app.run()


def test_the_small_components_link_and_run(project):
    app = project(
        cuda={"version": "12.6", "libraries": "nvfatbin, opencl, cufile, cuxxfilt, nvprune"},
        files={"a.cu": calls({
            "nvFatbin.h": "unsigned a, b; nvFatbinVersion(&a, &b)", "cufile.h": "cuFileDriverOpen()",
            "CL/cl.h": "clGetPlatformIDs(0, 0, &a)", "nv_decode.h": '__cu_demangle("", 0, 0, 0)',
            "nvPTXCompiler.h": "nvPTXCompilerGetVersion(&a, &b)"})},
        build="""nvcc -o /out/a a.cu -lnvfatbin -lcufile -lOpenCL -lcufilt -lnvptxcompiler_static
                 nvprune --version; cu++filt _Z6kernelPi""")
    app.run()
    assert "kernel(int *)" in app.log


@pytest.mark.parametrize("libraries, packages", [("nvfatbin-static", ""),
                                                 ("nvfatbin", "libnvfatbin-static")])
def test_a_static_library_from_conda_forge_links(project, libraries, packages):
    app = project(cuda={"version": "12.4", "libraries": libraries}, host={"packages": packages},
                  files={"a.cu": calls({"nvFatbin.h": "unsigned a, b; return nvFatbinVersion(&a, &b)"})},
                  build="nvcc -o /out/a a.cu -lnvfatbin_static", test="/out/a")
    app.run()
    assert "nvfatbin" not in output_of("readelf", "-d", app.out / "a")


def test_clang_is_nvccs_host_compiler(project):
    app = project(cuda="12.6", host={"compiler": "clang 17", "tools": "cmake, ninja"}, files={
        "a.cu": "#if __clang_major__ != 17\n#error not clang\n#endif\n" + PROGRAM,
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(a CXX CUDA)\n"
                          "add_executable(a a.cu)\n"},
        build="nvcc -o /out/a a.cu; cmake -B build -G Ninja; cmake --build build; build/a")
    app.run()
    assert output_of(app.out / "a") == "12.6\n" and "identification is Clang 17" in app.log


def test_every_gcc_builds_cxx17_for_the_oldest_baseline(project):
    app = project(copy="runtime", host={"compiler": "gcc 7..15", "glibc": "2.17"}, build="make",
                  test="LD_LIBRARY_PATH=/opt/cudabox/baseline/lib /out/program | grep 'cout: 1'")
    assert "9 passed in" in app.run()
