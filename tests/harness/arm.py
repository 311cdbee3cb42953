"""NVIDIA's real files for Arm, as its server has them, and mocks of other hosts."""
import platform
import shutil
import subprocess
import sys
import zipfile

import pytest

from .archives import tar_of
from .nvidia import Site, archive_name, numbers
from .paths import cached
from .project import write_files
from .toolkits import LIB, PROFILE

NEEDS_QEMU_IN_A_BOX = pytest.mark.skipif(
    platform.machine() != "x86_64" or numbers(platform.release().split("-")[0]) < (6, 7),
    reason="qemu in a box needs x86_64 and Linux 6.7")

# Each component of CUDA 13.0.2: its version, its wheel, and the machine that it is taken for.
COMPONENTS = {
    "cuda_nvcc": ("13.0.88", "nvidia-cuda-nvcc", "x86_64"),
    "libnvvm": ("13.0.88", "nvidia-nvvm", "x86_64"),
    "cuda_cudart": ("13.0.96", "nvidia-cuda-runtime", "aarch64"),
    "cuda_cccl": ("13.0.85", "nvidia-cuda-cccl", "aarch64"),
    "cuda_crt": ("13.0.88", "nvidia-cuda-crt", "aarch64"),
    "libnvptxcompiler": ("13.0.88", None, "aarch64"),
}
BUILDS = {"x86_64": "linux-x86_64", "aarch64": "linux-sbsa"}
CCCL = 'SYSTEM_INCLUDES += "-isystem" "$(TOP)/$(_TARGET_DIR_)/include/cccl" $(_SPACE_)\n'

ARM_HOST = r"""
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>
int uname(struct utsname *name)
{
    syscall(SYS_uname, name);
    strcpy(name->machine, "aarch64");
    return 0;
}
"""
OLD_KERNEL = r"""
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
int mount(const char *from, const char *to, const char *type, unsigned long flags, const void *data)
{
    if (type && strcmp(type, "binfmt_misc") == 0)
        return errno = EPERM, -1;
    return syscall(SYS_mount, from, to, type, flags, data);
}
"""


def unpack_wheel(work, requirement, machine, top):
    subprocess.run([sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "-d", work,
                    "--only-binary=:all:", f"--platform=manylinux2014_{machine}", requirement],
                   check=True)
    [wheel] = work.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(work / "wheel")
    (work / "wheel/nvidia/cu13").rename(top)
    for program in top.glob("**/bin/*"):
        program.chmod(0o755)


def repack_wheels(folder):
    work = folder / "work"
    for component, (version, wheel, machine) in COMPONENTS.items():
        top = work / archive_name(component, version, build=BUILDS[machine])
        if wheel:
            unpack_wheel(work, f"{wheel}=={version}", machine, top)
        write_files(top, {"LICENSE": f"The licence of {component}\n"})
        if component == "cuda_nvcc":
            profile = PROFILE.format(cicc="CICC_PATH = $(TOP)/nvvm/bin", nvvm="nvvm", lib=LIB)
            write_files(top, {"bin/nvcc.profile": profile + CCCL})
        if component == "cuda_cudart":
            (top / "lib/libcudart.so").symlink_to("libcudart.so.13")
        Site(folder).add_archive("13.0.2", component, version, tar_of(work, top.name),
                                 build=BUILDS[machine])
        shutil.rmtree(work)


def nvidia_arm():
    """For Project.create. It has only what a cell of CUDA 13.0 for aarch64 needs on x86_64."""
    return cached("nvidia-arm", repack_wheels)


def preloading(folder, source):
    """The variables with which cudabox takes this host for ARM_HOST, or for one with OLD_KERNEL."""
    library = folder / "mock-host.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, "-x", "c", "-"], input=source,
                   text=True, check=True)
    return {"LD_PRELOAD": library, "ASAN_OPTIONS": "verify_asan_link_order=0"}
