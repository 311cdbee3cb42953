"""The examples in recipes/: each shows that a known trouble is gone."""
import os
import subprocess
import sys

from harness.driver import mock_driver, no_gpu
from harness.paths import STORE
from harness.project import commit, git, output_of, read_json, write_files
from harness.recipes import example


def test_old_cmake_finds_the_recipes_toolkit_and_not_the_hosts(tmp):
    write_files(tmp / "cuda-10.2", {"bin/nvcc": "#!/bin/sh\necho 'release 10.2, V10.2.89'\n",
                                    "include/cuda_runtime.h": "", "lib64/libcudart.so": ""})
    (tmp / "cuda-10.2/bin/nvcc").chmod(0o755)
    app = example("other-toolkit", tmp)
    app.run(env={"PATH": f"{tmp}/cuda-10.2/bin:{os.environ['PATH']}",
                 "CUDA_BIN_PATH": tmp / "cuda-10.2"})
    assert "CUDA 12.6 in /usr/local/cuda, with /usr/local/cuda/lib64/libcudnn.so" in app.log
    assert "CUDA 12.6, cuDNN 9\n" in app.log


def test_bazel_builds_offline_for_glibc_2_17_by_replaces_and_by_prefetch(tmp, serve):
    app = example("bazel", tmp)
    factor = app.dir / "bazel/factor"
    commit(factor)
    git(factor, "tag", "v1")
    app.cudabox("lock")
    app.shell("true")
    app.run("--offline")
    assert output_of(app.out / "scale_program") == "the factor is 6\n"
    app.cudabox("audit", app.out, "--glibc", "2.17")
    replaced = app.manifest["outputs"]

    git(factor, "update-server-info")
    write_files(app.dir, {"bazel/app/WORKSPACE": (app.dir / "bazel/app/WORKSPACE").read_text().replace(
        "https://builder:token@private.example/team/factor.git", f"{serve(factor)}/.git")})
    recipe = app.recipe.read_text()
    app.edit(recipe[recipe.index("[fetch"):recipe.index("install")], """[build]
prefetch = bazel --batch fetch //:scale
    cp -r "$(bazel --batch info output_base)/external/factor" /deps
build = bazel --batch build --override_repository=factor=/deps/factor //:scale
""")
    app.edit("bazel 6", "bazel 6, git")
    app.cudabox("lock")
    app.run("--offline")
    assert app.manifest["outputs"] == replaced and "prefetched" in app.pins("prefetch")


def test_bazels_own_downloads_get_their_cure(project):
    app = project(host={"glibc": "2.17", "tools": "bazel 6, git"}, files={"WORKSPACE": """
load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
http_archive(name = "x", urls = ["https://host.invalid/x.zip"])"""}, build="bazel --batch fetch @x//:x")
    assert "prefetch = bazel fetch" in app.run(status=1)


def test_a_probe_has_the_right_compiler_and_sees_the_card_only_when_asked(tmp):
    app = example("gpu-probe", tmp)
    driver = mock_driver(tmp / "driver")
    app.run(env=driver)
    assert "probe, compiled by gcc 13: a GPU" in app.log
    assert app.manifest["gpu_answers"] == ["libcuda"] and app.manifest["hermetic"]

    assert "this is a CPU build" in app.run("--set", "CUDA_VISIBLE_DEVICES=-1", env=driver, status=1)
    assert "probe, compiled by gcc 13: no GPU" in app.log

    app.edit("[build]\nconfigure", "[build]\ngpu = yes\nconfigure")
    assert "there is no GPU to use" in app.run(status=3, env=no_gpu())
    assert "sm_50 (GTX 750) and newer" in app.run(env=driver)
    assert "gcc 13: a GPU" in app.log and not app.manifest["hermetic"]
    assert "gpu_answers" not in app.manifest


def test_the_matrix_finds_the_dropped_flag_and_a_patch_cures_just_those_cells(tmp):
    app = example("dropped-flag", tmp)
    whole = app.recipe.read_text()
    app.recipe.write_text(whole[:whole.rindex("[project cuda13")])
    said = app.run(status=1)
    assert "builds up to 12.9, fails from 13.0" in said and "dropped fatbinary's --image" in said
    app.recipe.write_text(whole)
    assert "1 passed, 2 up to date" in app.run()


def test_manylinux_2_17_wheels_for_two_pythons_and_two_toolkits(tmp):
    app = example("wheel", tmp)
    assert "4 wheels in house" in app.run("--wheelhouse", "house")
    layer = read_json(app.folder("cuda12.6*py3.12") / "manifest.json")["layers"]["repair"]
    for wheel in app.dir.glob("house/*.whl"):
        shown = output_of(STORE / f"layers/repair-{layer}/bin/python", "-B", "-m", "auditwheel",
                          "show", wheel)
        assert '"manylinux_2_17_x86_64"' in " ".join(shown.split()).split("platform tag: ")[1]
    assert app.json("verify", app.folder("cuda13.0*py3.11"))["verdict"] == "identical"

    for wheel in app.dir.glob(f"house/*-cp3{sys.version_info.minor}-*.whl"):
        site = tmp / wheel.stem
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-index", "--target", site,
                        wheel], check=True)
        version = output_of(sys.executable, "-c", "import saxpy; print(saxpy.nvcc_version())", cwd=site)
        assert f"+cu{version.strip().replace('.', '')}-" in wheel.name
