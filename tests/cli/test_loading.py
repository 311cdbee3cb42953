"""What is claimed of outputs that load one another is what the loader does with them."""
import re
import subprocess

import pytest

from harness.project import KERNEL, output_of

SOURCES = {
    "low.c": "int low(void) { return 0; }",
    "high.c": "int low(void); int high(void) { return low(); }",
    "main.c": "int high(void); int main(void) { return high(); }",
}
TREE = """mkdir -p p/bin p/lib
gcc -shared -fPIC low.c -Wl,-soname,liblow.so.1 -o p/lib/liblow.so.1.2; ln -s liblow.so.1.2 p/lib/liblow.so.1
gcc -shared -fPIC high.c p/lib/liblow.so.1 -o p/lib/libhigh.so
link() { gcc main.c -Lp/lib -lhigh -Wl,-rpath-link,p/lib -o p/bin/main "$@"; }
"""
RPATH = "link -Wl,--disable-new-dtags,-rpath,'$ORIGIN/../lib'"


@pytest.mark.parametrize("build, missed", [
    ("link", "libhigh.so"),
    (RPATH, None),
    (RPATH.replace("disable", "enable"), "liblow.so.1"),
    (RPATH + "; rm p/lib/liblow.so.1", "liblow.so.1"),
    (RPATH + "; ln -f p/lib/liblow.so.1.2 p/lib/liblow.so.1", None),
    (RPATH + "; mv p/lib p/lib64; ln -s lib64 p/lib", None),
    (RPATH + "; mv p/lib/libhigh.so /out", "libhigh.so"),
    (RPATH + "; cp p/lib/libhigh.so p/plugin.so", None),
], ids=["no RPATH", "RPATH", "RUNPATH", "no link", "hard link", "linked folder", "outside", "plugin"])
def test_a_program_in_a_tarball_is_said_to_run_only_if_it_starts(project, tmp, build, missed):
    app = project(files=SOURCES, build=f"{TREE}{build}; tar czf /out/p.tgz p")
    said = app.run()
    output_of("tar", "xf", app.out / "p.tgz", "-C", tmp)
    starts = subprocess.run(tmp / "p/bin/main", capture_output=True).returncode == 0
    assert starts == (not missed) == ("RHEL 7" in said)
    if missed:
        assert f"needs {missed}, and the loader would not find it" in said and "link with an RPATH" in said


def test_a_runtime_in_an_archive_lifts_no_need_outside_it(project):
    app = project(host={"languages": "fortran"}, files={"a.f90": "print *, 1\nend\n"}, build="""
        gfortran -o /out/a a.f90; cp -L /usr/lib64/libgfortran.so.5 .; tar czf /out/b.tgz libgfortran.so.5""")
    said = app.run()
    assert re.search("runs on +RHEL 8", said)
    assert "has no libgfortran" in app.cudabox("audit", app.out, "--glibc", "2.17", status=1).stderr


@pytest.mark.parametrize("installed, status", [("V1 { global: *; };", 1), ("V1 {}; V2 { global: *; } V1;", 0)])
def test_the_installed_library_must_have_the_symbol_version(project, installed, status):
    app = project(files=SOURCES | {"linked": "V2 { global: *; };", "installed": installed}, build="""
        gcc -shared -fPIC low.c high.c -Wl,--version-script=linked -o libhigh.so
        gcc -shared -fPIC low.c high.c -Wl,--version-script=installed -o /out/libhigh.so
        gcc main.c -L. -lhigh -o /out/main""")
    said = app.run(status=status)
    assert ("needs the symbol version V2, which libhigh.so lacks" in said) == bool(status)
    assert (subprocess.run(app.out / "main", capture_output=True).returncode != 0) == bool(status)
    app.cudabox("audit", app.out, status=status)


def test_a_thin_archive_needs_its_members(project):
    app = project(files=SOURCES, build="gcc -c low.c high.c; ar rcT liba.a low.o high.o; cp liba.a low.o /out")
    said = app.run(status=1)
    assert "liba.a is a thin archive" in said and "high.o is not among" in said and "ar rcs" in said
    app.edit("cp liba.a low.o /out", "cp liba.a *.o /out")
    app.run()
    app.edit("cp liba.a *.o /out", "ar rcs /out/liba.a $(ar t liba.a)")
    app.run()


def test_the_device_link_may_be_in_another_library(project):
    app = project(cuda={"version": "12.6", "arch": "80"}, files={"k.cu": KERNEL, "j.cu": KERNEL}, build="""
        nvcc -Xcompiler -fPIC -dc k.cu; nvcc -Xcompiler -fPIC -dc -Dkernel=other j.cu
        nvcc -Xcompiler -fPIC -dlink k.o -o link.o
        g++ -shared k.o -o /out/libcore.so -L$CUDA_HOME/lib64 -lcudart
        g++ -shared link.o -o /out/libfinal.so -L/out -lcore -L$CUDA_HOME/lib64 -lcudart""")
    app.run()
    app.cudabox("audit", app.out)
    app.cudabox("audit", app.out / "libcore.so")
    app.edit("-shared k.o", "-shared k.o j.o")
    assert re.search(r"libcore.so lacks its device link.*_j_cu", app.run(status=1))


COMPILES = """#include <nvrtc.h>
int main() {
    nvrtcProgram program;
    nvrtcCreateProgram(&program, "__global__ void k() {}", "k.cu", 0, 0, 0);
    return nvrtcCompileProgram(program, 0, 0);
}"""
WITH_NVRTC = """mkdir -p p/lib p/other; L=$CUDA_HOME/lib64; builtins=$(readlink -f $L/libnvrtc-builtins.so.12.6)
gcc a.c -I$CUDA_HOME/include -L$L -lnvrtc -Wl,-rpath,'$ORIGIN/lib' -o p/a; cp -L $L/libnvrtc.so.12 p/lib
"""


def with_nvrtc(project, install):
    return project(cuda={"version": "12.6", "libraries": "nvrtc"}, files={"a.c": COMPILES},
                   build=WITH_NVRTC + install)


@pytest.mark.parametrize("folder", ["lib", "other"])
def test_a_copy_of_nvrtc_finds_its_builtins(project, folder):
    app = with_nvrtc(project, f"cp $builtins p/{folder}; mv p/* /out")
    app.run()
    assert (app.out / "lib/libnvrtc-builtins.so.12.6").is_symlink()
    output_of(app.out / "a")


def test_nvrtc_in_a_tarball_must_have_its_builtins(project):
    app = with_nvrtc(project, "cp $builtins p/lib; tar cf /out/p.tar p")
    assert "libnvrtc.so.12 cannot open its parts" in app.run(status=1)
    app.edit("cp $builtins", "cp -P $L/libnvrtc-builtins.so.*")
    app.run()


def test_a_copy_of_cudnn_finds_parts_that_are_in_another_folder(project):
    """The libraries are made up, with cuDNN's names and its RUNPATH."""
    app = project(files=SOURCES | {
        "high.c": '#include <dlfcn.h>\nint high(void) { return !dlopen("libcudnn_ops.so.9", RTLD_NOW); }'}, build="""
        mkdir /out/{lib,parts}
        flags=(-shared -fPIC -Wl,--enable-new-dtags,-rpath,'$ORIGIN',--no-as-needed)
        so() { gcc "${flags[@]}" -Wl,-soname,$1 -o /out/$2/$1.1 "${@:3}"; }
        so libcudnn_graph.so.9 parts low.c; so libcudnn_ops.so.9 parts low.c /out/parts/*
        so libcudnn.so.9 lib high.c -ldl; gcc main.c /out/lib/* -o /out/main; chmod -R a-w /out/*""")
    app.own_store()
    app.as_ordinary_user()
    assert "RHEL 7" in app.run()
    output_of(app.out / "main")
