"""Against PyPI's real torch: several gigabytes each."""
import sys

from harness.project import output_of
from harness.recipes import example


def test_a_torch_extension_imports_beside_torch_and_its_exceptions_reach_python(tmp):
    app = example("torch-extension", tmp)
    app.run()
    [wheel] = app.out.iterdir()
    assert wheel.name.startswith("doubler-1.0+cu126torch2.7.1-") and "manylinux_2_28" in wheel.name
    assert "caught RuntimeError: twice takes floats, not Long" in app.log
    assert "caught ValueError: twice takes at least one number" in app.log
    assert app.json("verify", app.cell)["verdict"] == "identical"


def test_cxx_cuda_and_fortran_link_against_libtorch_and_the_lock_holds_it_still(tmp):
    app = example("libtorch", tmp)
    app.run()
    assert "the sum is 42" in app.log and "-D" not in app.recipe.read_text()
    assert "libtorch_cuda.so" in output_of("readelf", "-d", app.out / "mixed")
    lock, manifest = app.lock.read_text(), app.manifest
    app.run("--force", "--locked", "--offline")
    assert (app.lock.read_text(), app.manifest) == (lock, manifest)


def test_pip_install_builds_against_the_torch_of_a_venv(tmp):
    app = example("torch-extension", tmp)
    output_of(sys.executable, "-m", "venv", tmp / "venv")
    output_of(tmp / "venv/bin/pip", "install", "--no-cache-dir", "torch==2.7.1")
    app.env.update(VIRTUAL_ENV=tmp / "venv", XDG_DATA_HOME=tmp / "data")
    install = ["pip", "install", "--arch", "90", app.dir / "torch-extension"]
    assert app.json(*install)["installed"] == ["doubler 1.0"]
    assert "caught RuntimeError: twice takes floats" in output_of(tmp / "venv/bin/python",
                                                                  app.dir / "torch-extension/check.py", cwd="/")
    assert not app.json(*install)["projects"][0]["built"]
