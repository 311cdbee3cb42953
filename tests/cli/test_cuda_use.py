"""A CUDA recipe must give outputs that hold device code or use CUDA."""
import shutil

import pytest

from harness.archives import zipped
from harness.paths import cached
from harness.project import KERNEL, Project
from harness.usage import CPU_ONLY, SOURCES, USING_CUDA, script

CPU_BUILD = "this is a CPU build"


@pytest.fixture
def built():
    """A folder for each case, from the real nvcc."""
    def build(folder):
        app = Project.create(folder / "app", cuda={"version": "12.6", "arch": "80"},
                             files=SOURCES, build=script({**CPU_ONLY, **USING_CUDA}))
        app.run()
        shutil.copytree(app.out, folder, dirs_exist_ok=True)
        shutil.rmtree(app.dir)
    return cached("cuda-use-2", build)


def shipping(project, folder, **cuda):
    app = project(cuda={"version": "12.6", **cuda}, build="cp -r prebuilt/* /out")
    shutil.copytree(folder, app.dir / "prebuilt")
    return app


@pytest.mark.parametrize("case", CPU_ONLY)
def test_a_cpu_build_of_a_cuda_recipe_fails(project, built, case):
    said = shipping(project, built / case).run(status=1)
    assert CPU_BUILD in said and "set 'arch = none' in [cuda]" in said


@pytest.mark.parametrize("case", USING_CUDA)
def test_using_cuda_without_kernels_passes(project, built, case):
    app = shipping(project, built / case)
    assert "device code" not in app.run() and app.record["result"] == "passed"


def test_arch_none_allows_a_cpu_build(project, built):
    app = shipping(project, built / "stripped", arch="none")
    app.run()
    app.edit("arch = none", "arch = 80")
    assert CPU_BUILD in app.run(status=1)


@pytest.mark.parametrize("case, status", [(None, 1), ("library", 1), ("call-in-library", 0)])
def test_a_wheel_is_judged_by_its_members(project, built, case, status):
    members = {"p/__init__.py": ""}
    if case:
        members["p/_native.so"] = (built / case / "a.so").read_bytes()
    app = project(cuda="12.6", files={"p-1-py3-none-any.whl": zipped(members)},
                  build="cp *.whl /out")
    assert (CPU_BUILD in app.run(status=status)) == bool(status)


def test_outputs_of_text_alone_pass(project):
    app = project(cuda="12.6", build="nvcc --version >/out/version; echo 1 2 3 >/out/cloud.ptx")
    assert "device code" not in app.run() and app.manifest["audit"] == {}


@pytest.mark.parametrize("own, status", [
    ("gcc idle.c -o /out/a", 1),
    ("gcc idle.c -o /out/a -Wl,--no-as-needed /out/libcurand.so.10", 1),
    ("gcc calls.c -o /out/a /out/libcurand.so.10", 0),
    ("true", 0),
], ids=["beside it", "linked to it", "calling it", "the copy alone"])
def test_a_copy_of_nvidias_library_does_not_hide_a_cpu_build(project, own, status):
    def build(folder):
        app = Project.create(folder / "app", cuda="12.6", files={
            "k.cu": KERNEL + 'extern "C" int curandGetVersion() { return 0; }'},
            build="nvcc -shared -Xcompiler -fPIC -Xlinker -soname=libcurand.so.10 k.cu -o /out/library")
        app.run()
        shutil.copy(app.out / "library", folder)
        shutil.rmtree(app.dir)
    app = project(cuda="12.6", build=f"cp libcurand.so.10 /out; {own}", files={
        "libcurand.so.10": (cached("made-up-curand-1", build) / "library").read_bytes(),
        "idle.c": "int main() {}", "calls.c": "int curandGetVersion(); int main() { curandGetVersion(); }"})
    assert (CPU_BUILD in app.run(status=status)) == bool(status)


@pytest.mark.parametrize("body, library, status", [
    ("torch::cuda::device_count()", "torch_cuda", 0),
    ("torch::cuda::device_count()", "torch_cpu", 1),
    ("0", "torch_cuda", 1),
], ids=["both", "the call alone", "the library alone"])
def test_a_library_may_use_cuda_through_torch(project, body, library, status):
    app = project(cuda="12.6", files={
        "a.cc": f"namespace torch::cuda {{ int device_count(); }}\nint f() {{ return {body}; }}"}, build=f"""
        gcc -shared -xc /dev/null -o /tmp/lib{library}.so
        g++ -shared -fPIC a.cc -o /out/liba.so -L/tmp -Wl,--no-as-needed -l{library}""")
    assert (CPU_BUILD in app.run(status=status)) == bool(status)
