"""`unset` in [build] takes variables out of the project's steps, and not out of cudabox's own."""
import pytest

from harness.bundles import files_in, unpack
from harness.extensions import extension

SHOW = 'echo "has: ${SOURCE_DATE_EPOCH-no} ${CC-no} $CXX"'


@pytest.mark.parametrize("isolation", ["namespaces", "paths"])
def test_the_steps_the_shell_and_the_manifest_lack_them(project, isolation):
    app = project(files={"a.c": "int main() {}"}, env={"WAS": "$CC"}, test=SHOW, build={
        "unset": "SOURCE_DATE_EPOCH, CC", "configure": SHOW, "build": f"{SHOW}; $WAS a.c",
        "install": "cudabox-collect"})
    assert "unset" not in app.run("--isolation", isolation)
    assert app.log.count("has: no no g++\n") == 3 and (app.out / "a.out").exists()
    assert not {"CC", "SOURCE_DATE_EPOCH"} & set(app.manifest["variables"])
    assert app.shell(SHOW, "--isolation", isolation) == "has: no no g++\n"
    assert app.json("verify", app.cell)["verdict"] == "identical"


def test_prefetch_lacks_them_and_is_run_again_when_they_change(project):
    app = project(build={"unset": "CC", "prefetch": f"{SHOW} >/deps/seen", "build": "cp /deps/seen /out"})
    app.run()
    assert (app.out / "seen").read_text() == "has: 946684800 no g++\n"
    app.edit("unset = CC", "unset = SOURCE_DATE_EPOCH")
    app.run()
    assert (app.out / "seen").read_text() == "has: no gcc g++\n"


def test_a_wheel_is_built_without_the_epoch_and_still_repaired_with_it(project):
    files = extension("", "#ifndef __AVX2__\n#error\n#endif", "Py_RETURN_NONE;")
    files["setup.py"] += "import os\nassert 'SOURCE_DATE_EPOCH' not in os.environ\n"
    app = project(host={"python": "3.12", "cpu": "v3"}, build={"unset": "SOURCE_DATE_EPOCH"},
                  wheel={"import": "none"}, files=files)
    assert "no wheel's tag can name x86-64-v3" in app.run()
    assert app.manifest["cpu"] == {"level": "x86-64-v3", "file": "native.c"}
    assert app.json("verify", app.cell)["verdict"] == "identical"


def test_without_the_epoch_only_products_are_collected_and_a_wheel_and_a_bundle_repeat(project, tmp):
    files = extension("", "", "Py_RETURN_NONE;") | {"a.c": "int main() {}", "given.a": "!<arch>\n"}
    app = project(host={"python": "3.12"}, wheel={"import": "none"}, bundle={}, files=files,
                  build={"unset": "SOURCE_DATE_EPOCH", "build": "gcc a.c", "install": "cudabox-collect"})
    app.run()
    top = unpack(app, tmp / "there")
    assert [name for name in files_in(top) if not name.startswith("share/")] == ["a.out"]
    assert (top / "a.out").stat().st_mtime == 946684800
    assert len(list(app.out.glob("*.whl"))) == 1 and app.json("verify", app.cell)["verdict"] == "identical"


def test_likely_mistakes_get_a_note(project):
    app = project(env={"MINE": "1"}, build={"unset": "MINE SOURCE_DATE_EPOC cxx LDFLAGS", "build": 'test -z "$MINE"'})
    said = app.run()
    assert "MINE is set by [env] or --set, and named in 'unset'" in said
    assert "SOURCE_DATE_EPOC, which the box does not set (did you mean 'SOURCE_DATE_EPOCH'?)" in said
    assert "(did you mean 'CXX'?)" in said and "LDFLAGS, which the box does not set\n" in said


@pytest.mark.parametrize("name, message", [
    ("PATH", "PATH cannot be unset"), ("CUDABOX_WHEELS", "env -u CUDABOX_WHEELS"),
    ("CC=gcc", "is not the name of a variable"), ("CUDA_*", "is not the name of a variable")])
def test_what_cannot_be_unset_is_refused(project, name, message):
    assert message in project(build={"unset": name, "build": "true"}, seed=False).cudabox("plan", status=2).stderr
