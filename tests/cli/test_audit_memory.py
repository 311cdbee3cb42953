"""The audit reads files in pieces. Each input here is larger than the memory that it may take."""
import json
import struct
import subprocess
import tarfile
import zipfile

import pytest

from harness.memory import within
from harness.samples import binaries

LIMIT, SIZE = 200_000_000, 230_000_000


def padded(path, data):
    path.write_bytes(data)
    with open(path, "r+b") as file:
        file.truncate(len(data) + SIZE)
    return path


def large_library(folder):
    """A real one, with its fat binaries moved to the end and followed by zeros."""
    data = bytearray((binaries() / "k.so").read_bytes())
    table, count = struct.unpack_from("<Q12xH", data, 40)
    for place in range(table + 24, table + 64 * count, 64):
        start, size = struct.unpack_from("<QQ", data, place)
        if size > 100 and data[start:start + 4] == b"\x50\xed\x55\xba":
            struct.pack_into("<QQ", data, place, len(data), size + SIZE)
            return padded(folder / "k.so", data + data[start:start + size])


def wheel(path):
    with zipfile.ZipFile(path.parent / "a.whl", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.write(path, path.name)
    return path.parent / "a.whl"


def tarball(path):
    with tarfile.open(path.parent / "a.tar.gz", "w:gz", compresslevel=1) as file:
        file.add(path, path.name)
    return path.parent / "a.tar.gz"


def static_library(folder):
    member = large_library(folder).read_bytes()[:100_000]
    size = len(member) + SIZE
    return padded(folder / "a.a", b"!<arch>\n%-16s%-32d%-10d`\n" % (b"k.o/", 0, size) + member)


def lz4(data):
    """The data and a zero, a copy of that zero for the rest, and a last few plain bytes."""
    def longer(length):
        return b"\xff" * (length // 255) + bytes([length % 255])
    return (b"\xff" + longer(len(data) + 1 - 15) + data + b"\0" + b"\1\0"
            + longer(SIZE - 1 - 5 - 19) + b"\x50" + bytes(5))


def fat_binary(folder, method):
    cubin = (binaries() / "k.cubin").read_bytes()
    if method == "lz4":
        flag, packed = 0x2000, lz4(cubin)
    else:
        flag, packed = 0x8000, subprocess.check_output(["zstd", "-c", padded(folder / "k", cubin)])
    image = struct.pack("<HHIQIIHHIIIQQQ", 2, 0x101, 64, len(packed), len(packed), 0, 0, 0, 80, 0, 0,
                        flag, 0, len(cubin) + SIZE) + packed
    (folder / "k.fatbin").write_bytes(struct.pack("<IHHQ", 0xba55ed50, 1, 16, len(image)) + image)
    return folder / "k.fatbin"


@pytest.mark.parametrize("make, images", [
    pytest.param(large_library, "sm_80 sm_90", id="library"),
    pytest.param(lambda tmp: wheel(large_library(tmp)), "sm_80 sm_90", id="wheel"),
    pytest.param(static_library, "sm_80 sm_90", id="static-library"),
    pytest.param(lambda tmp: wheel(tarball(static_library(tmp))), "sm_80 sm_90", id="nested"),
    pytest.param(lambda tmp: fat_binary(tmp, "lz4"), "sm_80", id="lz4"),
    pytest.param(lambda tmp: fat_binary(tmp, "zstd"), "sm_80", id="zstd"),
])
def test_a_large_file_is_audited_in_little_memory(project, tmp, make, images):
    (tmp / "spool").mkdir()
    done = within(LIMIT, project(seed=False), "audit", "--json", make(tmp), env={"TMPDIR": tmp / "spool"})
    [facts] = json.loads(done.stdout)["files"].values()
    assert facts["device"]["sets"] == [images] and not list((tmp / "spool").iterdir())


def test_having_no_room_to_unpack_is_not_taken_for_damage(project, tmp):
    said = project(seed=False).cudabox("audit", static_library(tmp), env={"TMPDIR": tmp / "absent"},
                                       status=2).stderr
    assert "name another folder in TMPDIR" in said and "cannot be audited" not in said


def test_a_run_and_verify_go_through_large_outputs_in_little_memory(project):
    app = project(files={"a.c": "int main() {}"}, build=f"""
        gcc -o a a.c; truncate -s {SIZE} a; head -c 16 /dev/urandom >>a
        tar -cf - a | gzip -1 >/out/a.tar.gz; mv a /out""")
    app.shell("true")
    within(LIMIT, app, "run")
    done = within(LIMIT, app, "verify", app.cell, status=1)
    assert f"member a, from byte {SIZE // 10}" in done.stdout + done.stderr
