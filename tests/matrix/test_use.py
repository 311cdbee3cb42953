"""`[use]` with real toolkits, and on a real Slurm."""
import pytest

from harness.libraries import built, program_using, write_library
from harness.project import read_json
from harness.recipes import example
from harness.slurm import Cluster


def test_an_application_gets_a_cuda_library_built_for_its_own_choices(tmp):
    app = example("application", tmp)
    (app.dir / "application-library/unique").write_text(str(tmp))
    said = app.run()
    assert built(said) == ["squares"] and "built by nvcc 12.6 for sm_80\n" in app.log
    assert "sm_80 (A100) and newer" in said and "can do without" not in said
    assert {"libsquares.so", "libcublas.so.12"} <= set(app.manifest["loads"])
    assert app.manifest["used"]["squares"]["manifest"]["recipe"]["cuda"]["arch"] == "80+ptx"
    assert not built(app.run("--locked", "--offline"))
    assert app.json("verify", app.cell)["verdict"] == "identical"
    app.recipe.touch()  # So that `exec` compares it with the manifest, which also has the library's cuBLAS.
    done = app.cudabox("exec", "--", "norm", "--about")
    assert (done.stdout, done.stderr) == ("built by nvcc 12.6 for sm_80\n", "")
    assert {"libsquares.so", "libcublas.so.12"} <= set(app.json("env")["libraries"])


def test_a_library_without_cuda_is_shared_and_one_with_it_has_the_users_release(project, tmp):
    write_library(tmp / "plain")
    write_library(tmp / "release", "CUDART_VERSION", cuda={"version": "12.9", "arch": "none"},
                  link="-I$CUDA_HOME/include -include cuda_runtime_api.h")
    write_library(tmp / "between", 0, needs=["release"])
    app = project(**program_using("plain", "between"), cuda={"version": "12.6, 13.0", "arch": "none"},
                  host={"compiler": "gcc 13"})
    assert sorted(built(app.run())) == ["between", "between", "plain", "release", "release"]
    assert [(app.folder(f"cuda{cuda}*") / "out/said").read_text() for cuda in ("12.6", "13.0")] == ["12061", "13001"]


@pytest.fixture
def cluster(tmp):
    cluster = Cluster(tmp / "slurm")
    yield cluster
    cluster.stop()


def test_on_slurm_the_used_recipes_are_jobs_too(project, cluster, tmp):
    (tmp / "site/include").mkdir(parents=True)
    (tmp / "site/include/value.h").write_text("#define VALUE 5\n")
    write_library(tmp / "bottom", "VALUE", link="-include value.h", extra="[use site]\npath = ../site\n")
    write_library(tmp / "top", 10, needs=["bottom"])
    app = project(**program_using("top"), test="/out/main")
    app.command = [*cluster.enter, *app.command]
    app.env.update(cluster.env)
    app.run("--on", "slurm")
    assert (app.out / "said").read_text() == "15"
    assert cluster.call("squeue", "-h", "-t", "all", "-o", "%j").split().count("cudabox-build") == 3

    from_slurm = app.manifest
    assert not built(app.run("--force"))
    assert read_json(app.cell / "manifest.json") == from_slurm

    (tmp / "top/top.c").write_text("wrong")
    assert "[use top]: ../top/recipe.ini: build:" in app.run("--on", "slurm", status=1)
