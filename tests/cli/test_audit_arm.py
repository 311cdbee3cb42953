"""`cudabox audit` on files for aarch64, alone and among those for x86_64."""
import shutil
import zipfile

import pytest

from harness.arm_files import arm_files, gcc
from harness.project import Project, output_of, write_files


@pytest.fixture
def app(tmp):
    return Project(tmp)


def build(compiler, folder, *arguments):
    folder.mkdir(exist_ok=True)
    output_of(compiler, "-fPIC", *arguments, cwd=folder)


def test_nvidias_arm_wheel_shows_its_code_systems_and_jetsons(app):
    [wheel] = arm_files().glob("wheels/*nvjpeg*")
    found = app.json("audit", wheel, "--glibc", "2.28", "--arch", "90", "--dispatch")
    [facts] = [facts for path, facts in found["files"].items() if path.endswith("libnvjpeg.so.13")]
    assert (facts["kind"], facts["platform"]) == ("library", "aarch64")
    assert {"90", "110", "121"} <= set(facts["runs_on"]["gpus"])
    assert [name.split()[0] for name in facts["runs_on"]["systems"]] == ["RHEL", "Debian", "Ubuntu", "JetPack"]
    assert "not_seen" not in found["total"] and "platforms" not in found
    assert "sm_110 (Jetson Thor)" in app.cudabox("audit", wheel).stdout
    assert "cannot run on sm_72" in app.cudabox("audit", wheel, "--arch", "72", status=1).stderr


def test_each_kind_of_arm_file_is_read(app):
    kinds = {"program": "program", "lib.o": "object", "libcudart_static.a": "static library"}
    files = app.json("audit", *kinds, cwd=arm_files())["files"]
    assert {name: facts["kind"] for name, facts in files.items()} == kinds
    assert {facts["platform"] for facts in files.values()} == {"aarch64"}
    assert "libanswer.so" in files["program"]["needs"]


def test_libraries_are_looked_up_only_among_those_of_the_same_machine(app, tmp):
    build("gcc", tmp / "mixed", "-shared", "-o", "libanswer.so", arm_files() / "lib.c")
    build("gcc", tmp / "mixed", "-o", "x86", arm_files() / "main.c", "-L.", "-lanswer", "-Wl,-rpath,$ORIGIN")
    build(gcc(), tmp / "mixed", "-o", "arm", arm_files() / "main.c", f"-L{arm_files()}/lib", "-lanswer",
          "-Wl,-rpath,$ORIGIN")
    found = app.json("audit", "mixed", "--glibc", "2.39")
    totals = {name: sums["total"] for name, sums in found["platforms"].items()}
    assert totals["aarch64"]["not_seen"] == ["libanswer.so"] and "not_seen" not in totals["x86_64"]
    assert "JetPack 4" in totals["aarch64"]["runs_on"]["systems"]
    assert "JetPack" not in str(totals["x86_64"]) and found["total"] == totals["x86_64"]
    assert app.cudabox("audit", "mixed").stdout.count("all together") == 2


@pytest.mark.parametrize("machine, status", [("aarch64", 0), ("x86_64", 1)])
def test_a_wheel_must_hold_what_its_tag_says(app, tmp, machine, status):
    name = f"a-1-py3-none-manylinux_2_28_{machine}.whl"
    with zipfile.ZipFile(tmp / name, "w") as wheel:
        wheel.write(arm_files() / "lib/libanswer.so", "a.so")
    said = app.cudabox("audit", name, "--glibc", "2.28", status=status).stderr
    assert (f"a.so is for AArch64, but {name} is for x86-64" in said) == bool(status)


def test_a_static_library_of_both_machines_passes_no_check(app, tmp):
    shutil.copy(arm_files() / "lib.o", tmp / "arm.o")
    build("gcc", tmp, "-c", arm_files() / "lib.c")
    output_of("ar", "rcS", "both.a", "arm.o", "lib.o", cwd=tmp)
    assert "is for several processors" in app.cudabox("audit", "both.a", "--glibc", "2.28", status=1).stderr


def test_arms_libgcc_has_versions_of_its_own(app, tmp):
    write_files(tmp, {"map": "GCC_11.0 { answer; };"})
    build(gcc(), tmp, "-shared", "-Wl,--version-script=map,-soname,libgcc_s.so.1", "-o", "gcc.so",
          arm_files() / "lib.c")
    build(gcc(), tmp, "-shared", "-nostdlib", "-o", "a.so", arm_files() / "main.c", "gcc.so")
    assert "RHEL 9" in app.json("audit", "a.so", "--glibc", "2.34")["total"]["runs_on"]["systems"]
    assert "needs GCC_11.0" in app.cudabox("audit", "a.so", "--glibc", "2.28", status=1).stderr
