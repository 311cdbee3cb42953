"""A mock of NVIDIA's driver, for hosts with no GPU."""
import subprocess

from .paths import PROJECTS
from .project import write_files


def mock_driver(folder, arch=80, cuda="12.4", version="550.54.14", start=0):
    """Returns the variables under which cudabox finds it."""
    major, minor = map(int, cuda.split("."))
    write_files(folder, {f"lib{name}.so.{version}": "" for name in
                         ("nvidia-ptxjitcompiler", "nvidia-glcore", "unrelated")})
    (folder / "libnvidia-ptxjitcompiler.so.1").symlink_to(f"libnvidia-ptxjitcompiler.so.{version}")
    subprocess.run(["cc", "-shared", "-fPIC", f"-DARCH={arch}", f"-DSTART={start}",
                    f"-DCUDA={major * 1000 + minor * 10}", "-Wl,-soname,libcuda.so.1", "-o",
                    folder / f"libcuda.so.{version}", PROJECTS / "driver/driver.c"], check=True)
    (folder / "libcuda.so.1").symlink_to(f"libcuda.so.{version}")
    return {"LD_LIBRARY_PATH": str(folder)}


def no_gpu():
    """Hides a real one, so that a test means the same on every host."""
    return {"CUDA_VISIBLE_DEVICES": ""}
