"""A program or library finds the libraries that were installed with it."""
import os
import re
import shutil
import tarfile

import pytest

from harness.project import KERNEL, output_of

SOURCES = {
    "low.c": "int low(void) { return 40; }",
    "high.c": "int low(void); int high(void) { return low() + 2; }",
    "main.c": '#include <stdio.h>\nint high(void); char zeros[1 << 24];\n'
              'int main(int n, char **words) { printf("%d\\n", high() + zeros[n << 20]); }',
}
CMAKE = """cmake_minimum_required(VERSION 3.20)
project(a C)
add_library(low SHARED low.c)
set_target_properties(low PROPERTIES VERSION 1.2.3 SOVERSION 1)
add_library(high SHARED high.c)
target_link_libraries(high PRIVATE low)
add_executable(main main.c)
target_link_libraries(main high)
install(TARGETS low high main LIBRARY DESTINATION lib64)
"""
MESON = """project('a', 'c')
low = shared_library('low', 'low.c', version: '1.2.3', install: true)
high = shared_library('high', 'high.c', link_with: low, install: true)
executable('main', 'main.c', link_with: high, install: true)
"""
LIBRARIES = "gcc -shared -fPIC low.c -o liblow.so; gcc -shared -fPIC high.c -L. -llow -o libhigh.so\n"
PROGRAM = "gcc main.c -L. -lhigh -Wl,-rpath-link,. -o main"
BUILDS = {
    "cmake": {"host": {"tools": "cmake, ninja"},
              "build": "cmake -B /build/b -G Ninja -DCMAKE_INSTALL_PREFIX=/out; ninja -C /build/b install"},
    "cmake, collected": {"host": {"tools": "cmake, ninja"},
                         "build": "cmake -B /build/b -G Ninja; ninja -C /build/b; cudabox-collect /build/b"},
    "meson": {"host": {"tools": "meson, ninja"},
              "build": "meson setup /build/b --prefix /out; ninja -C /build/b install"},
    "one folder": {"build": f"{LIBRARIES}{PROGRAM} -no-pie; cp main *.so /out"},
    "libraries given by path": {"build": """
        mkdir /out/lib; echo 'V1 { global: low; };' >map
        gcc -shared -fPIC low.c -Wl,--version-script,map -o liblow.so
        gcc -shared -fPIC high.c ./liblow.so -o /out/lib/libhigh.so
        gcc main.c /out/lib/libhigh.so -Wl,--allow-shlib-undefined -o /out/main; cp liblow.so /out/lib"""},
    "no link for the SONAME": {"build": LIBRARIES.replace("low.c", "low.c -Wl,-soname,liblow.so.7")
                               + f"ln -s liblow.so liblow.so.7; {PROGRAM}; cp main *.so /out"},
    "no spare entry, on glibc 2.17": {
        "host": {"glibc": "2.17"},
        "build": f"{LIBRARIES}{PROGRAM} -pie -fPIE; cp main *.so /out".replace(
            "gcc", "gcc -Wl,--spare-dynamic-tags=0")},
    "an RPATH into the box": {"build": f"{LIBRARIES}{PROGRAM} -Wl,--enable-new-dtags,-rpath,/out/lib\n"
                                       "mkdir /out/{bin,lib}; cp main /out/bin; cp *.so /out/lib"},
}


def rpath_of(path):
    return re.findall(r"R\w*PATH.*\[(.*)\]", output_of("readelf", "-d", path))


@pytest.mark.parametrize("name", BUILDS)
def test_a_program_runs_in_the_test_and_wherever_the_outputs_go(project, tmp, name):
    app = project(files=SOURCES | {"CMakeLists.txt": CMAKE, "meson.build": MESON}, **BUILDS[name],
                  test={"clean": "yes", "run": "test $($(find /out -name main)) = 42"})
    assert "a folder of the box" not in app.run()
    moved = shutil.copytree(app.out, tmp / "moved", symlinks=True)
    [main] = moved.rglob("main")
    assert output_of(main) == "42\n"

    # Those who package it go on to strip it, and to link to its libraries.
    [high] = moved.rglob("libhigh.so")
    assert output_of("sh", "-c", 'strip "$@" 2>&1 && readelf -a "$@" 2>&1 >/dev/null', "-", main, high) == ""
    output_of("gcc", app.dir / "main.c", high, f"-Wl,-rpath,{high.parent}", "-o", tmp / "relinked")
    assert output_of(main) == output_of(tmp / "relinked") == "42\n"


def test_nvccs_program_finds_its_library_repeatably_for_an_ordinary_user(project):
    app = project(cuda="12.6", files={"k.cu": KERNEL + "int f() { return 0; }",
                                      "m.cpp": "int f(); int main() { return f(); }"},
                  build="mkdir /out/{bin,lib}; nvcc -shared -Xcompiler -fPIC k.cu -o /out/lib/libk.so\n"
                        "nvcc m.cpp -L/out/lib -lk -o /out/bin/m; chmod -R a-w /out/*")
    app.shell("true")
    app.own_store()
    app.as_ordinary_user()
    app.run()
    output_of(app.out / "bin/m")
    assert app.manifest["audit"]["bin/m"]["rpath"] == ["$ORIGIN/../lib"]
    assert app.json("verify", app.cell)["verdict"] == "identical"


def test_only_files_that_cannot_find_a_sibling_change(project):
    app = project(files=SOURCES, build=f"""{LIBRARIES}{PROGRAM} -Wl,-rpath,'$ORIGIN'
cp main *.so /out; mkdir /out/debug; cp *.so /out/debug; ln /out/main /out/debug/main
tar cf /out/before.tar main *.so""")
    app.run()
    with tarfile.open(app.out / "before.tar") as before:
        assert [name for name in before.getnames()
                if before.extractfile(name).read() != (app.out / name).read_bytes()] == ["libhigh.so"]
    assert rpath_of(app.out / "libhigh.so") == rpath_of(app.out / "debug/libhigh.so") == ["$ORIGIN"]
    assert not any(path.is_symlink() for path in app.out.rglob("*"))


def test_a_program_finds_its_library_without_namespaces(project):
    app = project(files=SOURCES, test="/out/main",
                  build=f"{LIBRARIES}{PROGRAM} -Wl,-rpath,/out/lib; mkdir /out/lib; cp main /out; cp *.so /out/lib")
    app.run("--isolation", "paths")
    assert rpath_of(app.out / "main") == ["$ORIGIN/lib"] and os.access(app.out / "main", os.X_OK)


@pytest.mark.parametrize("install, fault, cure", [
    ("cp main libhigh.so /out", "/out/libhigh.so cannot load liblow.so: the build made it", "Copy liblow.so to /out"),
    ("gcc -shared -fPIC low.c high.c -Wl,-soname,libboth.so.1 -o libboth.so; gcc main.c libboth.so -o /out/main",
     "/out/main cannot load libboth.so.1: the build made it", "Copy libboth.so.1 to /out"),
    ("mkdir /out/a:b; cp main /out; cp *.so /out/a:b", "cannot name the folder /out/a:b", "with no ':'"),
], ids=["left behind", "left behind under another name", "a colon"])
def test_what_cannot_be_made_to_load_fails_with_its_cure(project, install, fault, cure):
    said = project(files=SOURCES, build=f"{LIBRARIES}{PROGRAM}; {install}").run(status=1)
    assert fault in said and cure in said


def test_a_plugin_may_need_its_hosts_library(project):
    app = project(files=SOURCES, build=f"{LIBRARIES}cp libhigh.so /out")
    app.run()
    assert rpath_of(app.out / "libhigh.so") == []


WHICH = {"which.c": "const char *which(void) { return WHERE; }",
         "main.c": "#include <stdio.h>\nconst char *which(void); int main(void) { puts(which()); }"}


def with_variants(project, folders, script):
    """Each folder gets a libwhich.so that gives the folder's name."""
    return project(files=WHICH, build=f"""mkdir /out/bin; for to in {folders}; do mkdir -p /out/$to
gcc -shared -fPIC -DWHERE=\\"$to\\" which.c -o /out/$to/libwhich.so; done
gcc main.c -o /out/bin/main {script}""")


def loaded(out, library_path=None):
    env = {"LD_LIBRARY_PATH": out / library_path} if library_path else {}
    return output_of(out / "bin/main", env=env).strip()


@pytest.mark.parametrize("link", [
    "-L/out/lib/fast -lwhich -Wl,-rpath,/out/lib/fast",
    "-L/out/lib/fast -lwhich -Wl,-rpath,/out/lib/fast:'$ORIGIN/../lib'",
    "/out/lib/fast/libwhich.so"])
def test_of_several_libraries_it_loads_the_one_that_the_project_named(project, link):
    app = with_variants(project, "lib lib/fast", link)
    app.run()
    assert loaded(app.out) == "lib/fast"


def test_a_folder_for_plugins_stays_in_the_rpath(project):
    app = with_variants(project, "lib", "-L/out/lib -lwhich -Wl,-rpath,/out/lib:/out/lib/plugins")
    app.run()
    assert rpath_of(app.out / "bin/main") == ["$ORIGIN/../lib:$ORIGIN/../lib/plugins"]


def test_a_launcher_can_still_pick_a_library(project):
    app = with_variants(project, "lib lib/fast stubs", "-L/out/lib -lwhich")
    assert "bin/main loads lib/libwhich.so, not lib/fast/libwhich.so" in app.run()
    assert loaded(app.out) == "lib" and loaded(app.out, "lib/fast") == "lib/fast"


def test_stubs_are_not_loaded_though_they_are_nearer(project):
    app = with_variants(project, "lib/real stubs", "-L/out/stubs -lwhich")
    app.run()
    assert loaded(app.out) == "lib/real"


@pytest.mark.parametrize("folders, more", [
    ("lib/debug lib/fast", ""), ("lib lib/fast", "-Wl,--disable-new-dtags,-rpath,/opt/site")],
    ids=["equally near", "an RPATH would overrule the launcher"])
def test_where_a_guess_could_be_wrong_the_choice_stays_the_projects(project, folders, more):
    app = with_variants(project, folders, f"-L/out/lib/fast -lwhich {more}")
    assert "needs libwhich.so, and the loader would not find it" in app.run()
    assert loaded(app.out, "lib/fast") == "lib/fast"


@pytest.mark.parametrize("program, options", [("sha256sum", ""), ("md5sum", "--tag")])
def test_checksums_among_the_outputs_stay_true(project, program, options):
    app = with_variants(project, "lib", f"-L/out/lib -lwhich; cd /out; {program} {options} */* >sums")
    assert "its checksum is among the outputs" in app.run()
    output_of(program, "-c", "sums", cwd=app.out)


def test_data_at_the_end_of_a_program_stays_there(project):
    app = with_variants(project, "lib", "-L/out/lib -lwhich; printf payload >>/out/bin/main")
    assert "has data at its end" in app.run()
    assert (app.out / "bin/main").read_bytes().endswith(b"payload")


@pytest.mark.parametrize("install, rpath", [
    ("gcc -shared mock.c -Wl,-soname,libgomp.so.1 -o /out/mock/libgomp.so.1", []),
    ("gcc -shared mock.c -Wl,-soname,libgomp.so.1 -o /out/lib/libgomp.so.1", ["$ORIGIN/lib"]),
    ("cp -L /usr/lib64/libgomp.so.1 /out/mock", ["$ORIGIN/mock"])], ids=["mock", "own", "copy"])
def test_a_mock_does_not_displace_a_library_of_the_box(project, install, rpath):
    app = project(files={"mock.c": "", "main.c": "int main(void) { return 0; }"},
                  build=f"mkdir /out/{{lib,mock}}; gcc main.c -Wl,--no-as-needed -lgomp -o /out/main\n{install}")
    app.run()
    assert rpath_of(app.out / "main") == rpath
