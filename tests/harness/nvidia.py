"""A folder laid out as NVIDIA's download server."""
import gzip
import hashlib
import json
import os

from .archives import deb, sha256, tar
from .paths import shared
from .project import read_json, write_files

# NCCL's archives that no manifest lists, as CuPy's installer and others' scripts download them:
# its version, and the CUDA that it was built with.
NCCL = [("2.8.4", "11.1"), ("2.8.4", "11.2"), ("2.9.9", "11.3"), ("2.11.4", "11.4"),
        ("2.12.7", "11.6"), ("2.14.3", "11.7"), ("2.15.5", "10.2"), ("2.16.2", "11.0"),
        ("2.16.5", "11.8"), ("2.21.5", "12.4"), ("2.25.1", "12.8"), ("2.26.5", "12.9"),
        ("2.27.3", "12.9"), ("2.28.3", "12.9"), ("2.29.3", "12.9"), ("2.27.7", "13.0"),
        ("2.28.9", "13.0"), ("2.30.7", "13.3")]


def numbers(version):
    return tuple(map(int, version.split(".")))


def archive_name(component, version, variant=None, build="linux-x86_64"):
    return f"{component}-{build}-{version}{f'_cuda{variant}' if variant else ''}-archive"


def archive_path(component, version, variant=None, build="linux-x86_64"):
    return f"{component}/{build}/{archive_name(component, version, variant, build)}.tar.xz"


class Site:
    def __init__(self, folder):
        self.dir = folder

    def __str__(self):
        return str(self.dir)

    def add_archive(self, label, component, version, data, product="cuda", variant=None,
                    build="linux-x86_64"):
        path = archive_path(component, version, variant, build)
        archive = {"relative_path": path, "sha256": sha256(data), "size": str(len(data)),
                   "md5": hashlib.md5(data).hexdigest()}
        about = {"name": component, "license": "CUDA Toolkit", "version": version,
                 build: {f"cuda{variant}": archive} if variant else archive}
        if variant:
            about["cuda_variant"] = [variant]
        name = f"{product}/redist/redistrib_{label}.json"
        manifest = read_json(self.dir / name) if (self.dir / name).exists() else {}
        others = {key: value for key, value in manifest.get(component, {}).items()
                  if key.startswith("linux-")}
        about = {**others, **about}
        manifest.update({"release_date": "2024-01-01", component: about})
        write_files(self.dir, {f"{product}/redist/{path}": data, name: json.dumps(manifest)})

    def add_component(self, label, component, version, files, extra=(), **options):
        top = archive_name(component, version, options.get("variant"))
        files = {f"{top}/{name}": data for name, data in {"LICENSE": component, **files}.items()}
        self.add_archive(label, component, version, tar(files, extra=extra), **options)

    def add_real_manifests(self):
        """Their archives are not there, so these can be locked but not built with."""
        for product in ("cuda", "cudnn", "nccl"):
            (self.dir / product / "redist").mkdir(parents=True)
            for manifest in shared(f"nvidia/redist/{product}").glob("*.json"):
                (self.dir / product / "redist" / manifest.name).symlink_to(manifest)
        return self

    def add_nccl(self):
        """Each under its real path alone: from 2.15.5 the folder has the whole version."""
        for version, cuda in NCCL:
            folder = version if numbers(version) >= (2, 15, 5) else version.rpartition(".")[0]
            name = f"nccl_{version}-1+cuda{cuda}_x86_64"
            write_files(self.dir, {f"redist/nccl/v{folder}/{name}.txz":
                                   tar({f"{name}/include/nccl.h": version})})
        return self

    def add_deb(self, system, package, version, data_tar_xz):
        folder = self.dir / f"cuda/repos/{system}/x86_64"
        name, data = f"{package}_{version}-1_amd64.deb", deb(data_tar_xz)
        write_files(folder, {name: data})
        index = folder / "Packages.gz"
        text = gzip.decompress(index.read_bytes()).decode() if index.exists() else ""
        index.write_bytes(gzip.compress((
            f"{text}Package: {package}\nVersion: {version}-1\nArchitecture: amd64\n"
            f"Filename: ./{name}\nSize: {len(data)}\nSHA256: {sha256(data)}\n"
            f"Description: {package}\n A second line.\n .\n Package: not-a-field\n\n").encode()))

    def add_mock_toolkit(self, label="12.6.3", version="12.6.85", extra=()):
        """For tests of downloading and layout. Random bytes keep it out of every store."""
        nvcc = f"#!/bin/sh\necho mock nvcc {version} \"$@\"\n"
        self.add_component(label, "cuda_nvcc", version,
                           {"bin/nvcc": nvcc, "filler": os.urandom(300000)}, extra)
        self.add_component(label, "cuda_cudart", version, {
            "include/cuda_runtime.h": os.urandom(8).hex(), "lib/libcudart.so.12": "",
            "pkg-config/cudart-12.6.pc": "cudaroot=/elsewhere\nlibdir=${cudaroot}/x\n"
            "includedir=${cudaroot}/y\nName: cudart\nDescription: d\nVersion: 12.6\n"
            "Libs: -L${libdir} -lcudart\nCflags: -I${includedir}\n"})
        self.add_component(label, "cccl" if numbers(label) >= (13, 3) else "cuda_cccl", version,
                           {"include/nv/target": os.urandom(8).hex()})
        if numbers(label) >= (13, 0):
            self.add_component(label, "cuda_crt", version, {})
            self.add_component(label, "libnvvm", version, {})
            self.add_component(label, "libnvptxcompiler", version,
                               {"lib/libnvptxcompiler_static.a": ""})
        return self
