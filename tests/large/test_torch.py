"""Against PyPI's real torch: several gigabytes each."""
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
