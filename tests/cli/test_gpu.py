"""Tests that need a GPU, against a mock driver; clean tests; and `cudabox test`."""
import shutil

import pytest

from harness.driver import mock_driver, no_gpu
from harness.paths import STORE
from harness.project import KERNEL, PROGRAM, write_files


def gpu_project(project, arch="80", gpu="yes", run="true"):
    return project(cuda={"version": "12.6", "arch": arch}, files={"k.cu": KERNEL},
                   build="nvcc -c -o /out/k.o k.cu", test={"gpu": gpu, "run": run})


def test_the_drivers_own_libraries_and_the_choice_of_card_are_passed_in(project, tmp):
    app = gpu_project(project, run='ls $LD_LIBRARY_PATH | xargs; echo "[$CUDA_VISIBLE_DEVICES]"; '
                                   "ls /sys/devices >/dev/null; ! touch /sys/fs/cgroup/x")
    app.run(env={**mock_driver(tmp / "driver"), "CUDA_VISIBLE_DEVICES": "GPU-1,0"})
    assert "libcuda.so libcuda.so.1 libcuda.so.550.54.14 libnvidia-ptxjitcompiler.so.1 " \
           "libnvidia-ptxjitcompiler.so.550.54.14\n[GPU-1,0]\n" in app.log
    assert app.record["gpu"]["cards"] == [{"name": "Mock", "arch": 80}]
    assert (app.record["gpu"]["driver"], app.record["gpu_fit"]) == ("550.54.14", {"k.o": "native"})


def test_a_stub_is_never_taken_for_the_driver(project, tmp):
    app = project(cuda="12.6")
    app.shell("mkdir stubs; cp $CUDA_HOME/lib64/stubs/libcuda.so stubs/libcuda.so.1")
    real = mock_driver(tmp / "driver")["LD_LIBRARY_PATH"]
    said = app.shell("ls $LD_LIBRARY_PATH", "--gpu", env={"LD_LIBRARY_PATH": f"{app.dir}/stubs:{real}"})
    assert "libcuda.so.550.54.14" in said


@pytest.mark.parametrize("arch, driver, message", [
    ("80", {"arch": 90}, "cannot run on this Mock (sm_90): it has only sm_80"),
    ("80+ptx", {"arch": 90}, "only PTX for this Mock (sm_90), from CUDA 12.5, and this driver "
                             "(550.54.14) compiles PTX up to CUDA 12.4"),
    ("80", {"cuda": "11.8"}, "built with CUDA 12.6, and this driver (550.54.14) is for CUDA 11.8"),
])
def test_outputs_that_cannot_run_are_explained_before_the_test(project, tmp, arch, driver, message):
    app = gpu_project(project, arch, run="echo it ran")
    assert message in app.run(status=1, env=mock_driver(tmp / "driver", **driver))
    assert "it ran" not in app.log


def test_without_a_gpu_yes_fails_and_keeps_the_outputs(project):
    app = gpu_project(project)
    said = app.run(status=1, env=no_gpu())
    assert "it needs a GPU" in said and "it needs a GPU" in app.log.splitlines()[-1]
    assert "==> build" not in said and (app.out / "k.o").exists()
    assert "no GPU to use" in app.cudabox("shell", "--gpu", status=3, env=no_gpu()).stderr


def test_auto_skips_visibly_until_there_is_a_gpu(project, tmp):
    app = gpu_project(project, gpu="auto")
    assert "built (test skipped)" in app.run(env=no_gpu())
    assert "<skipped" in (app.dir / "cudabox-out/junit.xml").read_text()
    assert "up to date (test skipped)" in app.run(env=no_gpu())
    app.run(env=mock_driver(tmp / "driver"))
    assert app.record["test"] == "passed"


def test_a_clean_box_has_only_the_outputs_the_source_and_run_time_libraries(project):
    app = project(cuda="12.6", files={"a.cu": PROGRAM, "b.c": "#include <omp.h>\n"
                                      "int main() { return !omp_get_max_threads(); }"},
                  build="nvcc -cudart shared -o /out/a a.cu; gcc -fopenmp -o /out/b b.c; touch made",
                  test={"clean": "yes", "run": """/out/a; /out/b; test -e a.cu -a ! -e made
                      if command -v gcc nvcc; then false; fi; ls /opt/cudabox /usr/include
                      realpath /usr/lib64/libstdc++.so.6"""})
    app.run()
    assert "12.6\n/opt/cudabox:\nbase\nbaseline\n\n/usr/include:\n/opt/cudabox/baseline/" in app.log


def test_test_runs_elsewhere_with_no_compiler_or_toolkit(project, tmp):
    app = project(cuda="12.6", files={"a.cu": PROGRAM, "expected": "12.6\n"},
                  build="nvcc -o /out/a a.cu", test={"clean": "yes", "run": "/out/a | cmp expected"})
    assert "no finished build" in app.cudabox("test", status=2).stderr
    app.run("--no-test")
    shutil.move(app.dir, tmp / "moved")
    app.dir, app.env["CUDABOX_STORE"] = tmp / "moved", tmp / "store"
    app.lock, app.recipe = app.dir / "recipe.lock", app.dir / "recipe.ini"
    (tmp / "store/archives").mkdir(parents=True)
    for pin in [*app.pins("base").values(), *app.pins("baseline").values()]:
        shutil.copy(STORE / "archives" / pin["sha256"], tmp / "store/archives")
    app.cudabox("test", "--offline")
    assert app.record["test"] == "passed" and "==> build" in app.log

    write_files(app.dir, {"expected": "other"})
    app.cudabox("test", "--offline", status=1)
    write_files(app.out, {"a": "tampered"})
    assert "not those that its manifest records" in app.cudabox("test", status=2).stderr
    app.edit("clean = yes", "")
    assert "'clean = yes'" in app.cudabox("test", status=2).stderr
