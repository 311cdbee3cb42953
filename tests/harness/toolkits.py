"""Real compilers, repacked as NVIDIA serves them: 12.6 from conda-forge, 11.x from Debian."""
import concurrent.futures
import os
import shutil
import subprocess
import sys

import pytest

from .archives import tar_of
from .nvidia import Site
from .paths import STORE, cached
from .project import KERNEL, Project, output_of, write_files

# Every real toolkit that can be had.
VERSIONS = ["11.2", "11.8", "12.0", "12.1", "12.2", "12.4", "12.6", "12.8", "12.9", "13.0", "13.1",
            "13.2"]
PROFILE = """TOP = $(_HERE_)/..
{cicc}
NVVMIR_LIBRARY_DIR = $(TOP)/{nvvm}/libdevice
LD_LIBRARY_PATH += $(TOP)/lib:
PATH += $(TOP)/{nvvm}/bin:$(_HERE_):
INCLUDES += "-I$(TOP)/$(_TARGET_DIR_)/include" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L{lib}/stubs" "-L{lib}"
CUDAFE_FLAGS +=
PTXAS_FLAGS +=
"""
LIB = "$(TOP)/$(_TARGET_DIR_)/lib$(_TARGET_SIZE_)"


def gather(into, source, places):
    """Copies what each glob finds into the folder named for it."""
    for glob, place in places.items():
        for path in source.glob(glob):
            (into / place).mkdir(parents=True, exist_ok=True)
            subprocess.run(["cp", "-a", "--remove-destination", path, into / place], check=True)


def publish(site, label, version, parts):
    """`parts` holds a folder for each component."""
    for folder in sorted(parts.iterdir()):
        write_files(folder, {"LICENSE": f"The licence of {folder.name}\n"})
        top = folder.rename(parts / f"{folder.name}-linux-x86_64-{version}-archive")
        site.add_archive(label, folder.name, version, tar_of(parts, top.name))


def repack_conda(folder):
    project = Project.create(folder / "work/app", cuda="12.6")
    project.shell("true")
    parts = folder / "work/parts"
    for name, pin in project.pins("cuda").items():
        part = ("cuda_cccl" if "cccl" in name else
                "cuda_cudart" if "cudart" in name or "driver" in name else "cuda_nvcc")
        gather(parts / part, STORE / "trees" / pin["sha256"], {
            "bin": ".", "nvvm": ".", "targets/x86_64-linux/include": ".",
            "targets/x86_64-linux/lib": ".", "lib/pkgconfig/*": "pkg-config"})
    profile = PROFILE.format(cicc="CICC_PATH = $(TOP)/nvvm/bin", nvvm="nvvm", lib=LIB)
    write_files(parts, {"cuda_nvcc/bin/nvcc.profile": profile})
    publish(Site(folder), "12.6.3", "12.6.85", parts)
    shutil.rmtree(folder / "work")


def nvidia_12():
    return cached("nvidia-12", repack_conda)


def download_debian(work, suite, packages):
    """From the host's own Debian mirror, with lists of our own."""
    uris = output_of("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not uris:
        pytest.skip("apt knows no Debian mirror")
    key = "signed-by=/usr/share/keyrings/debian-archive-keyring.gpg"
    write_files(work, {"sources.list": f"deb [{key}] {uris[0]} {suite} main non-free\n"})
    (work / "lists/partial").mkdir(parents=True)
    apt = ["apt-get", "-qq"]
    for option in (f"Dir::Etc::sourcelist={work}/sources.list", "Dir::Etc::sourceparts=-",
                   f"Dir::State::Lists={work}/lists", f"Dir::Cache={work}",
                   "Acquire::Retries=3", "Acquire::Languages=none"):
        apt += ["-o", option]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "download", *(f"{name}/{suite}" for name in packages)], check=True,
                   cwd=work, stderr=subprocess.DEVNULL)
    for package in work.glob("*.deb"):
        # The math libraries are gigabytes.
        subprocess.run(["bash", "-o", "pipefail", "-c", 'dpkg-deb --fsys-tarfile "$1" | tar -x '
                        '--exclude="libcu[bfrs]*.a" --exclude="libn[pv]*.a"', "unpack", package],
                       check=True, cwd=work)
        package.unlink()


def split_debian(work, suite, headers):
    download_debian(work, suite, ["nvidia-cuda-toolkit", "nvidia-cuda-dev", "libcudart11.0",
                                  "libthrust-dev", "libcub-dev", *headers])
    parts, own, lib = work / "parts", "lib/nvidia-cuda-toolkit", "lib/x86_64-linux-gnu"
    programs = ["bin/cudafe++", "bin/ptxas", "bin/nvlink", "bin/fatbinary", "bin/bin2c",
                f"{own}/bin/nvcc", f"{own}/bin/crt"]
    gather(parts / "cuda_nvcc", work / "usr", {
        **dict.fromkeys(programs, "bin"), f"{own}/bin/cicc": "nvvm/bin",
        f"{own}/libdevice": "nvvm"})
    write_files(parts, {"cuda_nvcc/bin/nvcc.profile":
                        PROFILE.format(cicc="", nvvm="$(_NVVM_BRANCH_)", lib=LIB)})
    gather(parts / "cuda_cuobjdump", work / "usr", {"bin/cuobjdump": "bin"})
    gather(parts / "cuda_nvdisasm", work / "usr", {"bin/nvdisasm": "bin"})
    cccl = ["include/thrust", "include/cub", "include/cuda", "include/nv"]
    gather(parts / "cuda_cccl", work / "usr", dict.fromkeys(cccl, "include"))
    for path in cccl:
        shutil.rmtree(work / "usr" / path, ignore_errors=True)
    gather(parts / "cuda_cudart", work / "usr", {
        "include": ".", f"{lib}/libcudart*": "lib", f"{lib}/libcudadevrt.a": "lib",
        f"{lib}/libculibos.a": "lib", f"{lib}/stubs/libcuda.so": "lib/stubs"})
    return parts


def publish_debs(site, parts):
    """As NVIDIA's own 11.2 packages: under /usr/local, with no include or lib64 link."""
    target = "targets/x86_64-linux"
    contents = {
        "nvcc": {"cuda_nvcc/*": "."},
        "cuobjdump": {"cuda_cuobjdump/*": "."},
        "nvdisasm": {"cuda_nvdisasm/*": "."},
        "cudart": {"cuda_cudart/lib/libcudart.so.*": f"{target}/lib"},
        "cudart-dev": {"cuda_c[cu][cd]*/include": target, "cuda_cudart/lib/*.a": f"{target}/lib",
                       "cuda_cudart/lib/libcudart.so": f"{target}/lib"},
        "driver-dev": {"cuda_cudart/lib/stubs": f"{target}/lib"},
    }
    for name, places in contents.items():
        root = parts.parent / name
        gather(root / "usr/local/cuda-11.2", parts, places)
        site.add_deb("ubuntu2004", f"cuda-{name}-11-2", "11.2.152", tar_of(root, "./usr"))


def repack_debian(folder):
    site, work = Site(folder), folder / "work"
    with concurrent.futures.ThreadPoolExecutor() as pool:
        old = pool.submit(lambda: publish_debs(site, split_debian(work / "11.2", "bullseye", [])))
        new = pool.submit(lambda: publish(
            site, "11.8.0", "11.8.89", split_debian(work / "11.8", "bookworm", ["libcu++-dev"])))
    old.result(), new.result()
    shutil.rmtree(work)


def nvidia_11():
    if not os.path.exists("/usr/share/keyrings/debian-archive-keyring.gpg"):
        pytest.skip("CUDA 11 comes from Debian's packages, and this is not Debian")
    return cached("nvidia-11", repack_debian)


def install_wheels(folder, nvcc):
    """A toolkit made of NVIDIA's wheels, for the releases of which conda-forge has no nvcc."""
    minor = nvcc.rpartition(".")[0]
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder,
                    f"nvidia-cuda-nvcc=={nvcc}", f"nvidia-cuda-crt=={nvcc}", f"nvidia-nvvm=={nvcc}",
                    f"nvidia-cuda-runtime=={minor}.*", "nvidia-cuda-cccl"], check=True)
    return folder / "nvidia/cu13"


def calls(statements):
    """A CUDA program that includes each header, and runs the statement for it."""
    includes = "".join(f"#include <{header}>\n" for header in statements)
    return f"{includes}{KERNEL}int main() {{ {'; '.join(statements.values())}; }}\n"


def source_of(version):
    """For Project.create: None means conda-forge."""
    return nvidia_11() if version.startswith("11.") else None
