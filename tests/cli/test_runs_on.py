"""What a run claims of its outputs holds for all of them, and for all that they load."""
import json
import os
import re
import shutil
import struct
import subprocess

import pytest

from harness.archives import tar
from harness.paths import cached
from harness.project import KERNEL, Project, write_files
from harness.samples import binaries
from harness.toolkits import nvidia_12
from harness.wheels import add_wheel

OBJECTS = """
    for arch in 70 80 90; do
        nvcc -gencode arch=compute_$arch,code=sm_$arch -Xcompiler -fPIC -Dkernel=k$arch \\
            -c -o /out/$arch.o k.cu
    done
    nvcc -arch=sm_70 -Xcompiler -fPIC -Dkernel=any -c -o /out/any.o k.cu
    nvcc -arch=sm_80 -Xcompiler -fPIC -dc -o /out/rdc.o k.cu"""
OPENMP = """int main() {
    int sum = 0;
    #pragma omp parallel for schedule(runtime) reduction(+ : sum)
    for (int i = 0; i < 9; i++) sum += i;
}"""
NEW_CXX = "#include <sstream>\nextern \"C\" void deep() { std::stringstream s; }"


@pytest.fixture
def linking(project):
    """A project with objects for sm_70, sm_80 and sm_90 alone, and any.o for sm_70 and newer."""
    def build(folder):
        app = Project.create(folder / "app", cuda="12.6", build=OBJECTS, files={"k.cu": KERNEL})
        app.run()
        shutil.copytree(app.out, folder, dirs_exist_ok=True)
        shutil.rmtree(app.dir)
    objects = {path.name: path.read_bytes() for path in cached("objects-1", build).iterdir()}

    def create(build, nvidia=None, **cuda):
        return project(cuda={"version": "12.6", **cuda}, files=objects, nvidia=nvidia,
                       build='so() { g++ -shared -o "$@" -L$CUDA_HOME/lib64 -lcudart; }\n' + build)
    return create


def runs_on(said):
    return re.search(r"runs on +(.*\n(?: {13}.*\n)*)", said)[1]


@pytest.mark.parametrize("build, message", [
    ("so /out/a.so 70.o 80.o", "kernels of a.so run on sm_80: an object in it has only sm_70"),
    ("ar rc /out/a.a 80.o 70.o", "kernels of a.a run on sm_80: its member 70.o has only sm_70"),
    ("so /out/a.so any.o 70.o", "kernels of a.so run on sm_80"),
])
def test_an_object_that_cannot_run_on_a_listed_arch_fails(linking, build, message):
    said = linking(build, arch="80").run(status=1)
    assert message in said and "set 'dispatch = yes'" in said


def test_dispatch_allows_objects_for_other_gpus_but_not_an_arch_without_kernels(linking):
    app = linking("so /out/a.so 70.o 80.o; cp 70.o /out", arch="80", dispatch="yes")
    claim = runs_on(app.run())
    assert "no GPU with all of its kernels" in claim and "sm_70" not in claim
    assert "with the kernels that it picks: sm_80 (A100) to sm_89 (L40)" in claim
    app.cudabox("audit", app.out, "--arch", "80", status=1)
    app.cudabox("audit", app.out, "--arch", "80", "--dispatch")
    app.edit("arch = 80", "arch = 80, 90")
    assert "a.so cannot run on sm_90" in app.run(status=1)


def test_objects_for_newer_gpus_pass_and_narrow_the_claim(linking):
    said = linking("so /out/a.so any.o 90.o; cp 90.o /out", arch="80").run()
    assert "90.o has kernels that are only for GPUs newer than sm_80" in said
    assert "sm_90 (H100), from driver" in runs_on(said)
    assert "with only some of its kernels: sm_80 (A100) to sm_89 (L40)" in runs_on(said)


def test_the_claim_is_of_the_gpus_that_run_every_output_wherever_it_is_made(linking):
    app = linking("so /out/a.so any.o; so /out/b.so 80.o")
    for verdict in ("passed", "up to date"):
        said = app.run()
        assert verdict in said and "sm_80 (A100) to sm_89 (L40), from driver" in runs_on(said)
        for report in ("report.html", "report.md", "junit.xml"):
            text = (app.dir / "cudabox-out" / report).read_text().replace("\\", "")
            assert "sm_80 (A100) to sm_89 (L40), from driver" in text, report
    assert app.json("audit", app.out)["total"]["runs_on"]["gpus"] == ["80", "86", "89"]


def test_outputs_that_share_no_gpu_are_claimed_for_none(linking):
    claim = runs_on(linking("cp 70.o 80.o /out").run())
    assert claim == "no GPU with all of its kernels\n"


def test_a_missing_device_link_fails_only_what_is_linked(linking):
    app = linking("cp rdc.o /out; ar rc /out/rdc.a rdc.o; so a.so rdc.o", arch="80")
    app.run()
    app.edit("so a.so", "so /out/a.so")
    said = app.run(status=1)
    assert "a.so lacks its device link" in said and "nvcc -dlink" in said
    app.edit("so /out/a.so", "nvcc -shared -o /out/a.so")
    app.run()


def toolkit_with(site, files):
    """The real compiler, beside a made-up cuRAND of those files."""
    shutil.copytree(nvidia_12(), site.dir, copy_function=os.link)
    manifest = site.dir / "cuda/redist/redistrib_12.6.3.json"
    text = manifest.read_text()
    manifest.unlink()
    manifest.write_text(text)
    site.add_component("12.6.3", "libcurand", "10.3.7.77", files)
    return site


def test_libraries_of_the_box_count(project, linking, site):
    maker = linking("""
        g++ -shared -fPIC -o /out/libdeep.so.1 -Wl,-soname,libdeep.so.1 -xc++ new -xnone \\
            -nostdlib++ /usr/lib64/libstdc++.so.6
        echo 'void deep(); void top() { deep(); }' >top.c; gcc -fPIC -c top.c
        so /out/libtop.so.1 -Wl,-soname,libtop.so.1 top.o 80.o /out/libdeep.so.1
        ar rc /out/libcurand_static.a 70.o 80.o; cp any.o 70.o /out""".replace("\n        ", "\n"))
    write_files(maker.dir, {"new": NEW_CXX})
    maker.edit("[cuda]", "[host]\ncxx_runtime = full\n[cuda]")
    maker.run()
    files = {f"lib/{path.name}": path.read_bytes() for path in maker.out.iterdir()}
    app = project("user", cuda={"version": "12.6", "arch": "80", "libraries": "curand"},
                  nvidia=toolkit_with(site, files),
                  files={"a.c": "void top(); int main() { top(); }"}, build="""
        L=$CUDA_HOME/lib64
        gcc -o /out/a a.c $L/libtop.so.1 -Wl,--allow-shlib-undefined""")

    claim = runs_on(app.run())
    assert claim.startswith("RHEL 9, Debian 11") and "sm_80 (A100) to sm_89 (L40)" in claim
    assert "given libcudart.so.12, libdeep.so.1, libtop.so.1" in claim
    assert app.env["CUDABOX_STORE"] not in json.dumps(app.manifest["loads"])
    assert app.json("audit", app.out / "a")["total"]["runs_on"]["systems"][0] == "RHEL 9"
    shutil.copy(app.out / "a", app.dir.parent)
    assert app.json("audit", "../a")["total"]["not_seen"] == ["libtop.so.1"]

    app.edit("arch = 80", "arch = 90")
    assert "the box's libtop.so.1 cannot run on sm_90" in app.run(status=1)

    # NVIDIA's static library picks its kernels; the same archs in the project's objects do not.
    app.edit("arch = 90", "arch = 80")
    app.edit("gcc -o /out/a a.c $L/libtop.so.1", "g++ -shared -o /out/a $L/any.o -Wl,--whole-archive "
             "$L/libcurand_static.a -Wl,--no-whole-archive -L$L -lcudart")
    assert "sm_70 (V100) to sm_89 (L40), from driver" in runs_on(app.run())
    app.cudabox("audit", app.out, "--arch", "80")
    write_files(app.dir, {"k.cu": KERNEL})
    app.edit("g++ -shared", "nvcc -gencode arch=compute_70,code=sm_70 -Xcompiler -fPIC -c k.cu\n"
             "\tg++ -shared k.o")
    assert "an object in it has only sm_70" in app.run(status=1)


def test_a_packages_needs_count_and_its_rpath_leads_to_its_own_copy(project, serve, tmp):
    maker = project("maker", files={"new.cpp": NEW_CXX, "top.c": "void deep(); void top() { deep(); }"},
                    host={"cxx_runtime": "full"}, build="""
        mkdir /out/a /out/z
        g++ -shared -fPIC -Wl,-soname,libdeep.so -o /out/z/libdeep.so new.cpp
        gcc -shared -fPIC -Wl,-soname,libdeep.so -o /out/a/libdeep.so -xc /dev/null
        gcc -shared -fPIC -Wl,-soname,libtop.so,-rpath,'$ORIGIN/z' -o /out/libtop.so top.c \\
            /out/z/libdeep.so""")
    maker.run()
    files = {f"native/{path.relative_to(maker.out)}": path.read_bytes()
             for path in maker.out.rglob("*.so")}
    add_wheel(tmp / "index", "cudabox-test-native", "1.0", files)
    app = project(host={"pip": "cudabox-test-native", "pip_index": serve(tmp / "index")},
                  files={"a.c": "void top(); int main() { top(); }"},
                  build="gcc -o /out/a a.c $(find /opt/cudabox/pip -name libtop.so) "
                        "-Wl,--allow-shlib-undefined")
    claim = runs_on(app.run())
    assert claim.startswith("RHEL 9") and "given libdeep.so, libtop.so" in claim


def test_libgomp_counts_unless_it_is_shipped(project):
    app = project(files={"a.c": OPENMP}, build="gcc -fopenmp -o /out/a a.c")
    said = app.run()
    assert runs_on(said).startswith("RHEL 9, Debian 11") and "a needs GOMP_5.0 for GOMP_loop" in said
    assert "needs GOMP_5.0" in app.cudabox("audit", app.out, "--glibc", "2.28", status=1).stderr
    app.cudabox("audit", app.out, "--glibc", "2.34")
    app.edit("a.c", "a.c -Wl,-rpath,'$ORIGIN'; cp -L /usr/lib64/libgomp.so.1 /out")
    assert runs_on(app.run()).startswith("RHEL 7")


def test_libgfortran_counts(project):
    app = project(host={"languages": "fortran"}, files={"a.f90": "print *, 1\nend\n"},
                  build="gfortran -o /out/a a.f90")
    assert runs_on(app.run()).startswith("RHEL 8, Debian 10, Ubuntu 18.04")
    said = app.cudabox("audit", app.out, "--glibc", "2.17", status=1).stderr
    assert "a glibc 2.17 system has no libgfortran.so.5" in said


@pytest.mark.parametrize("install, is_found", [
    ("true", False), ("ln -s absent /out/libown.so.1", False),
    ("cp libown.so.1.2 /out; ln -s libown.so.1.2 /out/libown.so.1", True)])
def test_an_output_whose_library_is_nowhere_is_not_said_to_run(project, install, is_found):
    app = project(files={"a.c": "int own(); int main() { return own(); }", "own.c": "int own() {}"},
                  build=f"""
        gcc -shared -fPIC -Wl,-soname,libown.so.1 -o libown.so.1.2 own.c
        gcc -o /out/a a.c libown.so.1.2 -Wl,-rpath,'$ORIGIN'; {install}; rm libown.so.1.2""")
    claim = runs_on(app.run())
    assert ("RHEL" in claim) == is_found
    assert ("a needs libown.so.1, which is neither among the outputs" in claim) != is_found


def for_aarch64(data):
    return data[:18] + struct.pack("<H", 183) + data[20:]


def test_a_file_of_another_platform_passes_no_check(project):
    foreign = for_aarch64((binaries() / "sm_80").read_bytes())
    dll = b"MZ".ljust(60, b"\0") + struct.pack("<I4s18xH", 64, b"PE", 0x2000)
    app = project(files={"arm": foreign, "a.dll": dll, "both.tar.xz": tar({
        "arm": foreign, "x86": (binaries() / "sm_80").read_bytes()})}, build="cp arm /out")
    assert app.json("audit", "arm")["files"]["arm"]["platform"] == "aarch64"
    for check in (["--glibc", "2.28"], ["--arch", "80"], ["--driver", "600"]):
        assert "arm is for AArch64" in app.cudabox("audit", "both.tar.xz", *check, status=1).stderr
    assert "is for Windows" in app.cudabox("audit", "a.dll", "--glibc", "2.28", status=1).stderr
    assert "arm is for AArch64" in app.run(status=1)


def test_debugging_files_and_programs_without_section_headers_are_not_damaged(project):
    program = (binaries() / "sm_80").read_bytes()
    bare = program[:40] + bytes(8) + program[48:60] + bytes(4) + program[64:]
    app = project(files={"whole": program, "bare": bare},
                  build="cp whole bare /out; objcopy --only-keep-debug whole /out/whole.debug")
    app.run()
    audit = app.manifest["audit"]
    assert audit["bare"]["needs"] == audit["whole"]["needs"]
    assert audit["bare"]["device"]["sets"] == ["sm_80"] and "needs" not in audit["whole.debug"]


def test_a_manifest_that_lists_no_loads_is_still_read(project):
    app = project(files={"a.c": "int main() {}"}, build="gcc -o /out/a a.c")
    app.run()
    manifest = app.manifest
    del manifest["loads"]
    (app.cell / "manifest.json").write_text(json.dumps(manifest))
    assert runs_on(app.run()).startswith("RHEL 7")
    app.cudabox("audit", app.out, "--glibc", "2.28")


def test_an_ordinary_user_without_namespaces_records_the_same_loads(linking):
    app = linking("so /out/a.so 80.o", arch="80")
    app.run()
    loads = app.manifest["loads"]
    assert list(loads) == ["libcudart.so.12"] and "GLIBC" in loads["libcudart.so.12"]["versions"]
    app.own_store(borrow=("layers", "trees"))
    app.as_ordinary_user()
    app.run("--isolation", "paths")
    assert app.manifest["loads"] == loads


def test_embedded_fat_binaries_count_together_as_loose_code_does(project):
    app = project(cuda={"version": "12.6", "arch": "80"}, files={"k.cu": KERNEL}, build="""
        for arch in 70 80; do
            nvcc -fatbin -gencode arch=compute_$arch,code=sm_$arch k.cu -o $arch.fatbin
            bin2c -n image$arch $arch.fatbin >$arch.c
        done
        head -c 100 80.fatbin >cut.fatbin; bin2c -c -n cut cut.fatbin >cut.c
        gcc -shared -fPIC -xc++ 70.c cut.c -o /out/a.so""")
    assert "embedded in a.so, cannot run on sm_80: it has only sm_70" in app.run(status=1)
    app.edit("-o /out/a.so", "-o /out/a.so; gcc -c 80.c; ar rc /out/b.a 80.o")
    assert "sm_70 (V100) to sm_89 (L40)" in runs_on(app.run())


def test_ptx_that_is_cut_short_is_damaged(project):
    whole = (binaries() / "k.ptx").read_text()
    app = project(files={"whole.ptx": whole + '// {\n/*/ ( */ .file 1 "a\\"{.cu"\n',
                         "body.ptx": whole[:whole.rindex("}")], "head.ptx": whole[:whole.index(".param") + 9]})
    app.cudabox("audit", "whole.ptx")
    for name in ("body.ptx", "head.ptx"):
        assert "it is cut short" in app.cudabox("audit", name, status=1).stderr


def test_a_program_with_a_static_runtime_is_told_how_to_load_the_copy(project, site, tmp):
    maker = project("maker", files={"new.cpp": NEW_CXX}, host={"cxx_runtime": "full"},
                    build="g++ -shared -fPIC -Wl,-soname,libdeep.so.1 -o /out/libdeep.so.1 new.cpp")
    maker.shell("mkdir old; cp -L /opt/cudabox/baseline/lib/libstdc++.so.6 old")
    old_host = {"LD_LIBRARY_PATH": f"{shutil.move(maker.dir / 'old', tmp)}:{maker.dir / 'deep'}"}
    maker.run()
    shutil.copytree(maker.out, maker.dir / "deep")
    app = project(cuda={"version": "12.6", "arch": "none", "libraries": "curand"}, host={"cxx_runtime": "static"},
                  nvidia=toolkit_with(site, {"lib/libdeep.so.1": (maker.out / "libdeep.so.1").read_bytes()}),
                  files={"a.c": "void deep(); int main() { deep(); }"},
                  build="gcc -o /out/a a.c $CUDA_HOME/lib64/libdeep.so.1 $FLAGS; true")
    app.shell("true")
    copy, flags = re.findall(r"'(cp .*|-Xlinker .*)'", app.run(env=old_host))
    app.edit("true", copy)
    said = app.run(env=old_host)
    assert copy not in said and flags in said
    app.edit("$FLAGS", flags)
    assert "cannot run on this host" not in app.run(env=old_host)
    subprocess.run(app.out / "a", env=old_host, check=True)


def test_a_need_of_a_prebuilt_library_gets_a_cure_that_works(project, serve, tmp):
    maker = project("maker", files={"new.cpp": NEW_CXX}, host={"cxx_runtime": "full"},
                    build="g++ -shared -fPIC -Wl,-soname,libdeep.so -o /out/libdeep.so new.cpp")
    maker.shell("mkdir old; cp -L /opt/cudabox/baseline/lib/libstdc++.so.6 old")
    old_host = {"LD_LIBRARY_PATH": shutil.move(maker.dir / "old", tmp)}
    said = maker.run(env=old_host)
    assert "which libdeep.so needs" in said and "'cxx_runtime = baseline'" in said

    add_wheel(tmp / "index", "cudabox-test-deep", "1.0", {"deep/libdeep.so": (maker.out / "libdeep.so").read_bytes()})
    app = project(host={"pip": "cudabox-test-deep", "pip_index": serve(tmp / "index"), "cxx_runtime": "full"},
                  files={"a.c": "void deep(); int main() { deep(); }"},
                  build="deep=$(find /opt/cudabox/pip -name libdeep.so); g++ -o /out/a -xc a.c -xnone $deep; true")
    app.shell("true")  # The host's libarchive, which unpacks the package, needs the host's libstdc++.
    said = app.run(env=old_host)
    assert "which the box's libdeep.so needs" in said and "baseline" not in said
    app.edit("true", "cp $deep /out; true")
    said = app.run(env=old_host)
    assert "which libdeep.so needs" in said and "baseline" not in said
    app.edit("true", re.search(r"'(cp .*)' to the build", said)[1])
    assert "cannot run on this host" not in app.run(env=old_host)
    subprocess.run(app.out / "a", env=old_host, check=True)
