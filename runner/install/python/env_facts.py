"""What a build must fit: the environment's Python, its torch, and its settings for pip."""
from __future__ import annotations

import configparser
import os
import platform
import re
import sys
import sysconfig
from pathlib import Path
from typing import Any

from env_packages import Refusal, allows, applying, held, installed, normal, own_sites, site_of

INDEX_SETTINGS = ("index-url", "extra-index-url", "find-links", "no-index", "trusted-host", "cert", "client-cert")
UV_VARIABLES = {"UV_DEFAULT_INDEX": "PIP_INDEX_URL", "UV_INDEX_URL": "PIP_INDEX_URL",
                "UV_EXTRA_INDEX_URL": "PIP_EXTRA_INDEX_URL", "UV_FIND_LINKS": "PIP_FIND_LINKS"}
MAKE_ONE = "Make an environment with 'python3 -m venv .venv' or 'uv venv', and activate it or name it with --python."


def read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""


def is_conda() -> bool:
    return Path(sys.prefix, "conda-meta").is_dir()


def is_made_by_uv() -> bool:
    return bool(re.search(r"(?m)^uv *=", read_text(Path(sys.prefix, "pyvenv.cfg"))))


def check_python() -> None:
    if sys.prefix == sys.base_prefix and not is_conda():
        raise Refusal(f"{sys.executable} is a system Python, whose packages other programs count on\n{MAKE_ONE}")
    if sys.implementation.name != "cpython" or "d" in sys.abiflags or platform.libc_ver()[0] != "glibc":
        raise Refusal(f"{sys.executable} is no release build of CPython for glibc, and cudabox builds for no "
                      f"other\n{MAKE_ONE}")
    for folder in own_sites():
        if not os.access(folder, os.W_OK):
            raise Refusal(f"you cannot write to {folder}\n{MAKE_ONE}")


def describe_torch() -> dict[str, Any] | None:
    torch = installed().get("torch")
    if not torch:
        return None
    folder = site_of(torch) / "torch"
    text = read_text(folder / "version.py")
    if not text:
        raise Refusal(f"the files of torch {torch.version} are not in {folder.parent}, so a box cannot be given them\n"
                      "If it is an editable install, install it from a wheel instead.")
    values = dict(re.findall(r"""(?m)^(cuda|hip)\b[^=\n]*= *['"](\d+\.\d+)""", text))
    config = read_text(folder / "share/cmake/Torch/TorchConfig.cmake")
    return {"version": torch.version, "cuda": values.get("cuda", ""), "rocm": values.get("hip", ""),
            "old_abi": "-D_GLIBCXX_USE_CXX11_ABI=0" in config}


def needed_glibc() -> str:
    """The newest glibc that an installed wheel's tag asks for. A torch that was built here may need this host's."""
    minors = [17]
    for name, package in installed().items():
        about = package.read_text("WHEEL") or ""
        tags = [int(minor) for minor in re.findall(r"manylinux_2_(\d+)", about)]
        if tags:
            minors.append(min(tags))
        elif name == "torch" and "-linux_" in about and not is_conda():
            minors.append(int(platform.libc_ver()[1].split(".")[1]))
    return f"2.{max(minors)}"


def runtime_cuda() -> str:
    """The version of NVIDIA's wheel of the CUDA runtime, as jax and CuPy bring it."""
    found = [package.version for name, package in sorted(installed().items())
             if re.fullmatch(r"nvidia-cuda-runtime(-cu\d+)?", name)]
    return found[-1] if found else ""


def pip_variables() -> dict[str, str]:
    """The index settings that only this environment has, for the pip that locks."""
    variables = {}
    config = configparser.RawConfigParser()
    try:
        config.read_string(read_text(Path(sys.prefix, "pip.conf")))
    except configparser.Error as error:
        raise Refusal(f"{sys.prefix}/pip.conf cannot be read; 'pip config list' says why") from error
    for section in filter(config.has_section, ("global", "install")):
        for key, value in config.items(section):
            if normal(key) in INDEX_SETTINGS:
                variables["PIP_" + normal(key).upper().replace("-", "_")] = " ".join(value.split())
    if is_made_by_uv():
        variables.update({ours: os.environ[uvs] for uvs, ours in UV_VARIABLES.items() if os.environ.get(uvs)})
    return variables


def describe() -> dict[str, Any]:
    check_python()
    threading = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
    return {"prefix": sys.prefix, "python": "%d.%d" % sys.version_info[:2] + threading, "torch": describe_torch(),
            "glibc": needed_glibc(), "runtime_cuda": runtime_cuda(), "pip_variables": pip_variables()}


def check_torch(name: str, requirements: list[str]) -> None:
    """Refuses requirements that would change torch or what it pins."""
    for requirement in applying(requirements):
        wanted, package = f"{requirement.name}{requirement.specifier}", held().get(normal(requirement.name))
        if normal(requirement.name) == "torch" and not package:
            raise Refusal(f"{name} needs {wanted}, and {sys.prefix} has no torch\n"
                          "Install the torch that you want there first: cudabox never chooses or changes it.")
        if package and not allows(requirement, package.version):
            raise Refusal(f"{name} needs {wanted}, and {sys.prefix} has {package.version}\n"
                          "cudabox never changes torch or what torch pins. Install a torch that fits first, or name "
                          f"another release of {name}.")
