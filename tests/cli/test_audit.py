"""`cudabox audit`, and the same audit of every run's outputs."""
import gzip
import re
import shutil
import struct

import pytest

from harness.archives import tar, zipped
from harness.paths import BINARY
from harness.project import KERNEL, PROGRAM, output_of, write_files
from harness.samples import binaries

NEW_CXX = "#include <sstream>\nint main() { std::stringstream s; }"


@pytest.fixture
def samples():
    return binaries()


@pytest.fixture
def audit(project, samples):
    app = project(seed=False)
    return lambda *arguments, **options: app.cudabox("audit", *arguments, cwd=samples, **options)


def test_a_program_is_described(audit):
    text = audit("sm_80").stdout
    for line in (r"sm_80  program", r"GLIBC +2\.\d+, for \w+", r"systems +RHEL \d, Debian",
                 r"needs +.*libc\.so\.6", r"code +sm_52 \d+ B, sm_80 [\d.]+ kB",
                 r"GPUs +sm_80 \(A100\) to sm_89 \(L40\)", r"driver +525\.60\.13"):
        assert re.search(line, text), line


@pytest.mark.parametrize("file, option, value, fault", [
    ("sm_80", "--arch", "80,8.6", None),
    ("sm_80", "--arch", "75", "cannot run on sm_75: it has only sm_80"),
    ("sm_80", "--arch", "90", "cannot run on sm_90"),
    ("sm_80", "--arch", "80+ptx", "has no PTX for newer GPUs"),
    ("compute_80", "--arch", "80+ptx,120", None),
    ("sm_90a", "--arch", "90", None),
    ("compute_90a", "--arch", "100", "cannot run on sm_100"),
    ("mixed.a", "--arch", "90", "only some of the kernels of mixed.a run on sm_90"),
    ("sm_80", "--driver", "525", None),
    ("sm_80", "--driver", "470.57.02", "needs driver 525.60.13, not 470.57.02"),
    ("compute_80", "--driver", "535", "needs driver 555.42.02"),
    ("sm_80", "--glibc", "2.28", None),
    ("sm_80", "--glibc", "2.12", "needs GLIBC_2.1"),
    (BINARY, "--arch", "80", "no device code at all"),
], ids=str)
def test_options_make_it_a_check(audit, file, option, value, fault):
    said = audit(file, option, value, status=1 if fault else 0).stderr
    assert fault in said if fault else said == ""


def test_wheels_and_folders_are_entered_and_links_are_not(project, samples, tmp):
    write_files(tmp / "d", {"x.whl": zipped({"p/é.so": (samples / "sm_80").read_bytes()}), "t": ""})
    (tmp / "d/link").symlink_to(samples / "sm_80")
    assert list(project(seed=False).json("audit", "d", cwd=tmp)["files"]) == ["d/x.whl/p/é.so"]


@pytest.mark.parametrize("name", ["sm_80", "compute_80", "mixed.a"])
def test_a_damaged_file_gets_a_message(audit, samples, tmp, name):
    data = (samples / name).read_bytes()
    write_files(tmp, {name: data[:len(data) * 3 // 4]})
    assert "cannot be audited: " in audit(tmp / name, status=1).stderr


@pytest.mark.parametrize("arguments, message", [
    (["absent"], "No such file"), (["/dev/null"], "is not a file"),
    (["/etc/passwd"], "nothing to audit"), (["sm_80", "--glibc", "el7"], "--glibc takes")])
def test_wrong_use_is_refused(audit, arguments, message):
    assert message in audit(*arguments, status=2).stderr


def test_a_run_records_its_audit_and_says_where_the_outputs_run(project):
    app = project(cuda={"version": "12.6", "arch": "80+ptx"}, host={"glibc": "2.17"},
                  files={"a.cu": PROGRAM}, build="nvcc -o /out/a a.cu")
    assert re.search(r"runs on +RHEL 7, .*\n +sm_80 \(A100\) and newer, from driver 525", app.run())
    assert app.manifest["audit"]["a"]["device"]["sets"] == ["compute_80 sm_80"]


@pytest.mark.parametrize("build, message", [
    ("nvcc -arch=sm_90 -c -o /out/k.o k.cu", "k.o cannot run on sm_80"),
    ("gcc -o /out/a a.c -Wl,-rpath,$CUDA_HOME/lib64/stubs/", "would find a stub"),
    ("cp $CUDA_HOME/lib64/stubs/libcuda.so /out/renamed.so", "a copy of the driver's libcuda.so.1"),
    ("g++ -o /out/a new.cpp -nostdlib++ /usr/lib64/libstdc++.so.6", "needs GLIBCXX_3.4.26 for _ZNSt"),
    ("printf '\\177ELF broken' >/out/a", "a cannot be audited"),
    ("nvcc -c k.cu; ar rc k.a k.o; head -c -999 k.a >/out/k.a", "k.a cannot be audited"),
    ("cp foreign /out", "foreign needs GLIBC_2.34 for "),
])
def test_the_audit_fails_a_cell(project, build, message):
    app = project(cuda={"version": "12.6", "arch": "80"}, build=build, files={
        "k.cu": KERNEL, "a.c": "int main() {}", "new.cpp": NEW_CXX})
    if "foreign" in build:
        maker = project("maker", host={"glibc": "2.34"}, files={"a.c": "int main() {}"},
                        build="gcc -o /out/foreign a.c")
        maker.run()
        shutil.copy(maker.out / "foreign", app.dir)
    assert message in app.run(status=1) and app.record["result"] == "failed"


@pytest.mark.parametrize("sections, build, note", [
    ({"host": {"cxx_runtime": "full"}}, "g++ -o /out/a new.cpp", "a needs GLIBCXX_3.4.26"),
    ({}, "g++ -o /out/a new.cpp -Wl,-rpath,/build/src; echo data >>/out/a", "a folder of the box"),
    ({}, "gcc -shared -o libown.so -xc /dev/null; g++ -o /out/a new.cpp -Wl,--no-as-needed -L. "
         "-lown; rm libown.so", "cannot run on this host: it has no libown.so"),
])
def test_lesser_findings_are_notes(project, sections, build, note):
    assert note in project(build=build, files={"new.cpp": NEW_CXX}, **sections).run()


def test_the_run_says_when_the_hosts_libstdcxx_is_too_old(project, tmp):
    app = project(host={"cxx_runtime": "full"}, files={"new.cpp": NEW_CXX},
                  build="g++ -o /out/a new.cpp")
    app.shell("mkdir old; cp -L /opt/cudabox/baseline/lib/libstdc++.so.6 old")
    old = shutil.move(app.dir / "old", tmp)
    assert "its libstdc++ lacks GLIBCXX_3.4.26" in app.run(env={"LD_LIBRARY_PATH": old})
    assert "GLIBCXX_3.4.26" in output_of("readelf", "-V", app.out / "a")


def zip_with(files, flags=0, method=0):
    """The first member claims those flags and that compression method."""
    data = bytearray(zipped(files))
    for at in (6, data.index(b"PK\1\2") + 8):
        struct.pack_into("<HH", data, at, flags, method)
    return bytes(data)


TEMPLATE = ".version 7.0\n.target %s\n.visible .entry k()\n{\nret;\n}\n"
SOUND_DATA = {
    "locked.zip": zip_with({"a": "0" * 40}, flags=1),
    "deflate64.zip": zip_with({"a": "0" * 40}, method=9),
    "text.tar.gz": gzip.compress(b"no tar archive\n" * 99),
    "pointer.whl": b"a stand-in for a large file\n",
    "format.ptx": TEMPLATE % "{arch}",
    "printf.ptx": TEMPLATE % "sm_%d",
}


@pytest.mark.parametrize("name", SOUND_DATA)
def test_data_that_cannot_be_looked_into_fails_only_a_check(audit, tmp, name):
    write_files(tmp, {"a.whl": zipped({name: SOUND_DATA[name]})})
    assert f"a.whl/{name} is not audited: " in audit(tmp / "a.whl").stderr
    assert "is not audited: " in audit(tmp / "a.whl", "--glibc", "2.28", status=1).stderr


def test_such_data_passes_a_cell_and_is_no_cpu_build(project):
    app = project(cuda="12.6", build="cp data/* /out",
                  files={f"data/{name}": data for name, data in SOUND_DATA.items()})
    said = app.run()
    assert "is not audited: " in said and "runs on" not in said
    assert {facts["kind"] for facts in app.manifest["audit"].values()} == {"unread"}


@pytest.mark.parametrize("name, data", [
    ("locked.zip", zip_with({"a": "0" * 40, "b.so": "\177ELF broken"}, flags=1)),
    ("deflate64.zip", zip_with({"a": "0" * 40, "b.so": "\177ELF broken"}, method=9)),
    ("cut.zip", SOUND_DATA["locked.zip"][:-30]),
    ("cut.tar.gz", tar({"a": "text"}, "gz")[:-30]),
    ("cut.whl", zipped({"a": "text"})[:-30]),
    ("empty.whl", b""),
], ids=lambda value: value if isinstance(value, str) else "")
def test_damage_is_not_taken_for_such_data(audit, tmp, name, data):
    write_files(tmp, {name: data})
    assert "cannot be audited: " in audit(tmp / name, status=1).stderr
