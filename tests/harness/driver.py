"""A mock of NVIDIA's driver, for hosts with no GPU."""
import shutil
import subprocess

from .paths import PROJECTS


def mock_library(folder, file, soname, *flags):
    """Like NVIDIA's, it is a file with a link to it under its SONAME."""
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cc", "-shared", "-fPIC", f"-Wl,-soname,{soname}", "-o", folder / file,
                    *(flags or ("-xc", "/dev/null"))], check=True)
    if soname != file:
        (folder / soname).symlink_to(file)


def mock_libcuda(folder, file, arch=80, cuda="12.4", start=0, opens=(), flags=()):
    """It does not start unless the loader finds each of `opens`."""
    major, minor = map(int, cuda.split("."))
    mock_library(folder, file, "libcuda.so.1", f"-DARCH={arch}", f"-DSTART={start}",
                 f"-DCUDA={major * 1000 + minor * 10}",
                 "-DOPENS=" + "".join(f'"{name}",' for name in opens),
                 PROJECTS / "driver/driver.c", *flags,
                 # With no symbol versions, any glibc loads it, as any loads the real one.
                 "-nostdlib", "-Wl,--no-as-needed", "-l:libdl.so.2")


def mock_driver(folder, version="550.54.14", **options):
    """Returns the variables under which cudabox finds it."""
    mock_library(folder, f"libnvidia-ptxjitcompiler.so.{version}", "libnvidia-ptxjitcompiler.so.1")
    for name in "nvidia-glcore", "unrelated":
        shutil.copy(folder / "libnvidia-ptxjitcompiler.so.1", folder / f"lib{name}.so.{version}")
    mock_libcuda(folder, f"libcuda.so.{version}", opens=["libnvidia-ptxjitcompiler.so.1"], **options)
    return {"LD_LIBRARY_PATH": str(folder)}


def no_gpu():
    """Hides a real one, so that a test means the same on every host."""
    return {"CUDA_VISIBLE_DEVICES": ""}
