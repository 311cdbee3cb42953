"""Small archives of each kind that cudabox reads."""
import hashlib
import io
import json
import subprocess
import tarfile
import zipfile


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def entry(name, kind, target=""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, target
    return info


def tar(files, compression="xz", extra=()):
    """Files that start with #! are executable. `extra` are entries with no contents."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for info in extra:
            archive.addfile(info)
        for name, contents in files.items():
            data = contents if isinstance(contents, bytes) else contents.encode()
            info = tarfile.TarInfo(name)
            info.size, info.mode = len(data), 0o755 if data.startswith(b"#!") else 0o644
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def tar_of(folder, *names):
    """Large, real trees, compressed as quickly as xz can."""
    return subprocess.run(["tar", "-C", folder, "-I", "xz -0 -T0", "-cf", "-", *names],
                          check=True, stdout=subprocess.PIPE).stdout


def deb(data_tar_xz):
    members = {"debian-binary": b"2.0\n", "control.tar.xz": tar({"./control": "Package: x\n"}),
               "data.tar.xz": data_tar_xz}
    return b"!<arch>\n" + b"".join(
        f"{name:<16}{0:<12}{0:<6}{0:<6}{100644:<8}{len(data):<10}`\n".encode()
        + data + b"\n" * (len(data) % 2) for name, data in members.items())


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return buffer.getvalue()


def conda(files, info):
    """`info` maps the names of files in info/ to their JSON."""
    def zstd(data):
        return subprocess.run(["zstd", "-q"], input=data, check=True, stdout=subprocess.PIPE).stdout
    about = {f"info/{name}": json.dumps(value) for name, value in info.items()}
    return zipped({"metadata.json": '{"conda_pkg_format_version": 2}',
                   "info-x.tar.zst": zstd(tar(about, "")), "pkg-x.tar.zst": zstd(tar(files, ""))})
