"""[bundle]: one archive that runs wherever it is unpacked."""
import json
import os
import shutil
import subprocess

import pytest

from harness.archives import sha256
from harness.bundles import archive_of, files_in, run_alone, search_paths, unpack
from harness.extensions import NVRTC, OPENER, extension, shared_library
from harness.project import output_of, read_json, write_files
from harness.wheels import add_wheel

CELL = "gcc13-glibc2.28"
LZ4 = {"main.c": '#include <lz4.h>\n#include <stdio.h>\nint main() { printf("%d\\n", LZ4_versionNumber()); }'}
PRINTS_ANSWER = '#include <stdio.h>\nint answer(void); int main() { printf("%d\\n", answer()); }'
WITH_TOOLKIT = "-L/usr/local/cuda/lib64 -Wl,-rpath-link,/usr/local/cuda/lib64"


@pytest.fixture
def lz4_app(project):
    def create(build="mkdir /out/bin; gcc main.c -llz4 -o /out/bin/app", files=None, bundle=None, **sections):
        return project(build=build, files=LZ4 | (files or {}), host={"packages": "lz4-c"}, bundle=bundle or {},
                       **sections)
    return create


def decoys(tmp, *sonames):
    """A folder of libraries that end any program that loads them."""
    folder = tmp / "decoys"
    folder.mkdir()
    for soname in sonames:
        shared_library(folder, soname, "void _exit(int); __attribute__((constructor)) void end(void) { _exit(9); }")
    return folder


def test_a_bundle_runs_anywhere_on_its_own_libraries_and_leaves_the_outputs_alone(lz4_app, tmp):
    app = lz4_app(project={"name": "my app/1"}, files={"COPYING": "Ours.", "host.c": """
        #include <dlfcn.h>
        #include <stdio.h>
        int main(int n, char **words) {
            printf("%d\\n", ((int (*)())dlsym(dlopen(words[1], RTLD_NOW), "ask"))());
        }""", "plugin.c": "int LZ4_versionNumber(); int ask() { return LZ4_versionNumber(); }"}, build="""
        mkdir -p /out/bin "/out/libexec/a b/c" /out/lib/plugins /out/lib/pkgconfig
        gcc main.c -llz4 -Wl,--enable-new-dtags,-rpath,/opt/elsewhere -o "/out/libexec/a b/c/app"
        ln -s "../libexec/a b/c/app" /out/bin/app
        gcc host.c -ldl -o /out/bin/host
        gcc -shared -fPIC plugin.c -llz4 -o /out/lib/plugins/plugin.so
        ln -s lib/plugins/plugin.so /out/linked.so
        echo 'void _start() { __asm__("syscall" :: "a"(60), "D"(0)); }' | gcc -xc - -nostdlib -static-pie -o /out/static
        ! command -v patchelf""")
    said = app.run()
    name = f"my_app_1-{CELL}"
    assert archive_of(app).name == f"{name}.tar.zst" and f"{CELL}/{name}.tar.zst (" in said
    assert not list(app.out.rglob("liblz4*"))
    top = unpack(app, tmp / "else where $HOME")
    assert top.name == name

    version = app.pins("packages")["lz4-c"]["version"]
    number = "%d%02d%02d\n" % tuple(map(int, version.split(".")))
    hostile = {"LD_LIBRARY_PATH": decoys(tmp, "liblz4.so.1")}
    assert run_alone(top / "bin/app", **hostile) == number
    for plugin in ("lib/plugins/plugin.so", "linked.so"):
        assert run_alone(top / "bin/host", top / plugin, **hostile) == number
    assert search_paths(top / "bin/app") == {"RPATH": ["$ORIGIN/../../../lib"]}
    assert (top / "static").read_bytes() == (app.out / "static").read_bytes()
    app.cudabox("audit", "--glibc", "2.28", archive_of(app))

    licences = top / "share/licenses/bundled"
    assert "Yann Collet" in (licences / "lz4-c/lib/LICENSE").read_text()
    assert (licences / "source/COPYING").read_text() == "Ours."
    assert f"is from lz4-c {version}" in (licences / "NOTICE").read_text()
    sbom = read_json(top / f"share/sbom/{name}.cdx.json")
    hashes = {file["name"]: file["hashes"][0]["content"] for file in sbom["metadata"]["component"]["components"]}
    assert f"lib/liblz4.so.{version}" in hashes
    assert hashes == {path: sha256((top / path).read_bytes()) for path in hashes}
    assert {part["name"] for part in sbom["components"]
            if {"name": "cudabox:bundled", "value": "yes"} in part["properties"]} == {"lz4-c"}

    top = top.rename(tmp / "moved")
    module = output_of("bash", "-ec", """. /usr/share/lmod/lmod/init/bash; module use "$1/share/modulefiles"
        module load my_app_1; app; echo "$MY_APP_1_ROOT:$PKG_CONFIG_PATH:$LD_LIBRARY_PATH" """, "-", top,
                       env={"PATH": "/usr/bin:/bin", "HOME": tmp})
    assert module == f"{number}{top}:{top}/lib/pkgconfig:\n"


def test_a_bundle_is_on_record_and_stays_up_to_date(lz4_app):
    app = lz4_app(test={"clean": "yes", "run": "test -e /out/lib/liblz4.so.1; /out/bin/app"})
    [cell] = app.json("run")["cells"]
    archive, first = archive_of(app), archive_of(app).read_bytes()
    assert cell["bundle"] == app.manifest["bundle"]
    assert (cell["bundle"]["file"], cell["bundle"]["sha256"]) == (archive.name, sha256(first))
    for report in ("report.md", "report.html", "junit.xml"):
        assert archive.name in (app.dir / "cudabox-out" / report).read_text()
    subjects = json.loads(app.cudabox("sbom", "--slsa", app.cell).stdout)["subject"]
    assert {"name": archive.name, "digest": {"sha256": sha256(first)}} in subjects
    assert "up to date" in app.run()

    app.edit("test -e", "test -f")
    assert "reused" in app.run() and archive.read_bytes() == first
    app.cudabox("test")
    assert "identical" in app.cudabox("verify", app.cell).stderr
    archive.unlink()
    assert archive.name in app.cudabox("verify", app.cell, status=1).stderr
    assert "up to date" not in app.run() and archive.read_bytes() == first
    assert not (app.cell / "saved").exists()

    archive.write_bytes(b"mine")
    assert app.json("verify", app.cell, status=1)["verdict"] == "outputs changed"
    app.run()
    assert archive.read_bytes() == first and (app.cell / "saved" / archive.name).read_bytes() == b"mine"

    before = shutil.copy(app.cell / "manifest.json", app.dir.parent)
    app.edit("gcc main.c", "false; gcc main.c")
    app.run(status=1)
    assert not archive.exists() and (app.cell / "previous" / archive.name).read_bytes() == first
    app.edit("false; gcc main.c", "gcc main.c")
    app.edit("[bundle]", "[bundle]\nenabled = no")
    app.run("--no-test")
    assert [path.parent.name for path in app.cell.rglob("*.tar.zst")] == ["saved"]
    assert archive.name in app.cudabox("diff", before, app.cell, status=1).stdout


def test_verify_keeps_both_bundles_if_only_they_differ(lz4_app):
    app = lz4_app(build="gcc main.c -llz4 -o /out/app; cat /proc/sys/kernel/random/uuid >LICENSE")
    app.run()
    result = app.json("verify", app.cell, status=1)
    [difference] = result["differences"]
    assert result["verdict"] == "outputs differ" and "source/LICENSE" in difference["where"]
    kept, name = app.dir / result["kept"], archive_of(app).name
    assert (kept / "recorded" / name).read_bytes() == archive_of(app).read_bytes() != (
        kept / "rebuilt" / name).read_bytes()


def test_the_bytes_depend_on_no_user_folder_or_job_count(lz4_app, tmp):
    def create(name):
        return lz4_app(name=name, project={"name": "app"}, env={"TAR_OPTIONS": "--bogus", "ZSTD_CLEVEL": "1"},
                       build="gcc main.c -llz4 -o /out/app; seq 3000000 >/out/numbers; ln /out/app /out/twin")
    first, second = create("first"), create("sec ond")
    first.run("--jobs", "1")
    second.lock.write_text(first.lock.read_text())
    store = second.own_store()
    second.as_ordinary_user()
    second.run("--jobs", "3", "--out", "cudabox-out", umask=0o077, env={"TZ": "Asia/Tokyo", "CUDABOX_STORE": store})
    assert archive_of(first).read_bytes() == archive_of(second).read_bytes()


def test_gccs_newer_libraries_go_in_and_the_bundle_runs_on_older_systems_than_the_outputs(project, tmp):
    app = project(host={"cxx_runtime": "full"}, bundle={}, build="g++ -fopenmp main.cpp -o /out/app", files={
        "main.cpp": """#include <iostream>
        #include <omp.h>
        int main() { std::cout << (omp_get_supported_active_levels() > 0) << std::endl; }"""})
    app.run()
    top = unpack(app, tmp / "there")
    assert run_alone(top / "app", LD_LIBRARY_PATH=decoys(tmp, "libstdc++.so.6", "libgomp.so.1")) == "1\n"
    assert {"libstdc++.so.6", "libgomp.so.1"} <= set(app.manifest["bundle"]["libraries"])
    assert not [name for name in files_in(top / "lib") if name.startswith(("libc.", "libm.", "libpthread", "ld-"))]
    assert "GCC RUNTIME LIBRARY EXCEPTION" in "".join(
        path.read_text() for path in top.glob("share/licenses/bundled/libgomp/**/*") if path.is_file())
    systems = app.manifest["bundle"]["systems"]
    assert systems[0] in ("RHEL 7", "RHEL 8")
    assert app.json("audit", "--glibc", "2.28", archive_of(app))["total"]["runs_on"]["systems"] == systems

    app.edit("[bundle]", "[bundle]\nexclude = libstdc++*")
    assert "runs on RHEL 10, Debian 13, Ubuntu 24.04 and newer, given libstdc++.so.6" in app.run()
    # The bare root has a libstdc++ too, so only a symbol version shows that this program gets the wrong one.
    app.edit("libstdc++*", "libgomp*")
    app.edit("-o /out/app", "-o /out/app; echo payload >>/out/app")
    assert "app would not find lib/libstdc++.so.6" in app.run(status=1)


def test_exclude_leaves_a_library_to_the_target_with_all_that_only_it_needs(project, tmp):
    app = project(host={"packages": "libpng"}, bundle={}, build="gcc main.c -lpng -o /out/app",
                  files={"main.c": "int png_access_version_number(); int main() { png_access_version_number(); }"})
    app.run()
    assert app.manifest["bundle"]["libraries"] == ["libpng16.so.16", "libz.so.1"]
    run_alone(unpack(app, tmp / "whole") / "app", LD_LIBRARY_PATH=decoys(tmp, "libz.so.1"))
    app.edit("[bundle]", "[bundle]\nexclude = libpng*, libmpi.so.*")
    said = app.run()
    assert "'exclude' has libmpi.so.*, which fits no library" in said and "has libpng*" not in said
    assert "and newer, given libpng16.so.16; any x86-64 processor" in said
    assert not (unpack(app, tmp / "part") / "lib").exists()


def test_a_library_that_is_nowhere_fails_the_bundle_until_it_is_excluded(project, tmp):
    app = project(bundle={}, build="gcc main.c site/libsite.so -o /out/app; rm -r site", files={
        "main.c": PRINTS_ANSWER, "site/libsite.so": shared_library(tmp, "libsite.so.2", "int answer() { return 7; }")})
    said = app.run(status=1)
    assert "app needs libsite.so.2, which is neither" in said and "add libsite.so.2 to 'exclude' in [bundle]" in said
    assert not list(app.cell.glob("*.zst"))
    app.edit("[bundle]", "[bundle]\nexclude = libsite.so.2")
    assert "fits no library" not in app.run()
    assert run_alone(unpack(app, tmp / "there") / "app", LD_LIBRARY_PATH=tmp) == "7\n"


def test_a_file_with_data_at_its_end_is_not_patched_and_the_cure_works(lz4_app, tmp):
    app = lz4_app(build="mkdir /out/bin; gcc main.c -llz4 -o /out/bin/app; echo payload >>/out/bin/app")
    said = app.run(status=1)
    flag = "-Wl,--disable-new-dtags,-rpath,'$ORIGIN/../lib'"
    assert "bin/app would not find lib/liblz4.so.1, and cannot be patched, since it has data at its end" in said
    assert flag in said
    app.edit("-llz4", f"-llz4 {flag}")
    app.run()
    program = unpack(app, tmp / "there") / "bin/app"
    assert program.read_bytes() == (app.out / "bin/app").read_bytes()
    run_alone(program, LD_LIBRARY_PATH=decoys(tmp, "liblz4.so.1"))


def test_outputs_keep_their_names_and_their_own_libraries(lz4_app, tmp):
    app = lz4_app(files={"user.c": PRINTS_ANSWER}, build="""
        mkdir /out/lib64 /out/bin; ln -s lib64 /out/lib
        echo 'int LZ4_versionNumber(); int answer() { return !!LZ4_versionNumber(); }' |
            gcc -shared -fPIC -xc - -llz4 -o /out/lib64/libown.so
        gcc user.c -L/out/lib64 -lown -o /out/bin/app""")
    app.run()
    top = unpack(app, tmp / "there")
    assert files_in(top / "lib64") == ["libown.so"] and (top / "lib-2/liblz4.so.1").exists()
    assert run_alone(top / "bin/app", LD_LIBRARY_PATH=decoys(tmp, "liblz4.so.1", "libown.so")) == "1\n"
    app.edit("mkdir /out/lib64", "touch /out/share; mkdir /out/lib64")
    assert "an output is in the way of the bundle's share/" in app.run(status=1)


def test_nvidias_libraries_stay_as_they_are_and_still_find_each_other_first(project, site, tmp):
    """As NVIDIA's own archives have them: with a RUNPATH, which yields to LD_LIBRARY_PATH."""
    def library(soname, text, *flags):
        return shared_library(tmp, soname, text, "-Wl,--enable-new-dtags,-rpath,$ORIGIN,--no-as-needed", *flags)
    files = {"libnvrtc-builtins.so.12.6": library("libnvrtc-builtins.so.12.6", ""),
             "libnvrtc-builtins.alt.so.12.6": library("libnvrtc-builtins.alt.so.12.6", ""),
             "libnvrtc.so.12": library("libnvrtc.so.12", OPENER % ("part", '!!dlopen("libnvrtc-builtins.so.12.6", 2)')),
             "libcublasLt.so.12": library("libcublasLt.so.12", "int light() { return 6; }")}
    files["libcublas.so.12"] = library(
        "libcublas.so.12", "int light(), part(); int answer() { return light() + part(); }",
        tmp / "libcublasLt.so.12", tmp / "libnvrtc.so.12", "-l:libz.so.1")
    site.add_mock_toolkit()
    for component, start in (("cuda_nvrtc", "libnvrtc"), ("libcublas", "libcublas")):
        site.add_component("12.6.3", component, "12.6.85",
                           {f"lib/{name}": data for name, data in files.items() if name.startswith(start)})
    app = project(nvidia=site, cuda={**NVRTC, "libraries": "cublas, nvrtc"}, bundle={}, files={"main.c": PRINTS_ANSWER},
                  build=f"gcc main.c {WITH_TOOLKIT} -l:libcublas.so.12 -Wl,--no-as-needed -ldl -o /out/app",
                  test={"clean": "yes", "run": "test ! -e /usr/lib64/libcublas.so.12; /out/app"})
    app.run()
    top = unpack(app, tmp / "there")
    del files["libnvrtc-builtins.alt.so.12.6"]
    assert {path.name: path.read_bytes() for path in top.glob("lib/lib[cn]*")} == files
    assert run_alone(top / "app", LD_LIBRARY_PATH=decoys(tmp, "libz.so.1", *files)) == "7\n"
    licences = top / "share/licenses/bundled"
    assert (licences / "libcublas/LICENSE").read_text() == "libcublas" and list(licences.glob("libzlib/*"))


def test_only_what_nvidias_licence_lists_is_passed_on(project, site, tmp):
    code = "".join(f"int f{n}(int x) {{ return x * {n}; }}" for n in range(100)) + "int answer() { return 7; }"
    site.add_mock_toolkit()
    site.add_component("12.6.3", "libnvfatbin", "12.6.85", {
        "lib/libnvfatbin.so.12": shared_library(tmp, "libnvfatbin.so.12", "int answer() { return 7; }")})
    site.add_component("12.6.3", "cuda_cupti", "12.6.85", {
        "lib/libcupti.so.12": shared_library(tmp, "libcupti.so.12", code),
        "lib/libnvperf_host.so": shared_library(tmp, "libnvperf_host.so"),
        "lib/stubs/libcupti.so": shared_library(tmp, "libcupti.so.12", "int stub;"),
        "include/cupti.h": os.urandom(99).hex(), "include/cuda_fp16.h": os.urandom(99).hex()})
    app = project(nvidia=site, cuda={**NVRTC, "libraries": "nvfatbin, cupti"}, bundle={},
                  files={"main.c": PRINTS_ANSWER},
                  build=f"gcc main.c {WITH_TOOLKIT} -l:libnvfatbin.so.12 -o /out/app; cd /usr/local/cuda; :")
    said = app.run(status=1)
    assert "app needs NVIDIA's libnvfatbin.so.12, which its licence does not let you pass on" in said
    assert "add libnvfatbin.so.12 to 'exclude'" in said

    app.edit("libnvfatbin.so.12", "libcupti.so.12")
    for command, refusal in [
            ("cp include/cupti.h /out/renamed", "/out/renamed is NVIDIA's cupti.h, which its licence"),
            ("cp lib64/stubs/libcupti.so /out", "/out/libcupti.so is NVIDIA's stub of libcupti.so"),
            ("cp bin/nvcc /out", "/out/nvcc is NVIDIA's nvcc"),
            ("strip lib64/libcupti.so.12 -o /out/libcupti.so.12", "is a changed copy of NVIDIA's libcupti.so.12")]:
        app.edit("; :", f"; {command}")
        assert refusal in app.run(status=1)
        app.edit(f"; {command}", "; :")

    app.edit("; :", "; cp include/cuda_fp16.h lib64/libcupti.so.12 /out")
    said = app.run()
    assert "may open NVIDIA's libnvperf_host.so" in said and "given libnvperf_host.so; any x86-64 processor" in said
    top = unpack(app, tmp / "there")
    assert run_alone(top / "app") == "7\n" and not list(top.rglob("libnvperf*"))
    assert (top / "share/licenses/bundled/cuda_cupti/LICENSE").read_text() == "cuda_cupti"


def test_a_library_of_a_wheel_goes_in_with_the_wheels_licence(project, tmp):
    inner = shared_library(tmp, "libinner.so", "int inner() { return 7; }")
    outer = shared_library(tmp, "libouter.so", "int inner(); int answer() { return inner(); }",
                           tmp / "libinner.so", "-Wl,-rpath,$ORIGIN/../../inner/lib")
    add_wheel(tmp / "index", "cudabox-test-outer", "1.0", {
        "outer/lib/libouter.so": outer, "inner/lib/libinner.so": inner,
        "cudabox_test_outer-1.0.dist-info/licenses/TERMS": "Theirs."})
    app = project(host={"pip": "cudabox-test-outer", "pip_index": tmp / "index"}, bundle={},
                  files={"main.c": PRINTS_ANSWER}, build="gcc main.c $CUDABOX_WHEELS/outer/lib/libouter.so -o /out/app")
    app.run()
    top = unpack(app, tmp / "there")
    assert run_alone(top / "app", LD_LIBRARY_PATH=decoys(tmp, "libouter.so", "libinner.so")) == "7\n"
    assert search_paths(top / "lib/libouter.so") == {"RPATH": ["$ORIGIN"]}
    assert (top / "share/licenses/bundled/cudabox_test_outer/licenses/TERMS").read_text() == "Theirs."


def test_there_must_be_something_to_bundle_besides_a_wheel(project, tmp):
    assert "nothing to bundle: the build left nothing in /out" in project(name="empty", bundle={}).run(status=1)
    app = project(wheel={}, bundle={}, files=extension("", "", "return PyLong_FromLong(7);"))
    assert "left only its wheel" in app.run(status=1)
    app.edit("build = true", "build = echo 'int main() {}' | gcc -xc - -o /out/app")
    app.run()
    top = unpack(app, tmp / "there")
    assert list(app.out.glob("*.whl")) and sorted(path.name for path in top.iterdir()) == ["app", "share"]


def test_paths_mode_makes_and_checks_a_bundle_too(lz4_app, tmp):
    app = lz4_app(test={"clean": "yes", "run": "/out/bin/app"})
    app.run("--isolation", "paths")
    top = unpack(app, tmp / "there")
    run_alone(top / "bin/app", LD_LIBRARY_PATH=decoys(tmp, "liblz4.so.1"))
    assert subprocess.run(["grep", "-rq", app.env["CUDABOX_STORE"], top]).returncode == 1
    app.cudabox("verify", app.cell)
    # The host's own liblz4 must not pass for the bundle's.
    write_files(app.dir, {"tail": "payload"})
    app.edit("-o /out/bin/app", "-o /out/bin/app; cat tail >>/out/bin/app")
    assert "would not find lib/liblz4.so.1" in app.run("--isolation", "paths", status=1)
