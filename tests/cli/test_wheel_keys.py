"""What a release wheel says of itself: its Python, its name, its requirements, and its sdist."""
import base64
import csv
import email
import hashlib
import shutil
import sys
import tarfile
import zipfile

import pytest

from harness.project import output_of, read_json, write_files
from harness.wheels import add_wheel

# A backend that needs nothing, so that a cell takes a moment. It packs all that is in own/.
BACKEND = """import json, os, pathlib, tarfile, zipfile
METADATA = "Metadata-Version: 2.1\\nName: Own\\nVersion: 1\\n" + pathlib.Path("headers").read_text() + "\\nName: x\\n"
def say(hook, settings):
    print(hook, json.dumps(settings), flush=True)
    return []
def get_requires_for_build_wheel(settings=None): return say("requires for wheel", settings)
def get_requires_for_build_sdist(settings=None): return say("requires for sdist", settings)
def prepare_metadata_for_build_wheel(folder, settings=None):
    assert bool(settings) == ("CUDABOX_CONFIG_SETTINGS" in os.environ)
    pathlib.Path(folder, "METADATA").write_text(METADATA)
    return "."
def build_sdist(folder, settings=None):
    say("sdist", settings)
    pathlib.Path("PKG-INFO").write_text(METADATA)
    with tarfile.open(f"{folder}/own-1.tar.gz", "w:gz") as sdist:
        sdist.add(".", "own-1")
def build_wheel(folder, settings=None):
    say("wheel", settings)
    tag = os.environ.get("TAG", "py3-none-linux_x86_64")
    with zipfile.ZipFile(f"{folder}/own-1-{tag}.whl", "w") as wheel:
        for path in pathlib.Path("own").rglob("*.*"):
            wheel.write(path)
        wheel.writestr("own-1.data/scripts/own-tool", "#!python\\nprint('tool')\\n")
        wheel.writestr("own-1.dist-info/METADATA", METADATA)
        wheel.writestr("own-1.dist-info/WHEEL", f"Wheel-Version: 1.0\\nRoot-Is-Purelib: false\\nTag: {tag}\\n")
"""
CUDA = {"version": "12.6", "arch": "none"}
LOADS = "import ctypes, os\nlibrary = ctypes.CDLL(os.path.dirname(__file__) + '/libown.so')\n"


def own_files(init="", headers="", **more):
    return {"backend.py": BACKEND, "headers": headers, "own/__init__.py": init, "own.c": "void f(void) {}",
            "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
            **more}


def calling(function):
    return {"own.c": f"int {function}(int *); int f(void) {{ int n; {function}(&n); return n; }}"}


def link(options):
    return f"gcc -shared -fPIC own.c -o own/libown.so -Wl,--no-as-needed {options}"


def wheel_of(app):
    [wheel] = app.out.glob("*.whl")
    return wheel


def metadata_of(path):
    """Checks RECORD on the way."""
    with zipfile.ZipFile(path) as wheel:
        [info] = {name.partition("/")[0] for name in wheel.namelist() if ".dist-info/" in name}
        rows = list(csv.reader(wheel.read(f"{info}/RECORD").decode().splitlines()))
        assert [row[0] for row in rows] == wheel.namelist()
        for name, digest, size in rows[:-1]:
            data = wheel.read(name)
            assert digest == "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            assert int(size) == len(data)
        return email.message_from_bytes(wheel.read(f"{info}/METADATA"))


def requirements_of(app):
    return metadata_of(wheel_of(app)).get_all("Requires-Dist", [])


@pytest.mark.parametrize("keys, message", [
    ({"host": {"python": "3.12t"}}, "the first free-threaded one is 3.13t"),
    ({"host": {"python": "3.13tt"}}, "is not a Python version"),
    ({"wheel": {"name": "a/b"}}, "is not a wheel's name"),
    ({"wheel": {"name": "a-cu${cuda_major}"}}, "the cell has no ${cuda_major}"),
    ({"wheel": {"requires": "torch==${torch}"}}, "the cell has no ${torch}"),
    ({"wheel": {"requires": "a @ http://me:hunter2@127.0.0.1:9/a.whl"}}, "is not a requirement"),
    ({"wheel": {"requires": "./a.whl"}}, "is not a requirement"),
    ({"wheel": {"config_settings": "verbose"}}, "is not KEY=VALUE"),
    ({"wheel": {"config_settings": "a=http://me:hunter2@127.0.0.1:9/"}}, "no password or token"),
])
def test_a_bad_value_is_refused_with_its_line(project, keys, message):
    said = project(seed=False, **keys).cudabox("plan", status=2).stderr
    assert message in said and "recipe.ini:" in said and "hunter2" not in said


MODULE = """#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "native"};
PyMODINIT_FUNC PyInit_native(void) { PyObject *made = PyModule_Create(&module);
#ifdef SAFE
PyUnstable_Module_SetGIL(made, Py_MOD_GIL_NOT_USED);
#endif
return made; }
"""


def test_a_free_threaded_python_is_a_cell_of_its_own(project, tmp):
    for abi in ("cp313", "cp313t"):
        add_wheel(tmp / "index", "cudabox-test-abi", "1", {"abi.py": f"NAME = '{abi}'"},
                  tag=f"cp313-{abi}-linux_x86_64")
    app = project(host={"python": "3.13t", "pip_index": tmp / "index"}, wheel={"requires": "cudabox-test-abi"},
                  env={"TAG": "cp313-cp313t-linux_x86_64"}, files=own_files(**{"own.c": MODULE}),
                  build="gcc -shared -fPIC $(python3-config --includes) own.c "
                        "-o own/native$(python3-config --extension-suffix)",
                  test="python -c 'import abi, sys; print(abi.NAME, \"${python}\", sys._is_gil_enabled())'")
    assert "importing own.native turns the GIL back on" in app.run()
    assert app.cell.name.endswith("-py3.13t") and "cp313t 3.13t False" in app.log
    assert "-cp313-cp313t-manylinux" in wheel_of(app).name

    app.edit("gcc -shared", "gcc -DSAFE -shared")
    assert "GIL" not in app.run()
    app.edit("cp313-cp313t", "cp313-abi3")
    assert "A free-threaded Python has no abi3" in app.run(status=1)


def test_no_package_turns_a_plain_python_into_a_free_threaded_one(project):
    app = project(host={"python": "3.13", "packages": "python-freethreading"})
    assert "conda-forge has nothing that fits" in app.cudabox("lock", status=2).stderr


LOOKS_UP = """import importlib.metadata
from importlib import metadata as about
from importlib.metadata import version as of
def version(name): return name
print("é", importlib.metadata.version("own"), of(__name__), f"{about.metadata(__package__)['Name']}", version("own"))
"""


def test_name_requires_settings_and_sdist_go_together(project, tmp):
    index = add_wheel(tmp / "index", "cudabox-test-core", "1.5", {"core.py": ""})
    add_wheel(index, "cudabox-test-core", "2", {})
    app = project(
        cuda=CUDA, host={"pip_index": index}, matrix={"n": "1, 2"}, build="touch built",
        test="python ~/.local/bin/own-tool",
        files=own_files("import core\n" + LOOKS_UP,
                        'Provides-Extra: all\nRequires-Dist: own[x]; extra == "all"\n'
                        'Requires-Dist: own-more; extra == "all"\n', **{"old.cubin": "\x7fELF"}),
        wheel={"name": "own.cu${cuda_major}", "local_version": "n${n}", "sdist": "yes",
               "requires": 'cudabox-test-core>=${n}.0,<2, cudabox-test-idle; python_version in "2.6, 2.7"',
               "config_settings": "a=1\nb = two words, ${n}\na=-DX=2"},
        extra='[wheel *n2]\nrequires = cudabox-test-core>=1,<2  ; not the newest\n\tfar; extra == "Far_Off"\n')
    assert "2 wheels and 1 sdist in house" in app.run("--wheelhouse", "house")
    first, second = sorted(app.dir.glob("house/*.whl"))
    assert first.name == "own_cu12-1+n1-py3-none-manylinux_2_28_x86_64.whl"
    assert {name.partition("/")[0] for name in zipfile.ZipFile(first).namelist()} == \
        {"own", "own_cu12-1+n1.data", "own_cu12-1+n1.dist-info"}
    about = metadata_of(first)
    assert (about["Name"], about.get_payload()) == ("own.cu12", "Name: x\n")
    assert about.get_all("Requires-Dist") == [
        'own.cu12[x]; extra == "all"', 'own-more; extra == "all"', "cudabox-test-core>=1.0,<2",
        'cudabox-test-idle; python_version in "2.6, 2.7"']
    assert metadata_of(second).get_all("Provides-Extra") == ["all", "far-off"]
    assert 'far; extra == "far-off"' in metadata_of(second).get_all("Requires-Dist")

    cell = app.folder("*n1")
    log = (cell / "build.log").read_text()
    assert "é 1+n1 1+n1 own.cu12 own\n" in log
    for hook in ("requires for sdist", "sdist", "requires for wheel", "wheel"):
        assert f'\n{hook} {{"a": ["1", "-DX=2"], "b": "two words, 1"}}\n' in log

    sdist = app.dir / "house/own-1.tar.gz"
    assert sdist.read_bytes() == (app.folder("*n2") / "out" / sdist.name).read_bytes()
    names = {name.partition("/")[2] for name in tarfile.open(sdist).getnames()}
    assert {"PKG-INFO", "own/__init__.py", "old.cubin"} < names and not names & {"recipe.ini", "recipe.lock", "built"}
    assert not read_json(cell / "manifest.json")["audit"]
    assert app.run("--locked", "--wheelhouse", "house").count("up to date") >= 2
    assert app.json("verify", cell)["verdict"] == "identical"

    app.cudabox("build", "--only", "*n1", "--test")
    [log] = app.dir.glob("cudabox-out/dev/*n1/*.log")
    assert '\nwheel {"a": ["1", "-DX=2"], "b": "two words, 1"}' in log.read_text()
    assert app.shell("python -c 'from importlib.metadata import version as v; print(v(\"own\"), v(\"own-cu12\"))'",
                     "--only", "*n1") == "1 1\n"


def test_a_lookup_that_cannot_follow_a_new_name_is_explained(project):
    app = project(wheel={"name": "new", "config_settings": "a=1", "command":
                         "python -Bc \"import backend; backend.build_wheel('.')\"; mkdir dist; mv *.whl dist"},
                  files=own_files("import importlib.metadata\nimportlib.metadata.version('OWN'.lower())"))
    said = app.run(status=1)
    assert "If 'name' in [wheel] has replaced that name" in said and "They are in $CUDABOX_CONFIG_SETTINGS" in said


def test_installing_a_wheel_brings_the_cuda_libraries_that_it_loads(project, tmp):
    app = project(cuda=CUDA, wheel={}, build=link("-L/usr/local/cuda/lib64 -lcudart"),
                  files=own_files(LOADS, **calling("cudaRuntimeGetVersion")))
    assert "also requires nvidia-cuda-runtime-cu12>=12,<13" in app.run()
    assert requirements_of(app) == ["nvidia-cuda-runtime-cu12>=12,<13"]
    output_of(sys.executable, "-m", "pip", "install", "--quiet", "--target", tmp / "site", wheel_of(app))
    maps = output_of(sys.executable, "-Sc", "import own; print(open('/proc/self/maps').read())", cwd=tmp / "site")
    assert f"{tmp}/site/nvidia/cuda_runtime/lib/libcudart.so.12" in maps

    # A wheel of 0.3.0 had no such line, and must be rebuilt without it.
    app.edit("[wheel]", "[wheel]\nauto_requires = no")
    assert "which its metadata does not require" in app.run() and not requirements_of(app)
    manifest = app.cell / "manifest.json"
    text = manifest.read_text().replace('"format": 4', '"format": 3').replace('"auto_requires": "no",', "")
    manifest.write_text(text)
    assert "auto_requires" not in text and app.json("verify", app.cell)["verdict"] == "identical"

    app.edit("auto_requires = no", "")
    write_files(app.dir, calling("cudaFuncGetParamInfo"))
    app.run()
    assert requirements_of(app) == ["nvidia-cuda-runtime-cu12>=12.4,<13"]


def add_torch(index, version, cuda, library=b""):
    return add_wheel(index, "torch", version, {
        "torch/__init__.py": "", "torch/version.py": f"\ncuda = '{cuda}'\n", "torch/lib/libc10.so": library,
        "torch/share/cmake/Torch/TorchConfig.cmake": ""})


def test_an_extension_requires_the_torch_that_it_was_built_on(project, tmp):
    maker = project("maker", build="echo | gcc -xc -shared -Wl,-soname,libc10.so -o /out/libc10.so -")
    maker.run()
    for version in ("2.6.0", "2.7.1"):
        index = add_torch(tmp / "index", version, "12.6", (maker.out / "libc10.so").read_bytes())
    app = project(host={"pip_index": index}, wheel={}, files=own_files("import torch\n" + LOADS),
                  build=link("$CUDABOX_WHEELS/torch/lib/libc10.so"),
                  test={"clean": "yes", "run": "python -c 'import own'"})
    pyproject = app.dir / "pyproject.toml"
    pyproject.write_text(pyproject.read_text().replace("[]", '["torch==2.6.0"]'))
    app.run()
    assert requirements_of(app) == ["torch==2.6.*"]

    write_files(app.dir, {"headers": "Requires-Dist: torch>=2\n"})
    app.run()
    assert requirements_of(app) == ["torch>=2", "torch==2.6.*"] and app.pins("test-pip")["torch"]["version"] == "2.6.0"
    pyproject.write_text(pyproject.read_text().replace("2.6.0", "2.7.1"))
    assert "the build has torch 2.7.1, and the test has torch 2.6.0" in app.cudabox("lock").stderr
    assert app.pins("test-pip")["torch"]["version"] == "2.7.1"


def test_a_torch_that_only_the_wheel_needs_is_one_for_the_cells_cuda(project, tmp):
    for version, cuda in [("2.0.1", "11.7"), ("2.10.0", "12.8"), ("2.12.1", "13.0")]:
        index = add_torch(tmp / "index", version, cuda)
    app = project(cuda={**CUDA, "version": "12.6, 13.0"}, host={"pip_index": index}, wheel={}, files={
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "x"\n'
                          '[project]\nname = "own"\nversion = "1"\ndependencies = ["torch"]\n'})

    def torches():
        return {key.split("; ")[2]: pins["archives"][0]["version"]
                for key, pins in read_json(app.lock)["pins"].items() if key.startswith("test-pip")}

    app.cudabox("lock")
    assert torches() == {"cuda 12.6": "2.10.0", "cuda 13.0": "2.12.1"}

    # Up to 0.3.0, such cells shared one set.
    pins = {key.replace("; cuda 13.0; python", "; python"): pins for key, pins in read_json(app.lock)["pins"].items()
            if not key.startswith("test-pip; glibc 2.28; cuda 12.6")}
    app._write_lock(pins)
    app.cudabox("lock", "--check")

    shutil.rmtree(index)
    add_torch(index, "2.12.1", "13.0")
    write_files(app.dir, {"pyproject.toml": (app.dir / "pyproject.toml").read_text().replace('"torch"', '"torch>2"')})
    assert "may be for another CUDA, since no torch>=2.1,<2.11 fits" in app.cudabox("lock").stderr
