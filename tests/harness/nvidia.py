"""A folder laid out as NVIDIA's download server."""
import gzip
import hashlib
import json
import os

from .archives import deb, sha256, tar
from .project import read_json, write_files


class Site:
    def __init__(self, folder):
        self.dir = folder

    def __str__(self):
        return str(self.dir)

    def add_archive(self, label, component, version, data, product="cuda", variant=None):
        path = f"{component}/linux-x86_64/{component}-linux-x86_64-{version}-archive.tar.xz"
        archive = {"relative_path": path, "sha256": sha256(data), "size": str(len(data)),
                   "md5": hashlib.md5(data).hexdigest()}
        about = {"name": component, "license": "CUDA Toolkit", "version": version,
                 "linux-x86_64": {f"cuda{variant}": archive} if variant else archive}
        if variant:
            about["cuda_variant"] = [variant]
        name = f"{product}/redist/redistrib_{label}.json"
        manifest = read_json(self.dir / name) if (self.dir / name).exists() else {}
        manifest.update({"release_date": "2024-01-01", component: about})
        write_files(self.dir, {f"{product}/redist/{path}": data, name: json.dumps(manifest)})

    def add_component(self, label, component, version, files, extra=(), **options):
        top = f"{component}-linux-x86_64-{version}-archive"
        files = {f"{top}/{name}": data for name, data in {"LICENSE": component, **files}.items()}
        self.add_archive(label, component, version, tar(files, extra=extra), **options)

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
        self.add_component(label, "cuda_cccl", version, {"include/nv/target": os.urandom(8).hex()})
        return self
