"""Real files for aarch64: a cross gcc's, and NVIDIA's. qemu runs them."""
import shutil
import subprocess
import sys
import zipfile

import pytest

from .paths import cached
from .project import output_of, write_files

TRIPLE = "aarch64-conda-linux-gnu"
SOURCES = {
    "lib.c": "int answer(void) { return 42; }",
    "main.c": "int answer(void); int main(void) { return answer() != 42; }",
    "idle.c": '#include <stdio.h>\nint main(void) { return puts("idle") < 0; }',
    "calls.c": "int cudaGetDeviceCount(int *); int main(void) { int n; return !cudaGetDeviceCount(&n); }",
    "points.c": "int cudaFree(void *); int main(void) { void *volatile p = cudaFree; return !p; }",
    "names.c": '#include <dlfcn.h>\nint main(void) { return !dlopen("libcuda.so.1", RTLD_NOW); }',
}
SCRIPT = """
    mkdir lib; $CC -c -fPIC lib.c; $CC -shared -Wl,-soname,libanswer.so -o lib/libanswer.so lib.o
    $CC -o program main.c -Llib -lanswer; $CC -fPIE -pie -o pie main.c -Llib -lanswer
    for name in idle calls points names; do for kind in -no-pie -pie; do
        $CC -O2 -s -fPIE $kind -o $name$kind $name.c -u cudaFree libcudart_static.a -ldl -lpthread -lrt
    done; done"""


def conda_prefix(name, *specs):
    if not shutil.which("micromamba"):
        pytest.skip("it needs micromamba")
    return cached(name, lambda folder: output_of(
        "micromamba", "create", "--quiet", "--yes", "--override-channels", "--channel", "conda-forge",
        "--prefix", folder / "prefix", *specs)) / "prefix"


def gcc():
    return conda_prefix("arm-gcc", "gcc_impl_linux-aarch64=14", "sysroot_linux-aarch64=2.17") / f"bin/{TRIPLE}-gcc"


def sysroot(glibc="2.17"):
    prefix = gcc().parents[1] if glibc == "2.17" else conda_prefix(
        f"arm-glibc-{glibc}", f"sysroot_linux-aarch64={glibc}")
    return prefix / TRIPLE / "sysroot"


def qemu(glibc="2.17"):
    """The start of a command."""
    if not shutil.which("qemu-aarch64"):
        pytest.skip("it needs qemu-aarch64")
    return [shutil.which("qemu-aarch64"), "-L", sysroot(glibc)]


def arm_files():
    """Has NVIDIA's wheels in `wheels`, and glibc in `root`."""
    def build(folder):
        output_of(sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary", ":all:", "--platform",
                  "manylinux2014_aarch64", "--dest", folder / "wheels", "nvidia-cuda-runtime==13.0.96",
                  "nvidia-nvjpeg==13.3.2.43")
        with zipfile.ZipFile(next(folder.glob("wheels/*runtime*"))) as wheel:
            runtime = wheel.read("nvidia/cu13/lib/libcudart_static.a")
        write_files(folder, {**SOURCES, "libcudart_static.a": runtime})
        subprocess.run(["sh", "-ec", f"CC='{gcc()} --sysroot={sysroot('2.28')}'" + SCRIPT], cwd=folder, check=True)
        (folder / "root").symlink_to(sysroot("2.28"))
    return cached("arm-files", build)
