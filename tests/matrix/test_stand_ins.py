"""A build that has no GPU is told of the recipe's archs. Nothing else is."""
import re
import zipfile

import pytest

from harness.driver import mock_driver
from harness.extensions import extension
from harness.project import KERNEL
from harness.wheels import add_wheel

CUDA = {"version": "12.6", "arch": "80, 90+ptx"}
ISOLATIONS = ["namespaces", "paths"]
NOTE = "the build looked for a GPU"
# It links to the driver, and prints the number of GPUs and the status of two calls.
DRIVER_USER = """#include <cuda.h>
#include <stdio.h>
int main(void) {
    int count = 0, start = cuInit(0);
    CUcontext context;
    cuDeviceGetCount(&count);
    printf("%d %d %d\\n", count, start, cuDevicePrimaryCtxRetain(&context, 0));
}"""
LINK = "gcc -I$CUDA_HOME/include -o user user.c -lcuda"

QUESTIONS = {
    "--query-gpu=compute_cap --format=csv,noheader": "8.0\n9.0\n",
    "--query-gpu compute_cap --format csv -i 1": "compute_cap\n9.0\n",
    "--id=0 --query-gpu=name,driver_version,count,memory.total,fan.speed --format=csv":
        "name, driver_version, count, memory.total [MiB], fan.speed\n"
        "NVIDIA A100 stand-in, 560.28.03, 2, 16384 MiB, [N/A]\n",
    "--format=csv,noheader,nounits --query-gpu=index,memory.total": "0, 16384\n1, 16384\n",
    "-L | cut -d'(' -f1": "GPU 0: NVIDIA A100 stand-in \nGPU 1: NVIDIA H100 stand-in \n",
    "| grep -o 'CUDA Version: [0-9.]*'": "CUDA Version: 12.6\n",
    "-i 2 || echo $?": "No devices were found\n6\n",
    "topo -m || echo $?": "2\n",
}


@pytest.mark.parametrize("isolation", ISOLATIONS)
def test_a_build_is_answered_and_its_test_is_not(project, isolation):
    asking = [f"(nvidia-smi {question}) >/out/{n}" for n, question in enumerate(QUESTIONS)]
    app = project(cuda=CUDA, files={"a.cu": KERNEL, "user.c": DRIVER_USER},
                  build={"configure": "\n".join(asking),
                         "build": f"nvcc -arch=native -c -o /out/a.o a.cu; {LINK}",
                         "install": "./user >/out/user; $CUDA_HOME/bin/__nvcc_device_query >/out/query"},
                  test="if command -v nvidia-smi || env | grep 'CUDABOX_GPUS\\|stand-ins'; then exit 1; fi\n"
                       "if ./user | grep '^2 0 34$'; then exit 1; fi")
    said = app.run("--isolation", isolation)
    assert [(app.out / str(n)).read_text() for n in range(len(QUESTIONS))] == list(QUESTIONS.values())
    assert (app.out / "user").read_text() == "2 0 34\n"
    assert re.findall(r"\d+", (app.out / "query").read_text()) == ["80", "90"]
    assert app.manifest["gpu_answers"] == ["libcuda", "native", "nvidia-smi"]
    assert NOTE in said and "sm_80, sm_90" in said


def test_the_record_is_the_same_from_the_cache_and_again(project):
    app = project(cuda={"version": "12.6", "arch": "80"}, files={"a.cu": KERNEL},
                  build="nvcc -arch=native -c -o /out/a.o a.cu")
    app.run()
    first = app.manifest
    assert NOTE in app.run("--force")
    assert app.manifest == first and first["gpu_answers"] == ["native"]
    app.cudabox("verify", app.cell)


def test_a_build_that_does_not_ask_has_no_record(project):
    app = project(cuda={"version": "12.6", "arch": "80"}, files={"a.cu": KERNEL}, build="nvcc -c -o /out/a.o a.cu")
    assert NOTE not in app.run() and "gpu_answers" not in app.manifest


@pytest.mark.parametrize("arch, env", [("none", {}), ("80", {"CUDA_VISIBLE_DEVICES": "-1"})])
def test_with_no_gpu_to_tell_of_there_is_only_the_stub(project, arch, env):
    app = project(cuda={"version": "12.6", "arch": arch}, env=env, files={"user.c": DRIVER_USER},
                  build=f"{LINK}; cp user /out; ./user >/out/said; command -v nvidia-smi >>/out/said || true")
    app.run()
    assert (app.out / "said").read_text() == "0 34 34\n" and "gpu_answers" not in app.manifest


def test_a_build_that_has_a_gpu_gets_no_stand_ins(project, tmp):
    app = project(cuda=CUDA, files={"user.c": DRIVER_USER},
                  build={"build": f"{LINK}; cp user /out; env >/out/env", "gpu": "yes"})
    app.run(env=mock_driver(tmp / "driver"))
    assert "CUDABOX_GPUS" not in (app.out / "env").read_text()


@pytest.mark.parametrize("name", ["libcuda.so.1", "libcuda-stub.so"])
def test_the_audit_refuses_a_copy_of_a_stand_in(project, name):
    app = project(cuda=CUDA, build=f"cp /opt/cudabox/driver/{name} /out/renamed.so")
    assert "a copy of the driver's libcuda.so.1" in app.run(status=1)


ASKS_RUNTIME = """#include <cuda_runtime.h>
#include <cstdio>
int main() {
    int count = 0;
    if (cudaGetDeviceCount(&count) != cudaSuccess) { std::printf("none"); return 0; }
    for (int i = 0; i < count; i++) {
        cudaDeviceProp gpu;
        cudaGetDeviceProperties(&gpu, i);
        std::printf("%d.%d ", gpu.major, gpu.minor);
    }
    std::printf(cudaFree(0) == cudaSuccess ? "works" : "refuses");
}"""


@pytest.mark.parametrize("version, isolation", [("12.6", "namespaces"), ("13.0", "paths")])
def test_cmakes_trial_programs_are_answered_and_its_products_are_not(project, version, isolation):
    lists = """cmake_minimum_required(VERSION 3.25)
        project(p CXX CUDA)
        try_run(ran built SOURCES ${CMAKE_SOURCE_DIR}/ask.cu RUN_OUTPUT_VARIABLE said)
        file(WRITE ${OUT}/said "${CMAKE_CUDA_ARCHITECTURES_NATIVE}: ${said}: ")
        add_executable(ask ask.cu)
        set_target_properties(ask PROPERTIES CUDA_ARCHITECTURES native)"""
    app = project(cuda={**CUDA, "version": version}, host={"tools": "cmake, ninja"},
                  files={"CMakeLists.txt": lists, "ask.cu": KERNEL + ASKS_RUNTIME},
                  build="cmake -B b -G Ninja -DOUT=/out; ninja -C b; b/ask >>/out/said; cp b/ask /out")
    app.run("--isolation", isolation)
    assert (app.out / "said").read_text() == "80-real;90-real: 8.0 9.0 refuses: none"
    assert {"cmake", "cudart", "native"} <= set(app.manifest["gpu_answers"])
    assert b"CUDABOX_GPUS" not in (app.out / "ask").read_bytes()


TORCH = {
    "torch/__init__.py": "from . import version, cuda\nseen_inside = cuda.is_available()\n",
    "torch/version.py": "__version__ = '99.0'\ncuda = '12.6'\n",
    "torch/cuda/__init__.py": "def is_available(): return False\ndef device_count(): return 0\n"
                              "def get_device_properties(device=None): raise RuntimeError('no driver')\n"
                              "def get_device_capability(device=None): return get_device_properties(device)\n",
    "torch/utils/__init__.py": "",
    "torch/utils/cpp_extension.py":
        "import torch\nwarns = not torch.cuda.is_available()\n"
        "def archs(): return [torch.cuda.get_device_capability(n) for n in range(torch.cuda.device_count())]\n",
}
ASKS_TORCH = """import sys
assert "torch" not in sys.modules
import torch
from torch.cuda import is_available
from torch.utils import cpp_extension
assert is_available() and not torch.seen_inside
assert torch.cuda.device_count() == 2 and torch.cuda.get_device_capability() == (8, 0)
assert torch.cuda.get_device_properties("cuda:1").major == 9
assert cpp_extension.archs() == [(8, 0), (9, 0)]
"""


@pytest.mark.parametrize("isolation", ISOLATIONS)
def test_torch_answers_the_build_alone(project, tmp, serve, isolation):
    index = serve(add_wheel(tmp / "index", "torch", "99.0", TORCH))
    app = project(cuda=CUDA, host={"pip": "torch", "pip_index": index}, files={"a.cu": KERNEL, "ask.py": ASKS_TORCH},
                  build="PYTHONPATH=/tmp python ask.py; nvcc -c -o /out/a.o a.cu",
                  test="python -c 'import torch; assert not torch.cuda.is_available()'")
    assert "(torch.cuda)" in app.run("--isolation", isolation)
    assert app.manifest["gpu_answers"] == ["torch"]


def test_a_wheels_build_can_import_its_module_and_the_wheel_has_no_stand_in(project):
    files = extension("libraries=['cuda']", "int cuInit(unsigned);", "return PyLong_FromLong(cuInit(0));")
    files["setup.py"] += """
import glob, subprocess, sys
for built in glob.glob("build/lib*"):
    subprocess.run([sys.executable, "-Bc", "import own.native as n; print('build', n.ask())"], cwd=built, check=True)
"""
    files["own/__init__.py"] = "from . import native\nprint('started', native.ask())\n"
    app = project(cuda=CUDA, files=files, build=None, wheel={})
    app.run()
    assert "build 0\n" in app.log and app.log.rpartition("started ")[2].startswith("34\n")
    [wheel] = app.out.glob("*.whl")
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if "cuda" in name]


def test_a_build_that_needs_a_real_gpu_is_told_so(project):
    program = "#include <cstdio>\nint main() { std::puts(cudaGetErrorString(cudaFree(0))); return 1; }"
    app = project(cuda=CUDA, files={"a.cu": program}, build="nvcc a.cu; ./a.out")
    assert "This step has no GPU or driver" in app.run(status=1)
