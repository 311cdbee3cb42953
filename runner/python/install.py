"""Installs a wheel for the box's user, and imports it: install.py WHEEL [MODULE...]

Without modules it imports the wheel's top-level packages and all of its extension modules. With the
module "none" it imports nothing.
"""
from __future__ import annotations

import os
import re
import site
import subprocess
import sys
import zipfile


def modules_of(wheel: str) -> list[str]:
    found = []
    with zipfile.ZipFile(wheel) as archive:
        for path in archive.namelist():
            name = re.sub(r"^[^/]+\.data/(platlib|purelib)/", "", path)
            match = re.fullmatch(r"(\w+)(/__init__)?\.py|([\w/]+)\.(cpython-[^.]+|abi3)\.so", name)
            # A library for ctypes may be named like an extension module.
            if match and (match[1] or b"PyInit" in archive.read(path)):
                found.append((match[1] or match[3]).replace("/", "."))
    return sorted(set(found) - {"test", "tests"})


def main() -> None:
    wheel, *modules = sys.argv[1:]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--user", "--no-index", "--no-deps",
           "--force-reinstall", "--no-warn-script-location", "--disable-pip-version-check", wheel]
    if subprocess.run(pip).returncode:
        sys.exit(1)
    # The wheel's RPATHs count on these being beside it, as they are after a real install.
    for folder in os.environ.get("CUDABOX_WHEELS", "").split(":"):
        for name in ("nvidia", "torch"):
            link = os.path.join(site.getusersitepackages(), name)
            if os.path.isdir(os.path.join(folder, name)) and not os.path.exists(link):
                os.symlink(os.path.join(folder, name), link)
    if modules != ["none"]:
        names = ", ".join(modules or modules_of(wheel)) or "sys"
        print(f"import {names}", flush=True)
        sys.exit(subprocess.run([sys.executable, "-c", f"import {names}"], cwd="/").returncode != 0)


if __name__ == "__main__":
    main()
