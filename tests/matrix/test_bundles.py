"""Bundles of real toolkits' libraries."""
import shutil
import subprocess

import pytest

from harness.bundles import archive_of, run_alone, unpack
from harness.paths import STORE
from harness.recipes import example
from harness.slurm import Cluster


def layer_of(app, name):
    return STORE / "layers" / f"{name}-{app.manifest['layers'][name]}"


def test_the_example_compiles_with_its_own_nvrtc_in_a_bare_root(tmp):
    app = example("bundle", tmp)
    app.run()
    assert "NVRTC 12.6 compiled for sm_90\n" in app.log
    top = unpack(app, tmp / "else where")
    nvidias = [path for path in top.glob("lib/lib[cn]*") if not path.is_symlink()]
    assert sorted(path.name.split(".")[0] for path in nvidias) == ["libcudart", "libnvrtc", "libnvrtc-builtins"]
    for path in nvidias:
        assert path.read_bytes() == (layer_of(app, "cuda") / "lib64" / path.name).read_bytes()
    assert "Attachment A" in (top / "share/licenses/bundled/cuda-nvrtc/LICENSE").read_text()

    [glibc] = layer_of(app, "base").glob("*/sysroot/lib64")
    bare = [shutil.which("bwrap"), "--ro-bind", glibc, "/lib64", "--ro-bind", layer_of(app, "baseline") / "lib",
            "/usr/lib64", "--ro-bind", top, "/an app", "--ro-bind", "/proc", "/proc"]
    assert run_alone(*bare, "/an app/bin/squares", "--compile-only") == "NVRTC 12.6 compiled for sm_90\n"
    app.cudabox("audit", "--glibc", "2.28", "--arch", "90", archive_of(app))
    assert "identical" in app.cudabox("verify", app.cell).stderr


@pytest.mark.parametrize("command, refusal", [
    ("strip bin/ptxas -o /out/assembler", "/out/assembler is NVIDIA's ptxas"),
    ("cp include/cuda_runtime.h /out", "/out/cuda_runtime.h is NVIDIA's cuda_runtime.h"),
    ("tar -cf /out/tools.tar bin/fatbinary", "/out/tools.tar/bin/fatbinary is NVIDIA's fatbinary"),
    ("strip lib64/libcudart.so.12 -o /out/libcudart.so.12", "changed copy of NVIDIA's libcudart.so.12"),
    ("cp -a lib64/libcudart.so.* nvvm/libdevice include/cuda_fp16.h include/cub /out", None)])
def test_what_the_build_copies_from_the_toolkit_is_held_to_its_licence(project, tmp, command, refusal):
    app = project(cuda={"version": "12.6", "arch": "none"}, bundle={}, build=f"cd $CUDA_HOME; {command}")
    if refusal:
        assert refusal in app.run(status=1) and not list(app.cell.glob("*.zst"))
        return
    app.run()
    top = unpack(app, tmp / "there")
    subprocess.run(["diff", "-r", "--exclude=share", app.out, top], check=True)
    assert "Attachment A" in next(top.glob("share/licenses/bundled/cuda/*/LICENSE")).read_text()


def test_a_node_of_slurm_makes_the_same_bundle(project, tmp):
    app = project(host={"packages": "lz4-c"}, bundle={}, test={"clean": "yes", "run": "/out/app"},
                  build="echo 'int LZ4_versionNumber(); int main() { return !LZ4_versionNumber(); }' |"
                        "gcc -xc - -llz4 -o /out/app")
    app.run()
    here = archive_of(app).read_bytes()
    shutil.rmtree(app.cell)
    cluster = Cluster(tmp / "slurm")
    try:
        app.command = [*cluster.enter, *app.command]
        app.run("--on", "slurm", env=cluster.env)
    finally:
        cluster.stop()
    assert archive_of(app).read_bytes() == here and app.record["test"] == "passed"
