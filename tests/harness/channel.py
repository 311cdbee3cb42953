"""A stand-in for conda-forge's public servers: a sharded channel (CEP 16) on loopback."""
import collections
import email.utils
import fnmatch
import hashlib
import json
import os
import re
import shutil
import subprocess

import msgpack
import pytest
import zstandard

from .paths import ROOT, cached
from .server import Handler, Server

SUBDIRS = ("linux-64", "noarch")
SHARD_INDEX = "repodata_shards.msgpack.zst"


def micromamba_version():
    said = subprocess.getoutput("micromamba --version") if shutil.which("micromamba") else ""
    return [int(number) for number in re.findall(r"\d+", said)]


NEEDS_SHARDS = pytest.mark.skipif(micromamba_version() < [2, 6], reason="it needs micromamba 2.6")


def record(name, version="1", *depends, subdir="linux-64"):
    """Of a made-up package, which can be locked and not downloaded."""
    file = f"{name}-{version}-0.conda"
    return {"fn": file, "name": name, "version": version, "build": "0", "build_number": 0,
            "depends": list(depends), "subdir": subdir, "size": 1, "license": "MIT",
            "sha256": hashlib.sha256(file.encode()).hexdigest()}


def micromamba_cache(folder, *arguments):
    """Has the host's micromamba ask its own conda-forge, and leave what it gets in `folder`."""
    env = {**os.environ, "CONDA_PKGS_DIRS": str(folder), "XDG_CACHE_HOME": str(folder),
           "MAMBA_USE_SHARDED_REPODATA": "false"}
    subprocess.run(["micromamba", "create", "--quiet", "--yes", "--prefix", folder / "env",
                    "--platform", "linux-64", "--override-channels", "--channel", "conda-forge",
                    "--no-deps", *arguments], env=env, check=True)


def real_channel(solver):
    """The records of conda-forge, and the archive of that pin of micromamba."""
    def fetch(folder):
        micromamba_cache(folder / "got", "--download-only", f"micromamba=={solver['version']}")
        next((folder / "got").rglob(os.path.basename(solver["path"]))).rename(folder / "solver")
        for state in folder.glob("got/cache/*.state.json"):
            subdir = json.loads(state.read_text())["url"].split("/")[-2]
            state.with_name(state.name.replace(".state", "")).rename(folder / f"{subdir}.json")
        shutil.rmtree(folder / "got")

    # The index must be no older than the pins that tests look for in it.
    pins = (ROOT / "recipes/saxpy.lock").read_bytes() + solver["sha256"].encode()
    folder = cached(f"conda-forge-{hashlib.sha256(pins).hexdigest()[:12]}", fetch)
    records = []
    for subdir in SUBDIRS:
        index = json.loads((folder / f"{subdir}.json").read_text())
        records += [{**fields, "fn": file, "subdir": subdir} for kind in ("packages", "packages.conda")
                    for file, fields in index.get(kind, {}).items()]
    return records, folder / "solver"


def repodata(records, digest=str):
    tables = {"packages": {}, "packages.conda": {}, "removed": []}
    for fields in records:
        table = tables["packages.conda" if fields["fn"].endswith(".conda") else "packages"]
        table[fields["fn"]] = {key: digest(value) if key in ("sha256", "md5") and value else value
                               for key, value in fields.items() if key != "fn"}
    return tables


class ChannelHandler(Handler):
    """Files named by their contents may be cached for ever; an index, for a while."""
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        path = self.path.removeprefix("/conda-forge/")
        fault = self.server.note(self, self.path)
        fault = fault(self) if callable(fault) else fault
        if isinstance(fault, int):
            return self.answer(fault)
        if path in self.server.archives:
            return self.answer(302, Location=f"/files/{self.server.archives[path]}")
        if path.startswith("/files/"):
            return self.send_file(self.server.folder / path.removeprefix("/files/"))
        if path not in self.server.documents:
            return self.answer(404, b"<html>Not found</html>", Content_Type="text/html")
        body, changed = self.server.documents[path]
        lasting = "max-age=31536000, immutable" if "/shards/" in path else "max-age=1200"
        headers = {"Cache_Control": f"public, {lasting}", "Last_Modified": changed,
                   "ETag": f'"{hashlib.sha256(body).hexdigest()[:32]}"'}
        if self.headers["If-None-Match"] == headers["ETag"]:
            return self.answer(304, **headers)
        if self.command == "GET":
            self.server.sent.append(path)
        self.answer(200, fault if isinstance(fault, bytes) else body,
                    Content_Type="application/octet-stream", **headers)

    def send_file(self, file):
        if not file.is_file():
            return self.answer(404)
        self.answer(200, length=file.stat().st_size, Cache_Control="public, max-age=31536000")
        with file.open("rb") as source:
            self.connection.sendfile(source)


class Channel(Server):
    """`folder` has the archives under their sha256. A fault may also be the bytes to send."""
    handler = ChannelHandler

    def __init__(self, folder, records, sharded=True, **options):
        super().__init__(folder, **options)
        self.url += "/conda-forge"
        self.sharded = sharded
        self.names, self.sent = {}, []
        self.publish(records)

    def publish(self, records):
        """Replaces all that it has. The shards that are thereby out of date are gone."""
        documents, compress = {}, zstandard.ZstdCompressor(1).compress
        for subdir in SUBDIRS:
            own = [fields for fields in records if fields["subdir"] == subdir]
            flat = json.dumps({"info": {"subdir": subdir}, **repodata(own)}).encode()
            documents[f"{subdir}/repodata.json"] = flat
            documents[f"{subdir}/repodata.json.zst"] = compress(flat)
            if self.sharded:
                documents.update(self._shards(subdir, own, compress))
        now = email.utils.formatdate(usegmt=True)
        self.documents = {path: (body, now) for path, body in documents.items()}
        self.archives = {f"{fields['subdir']}/{fields['fn']}": fields.get("sha256")
                         for fields in records}

    def _shards(self, subdir, records, compress):
        by_name, digests = collections.defaultdict(list), {}
        for fields in records:
            by_name[fields["name"]].append(fields)
        for name, builds in by_name.items():
            shard = compress(msgpack.packb(repodata(builds, bytes.fromhex)))
            digests[name] = hashlib.sha256(shard).digest()
            path = f"{subdir}/shards/{digests[name].hex()}.msgpack.zst"
            self.names[f"/conda-forge/{path}"] = name
            yield path, shard
        info = {"subdir": subdir, "base_url": "", "shards_base_url": "./shards/"}
        yield f"{subdir}/{SHARD_INDEX}", compress(
            msgpack.packb({"version": 1, "info": info, "shards": digests}))

    def downloads(self, glob):
        """The indexes and shards that it has sent whole."""
        return fnmatch.filter(self.sent, glob)

    def shard_of(self, name):
        """The path of the latest."""
        return [path for path, owner in self.names.items() if owner == name][-1]

    def take_shard_requests(self):
        """The paths of the shards that were asked for since the last call."""
        requests, self.requests = self.requests, []
        return [path for path, _ in requests if path in self.names]

    def take_names(self):
        """Likewise, the names of their packages, sorted."""
        return sorted(self.names[path] for path in self.take_shard_requests())
