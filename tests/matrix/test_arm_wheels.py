"""Wheels for aarch64, built on this host with real compilers, and imported under qemu."""
import platform
import re
import shutil
import zipfile

import pytest

from harness.arm import ARM_HOST, OLD_KERNEL, nvidia_arm, preloading
from harness.extensions import ASK, LZ4, MODULE, extension, unpacked
from harness.nvidia import numbers
from harness.project import KERNEL, Project, read_json
from harness.wheels import add_sdist, add_torch, add_wheel, backend_files

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64" or numbers(platform.release().split("-")[0]) < (6, 7),
    reason="qemu in a box needs x86_64 and Linux 6.7")

ARM = {"platform": "aarch64", "compiler": "gcc 14", "python": "3.12"}
CUDA_PROJECT = {
    "pyproject.toml": '[build-system]\nrequires = ["scikit-build-core"]\nbuild-backend = "scikit_build_core.build"\n'
                      '[project]\nname = "own"\nversion = "1.0"\n',
    "own/__init__.py": "",
    "native.c": MODULE % ("int version(void);", "return PyLong_FromLong(version());"),
    "k.cu": KERNEL + 'extern "C" int version() { int v = 0; cudaRuntimeGetVersion(&v); return v; }',
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.20)
        project(own C CUDA)
        find_program(make NAMES ${CMAKE_MAKE_PROGRAM})
        foreach(program ${CMAKE_COMMAND} ${make})
          file(READ ${program} machine OFFSET 18 LIMIT 2 HEX)
          if(NOT machine STREQUAL 3e00)
            message(FATAL_ERROR "${program} is no x86 program")
          endif()
        endforeach()
        find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
        set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
        Python_add_library(native MODULE WITH_SOABI native.c k.cu)
        install(TARGETS native DESTINATION own)"""}


def wheel_names(folder):
    return sorted(path.name for path in folder.glob("*.whl"))


@pytest.fixture(scope="module")
def cuda_wheel(tmp_path_factory):
    project = Project.create(
        tmp_path_factory.mktemp("arm") / "app", CUDA_PROJECT, nvidia=nvidia_arm(),
        cuda={"version": "13.0.2", "arch": "90"}, host=ARM, build=None, wheel={},
        test={"run": f"{ASK} | grep 'answer 13000'", "clean": "yes"})
    assert "passed (under qemu)" in project.run()
    return project


def test_cuda_wheel_is_imported_under_qemu_and_verifies_from_a_mirror(cuda_wheel, tmp_path):
    project = cuda_wheel
    assert "import own, own.native" in project.log
    [name] = wheel_names(project.out)
    assert name.startswith("own-1.0-cp312-cp312-") and "manylinux_2_28_aarch64" in name
    files = unpacked(project, tmp_path)
    assert b".nv_fatbin" in (files / "own/native.cpython-312-aarch64-linux-gnu.so").read_bytes()
    assert "Requires-Dist: nvidia-cuda-runtime>=13" in (files / "own-1.0.dist-info/METADATA").read_text()
    assert "up to date (under qemu)" in project.run("--locked")
    project.cudabox("mirror", "--to", tmp_path / "mirror")
    assert list((tmp_path / "mirror").glob(f"**/{project.pins('host-python')['python']['sha256']}*"))
    verified = project.cudabox("verify", project.cell, env={"CUDABOX_MIRROR": tmp_path / "mirror"})
    assert "identical" in verified.stdout + verified.stderr


def test_setuptools_makes_both_platforms_wheels_with_their_own_libraries(project, tmp):
    app = project(files=LZ4, host={**ARM, "platform": "x86_64, aarch64", "glibc": "2.17", "packages": "lz4-c"},
                  build="ld=$(gcc -B /opt/cudabox/packages/compiler_compat -print-prog-name=ld)\n"
                        "readelf -h $(which $ld) | grep X86-64",
                  wheel={"name": "other", "sdist": "yes"})
    assert "2 wheels and 1 sdist" in app.run("--wheelhouse", tmp / "house")
    arm, x86 = wheel_names(tmp / "house")
    assert "manylinux_2_17_aarch64" in arm and "manylinux_2_17_x86_64" in x86 and arm.startswith("other-")
    with zipfile.ZipFile(tmp / "house" / arm) as wheel:
        [library] = [name for name in wheel.namelist() if "/liblz4-" in name]
        assert wheel.read(library)[18] == 183
        assert any("licenses/bundled/lz4-c" in name for name in wheel.namelist())


def test_markers_and_tags_are_the_targets_and_programs_the_builders(project, tmp):
    index = tmp / "index"
    for machine in ("x86_64", "aarch64"):
        for name in ("binary", "ninja"):
            add_wheel(index, name, "1", {f"{name}.py": f"print({machine!r})"}, tag=f"py3-none-manylinux2014_{machine}")
        add_wheel(index, f"only-{machine.replace('_', '-')}", "1", {})
    add_wheel(index, "top", "1", {}, ['only-x86-64; platform_machine == "x86_64"',
                                      'only-aarch64; platform_machine == "aarch64"'])
    add_sdist(index, "plain", "1", backend_files("plain", building="import os; text = f'print({os.uname()[4]!r})'"))
    app = project(files={"needs.txt": "top\nbinary\nninja\nplain\n"},
                  host={**ARM, "pip": "-r needs.txt", "pip_index": index},
                  build="python -c 'import binary, ninja, plain' >/out/said")
    app.run()
    assert (app.out / "said").read_text().split() == ["aarch64", "x86_64", "aarch64"]
    assert sorted(app.pins("pip")) == ["binary", "ninja", "only-aarch64", "plain", "top"]
    # A store that lacks them gets the same files again.
    store = app.own_store(borrow=("trees", "archives"))
    for pin in app.pins("pip").values():
        for entry in store.glob(f"*/{pin['sha256']}*"):
            entry.unlink()
    app.cudabox("mirror", "--to", tmp / "mirror")
    assert list((tmp / "mirror").glob(f"**/{app.pins('pip')['ninja']['sha256']}*"))


def test_a_torch_without_cuda_is_refused(tmp_path):
    project = Project.create(
        tmp_path / "app", nvidia=nvidia_arm(), cuda={"version": "13.0.2", "arch": "90"},
        host={**ARM, "packages": "zlib", "pip": "torch", "pip_index": add_torch(tmp_path / "index", None)})
    assert "built without CUDA" in project.cudabox("lock", status=2).stderr


def test_an_old_kernel_builds_no_wheel(project, tmp):
    app = project(files=LZ4, host=ARM, wheel={})
    said = app.run(env=preloading(tmp, OLD_KERNEL), status=None)
    assert "its own Python under qemu, which needs Linux 6.7" in said and "passed" not in said


def test_an_arm_host_imports_the_wheel_again(cuda_wheel, tmp):
    app = Project(shutil.copytree(cuda_wheel.dir, tmp / "app", symlinks=True))
    app.env = dict(cuda_wheel.env)
    # The Arm host's sets are mocked by the cross cell's, so the box has no shell that it can start.
    pins = read_json(app.lock)["pins"]
    native = {key.replace(" on x86_64", ""): pins[key] for key in pins}
    native["repair; glibc 2.28; platform aarch64"] = pins["repair; glibc 2.28"]
    app._write_lock({**pins, **native})
    app.own_store(borrow=("trees", "archives", "caches"))
    said = app.cudabox("test", env=preloading(tmp, ARM_HOST), status=None).stderr
    assert "run /usr/bin/bash" in said and "does not count" not in said and "passed" not in said, said
    steps = re.findall(r"^==> (\w+):", (app.cell / "interrupted.log").read_text(), re.M)
    assert steps[-3:] == ["repair", "import", "import"]


def test_the_working_loop_installs_an_abi3_module(project):
    files = extension('py_limited_api=True, define_macros=[("Py_LIMITED_API", "0x030b0000")]', "",
                      "return PyLong_FromLong(42);")
    app = project(files={**files, "setup.cfg": "[bdist_wheel]\npy_limited_api = cp311\n"}, host=ARM, wheel={},
                  test=f"{ASK} | grep 42")
    assert "passed (under qemu)" in app.cudabox("build", "--test").stderr
    app.run("--no-test")
    assert wheel_names(app.out)[0].startswith("own-1.0-cp311-abi3-manylinux")
