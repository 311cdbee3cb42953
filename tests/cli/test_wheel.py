"""`[wheel]`: building, repairing, importing and collecting wheels."""
import os
import re
import zipfile

import pytest

from harness.paths import STORE
from harness.project import KERNEL, commit, git, output_of, write_files
from harness.wheels import add_wheel

MODULE = """#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "native"};
PyMODINIT_FUNC PyInit_native(void) { %s; return PyModule_Create(&module); }
"""
SETUP = """from setuptools import Extension, setup
setup(name="own", version="1.0", packages=["own"], install_requires=%r,
      ext_modules=[Extension("own.native", ["native.c"], %s)], %s)
"""


def setuptools_files(body="", requires=(), extension="", setup="", declarations=""):
    return {"setup.py": SETUP % (list(requires), extension, setup), "own/__init__.py": "",
            "native.c": MODULE.replace("static struct", declarations + "\nstatic struct") % body}


def wheel_of(app):
    [wheel] = app.out.glob("*.whl")
    return wheel


def native_of(app, tmp):
    """The extension's dynamic section, and the names in the wheel."""
    with zipfile.ZipFile(wheel_of(app)) as wheel:
        wheel.extractall(tmp / "unpacked")
        return output_of("readelf", "-d", *tmp.glob("unpacked/own/*.so")), wheel.namelist()


def test_setuptools_with_dependencies_that_only_setup_py_knows(project, tmp):
    index = add_wheel(tmp / "index", "cudabox-test-needed", "1.0", {"needed.py": ""})
    files = setuptools_files(requires=["cudabox-test-needed"]) | {"own/__init__.py": "import needed"}
    app = project(build=None, host={"pip_index": index}, wheel={"dir": "py thon"},
                  files={f"py thon/{name}": text for name, text in files.items()},
                  test="cd / && python -c 'import own.native'")
    app.cudabox("lock")
    assert list(app.pins("test-pip")) == ["cudabox-test-needed"] and "setuptools" in app.pins("pip")
    app.run("--locked")
    assert "import own, own.native\n" in app.log and "manylinux_2_28" in wheel_of(app).name
    assert "up to date" in app.run("--locked")
    assert app.json("verify", app.cell)["verdict"] == "identical"

    write_files(app.dir, {"py thon/pyproject.toml": '[build-system]\nrequires = ["setuptools>60"]'})
    assert "setuptools>60" in app.cudabox("lock", "--check", status=1).stderr


def test_setuptools_with_a_pyproject_on_a_python_without_tomllib(project):
    app = project(build=None, host={"python": "3.10"}, wheel={}, files={
        **setuptools_files(), "pyproject.toml": '[build-system]\nrequires = ["setuptools"]\n'})
    app.run()
    assert "-cp310-cp310-" in wheel_of(app).name


def test_meson_python_with_cuda(project):
    app = project(build=None, cuda="12.6", wheel={}, files={
        "pyproject.toml": '[build-system]\nrequires = ["meson-python"]\nbuild-backend = "mesonpy"\n'
                          '[project]\nname = "own"\nversion = "1.0"\n',
        "meson.build": "project('own', 'cpp', 'cuda')\nimport('python').find_installation(pure: "
                       "false).extension_module('native', 'native.cu', install: true)\n",
        "native.cu": KERNEL + MODULE % ""})
    app.run()
    [facts] = app.manifest["audit"].values()
    assert facts["device"]["sets"] == ["compute_50 sm_50"]
    assert app.json("verify", app.cell)["verdict"] == "identical"


CUDA_LINKS = 'libraries=["cudart", "cuda"], library_dirs=["/usr/local/cuda/lib64"], ' \
             'runtime_library_dirs=["/usr/local/cuda/lib64"]'
USES_CUDA = {"declarations": "int cudaPeekAtLastError(void), cuInit(int);",
             "body": "if (!module.m_name) cuInit(cudaPeekAtLastError())", "extension": CUDA_LINKS}


def test_left_out_libraries_are_found_in_nvidias_wheels(project, tmp):
    app = project(build=None, cuda={"version": "12.6", "arch": "none"}, wheel={},
                  files=setuptools_files(requires=["nvidia-cuda-runtime-cu12"], **USES_CUDA),
                  test={"clean": "yes", "run": "cd / && python -c 'import own.native; "
                        "print(open(\"/proc/self/maps\").read())' || echo no driver"})
    said = app.run()
    dynamic, names = native_of(app, tmp)
    assert re.findall(r"rpath: \[(.*)\]", dynamic) == ["$ORIGIN/../nvidia/cuda_runtime/lib"]
    assert "does not require" not in said and not any("libcuda" in name for name in names)
    assert "import own, own.native" in app.log and "also requires" not in said


def test_a_wheel_of_nvidias_that_the_metadata_lacks_is_named(project):
    app = project(build=None, cuda={"version": "12.6", "arch": "none"}, wheel={"auto_requires": "no"},
                  files=setuptools_files(**USES_CUDA))
    assert "from nvidia-cuda-runtime-cu12, which its metadata does not require" in app.run()


def test_a_toolkits_library_that_needs_a_new_libstdcxx_can_stand_in(project, site):
    maker = project("maker", host={"cxx_runtime": "full"},
                    files={"a.cpp": '#include <sstream>\nextern "C" void deep() { std::stringstream s; }'},
                    build="g++ -shared -fPIC -Wl,-soname,libcurand.so.10 -o /out/a.so a.cpp")
    maker.run()
    site.add_mock_toolkit().add_component("12.6.3", "libcurand", "10.3", {
        "lib/libcurand.so.10": (maker.out / "a.so").read_bytes()})
    files = setuptools_files("deep()", declarations="void deep(void);",
                             extension="extra_objects=['/usr/local/cuda/lib64/libcurand.so.10']")
    app = project(build=None, cuda={"version": "12.6", "arch": "none", "libraries": "curand"}, wheel={},
                  nvidia=site, files=files, test={"clean": "yes", "run": "cd / && python -c 'import own.native'"})
    said = app.run()
    assert "cannot run on this host" not in said and "also requires nvidia-curand-cu12>=10,<11" in said
    assert "manylinux_2_28" in wheel_of(app).name and "import own, own.native" in app.log


def test_an_import_that_lacks_a_new_libstdcxx_is_not_told_to_change_the_runtime(project):
    app = project(build=None, wheel={}, files={**setuptools_files(), "own/__init__.py":
                  "raise ImportError('libstdc++.so.6: version `GLIBCXX_3.4.30\\' not found')"})
    said = app.run(status=1)
    assert "as its tag promises" in said and "cxx_runtime" not in said


def test_bundle_takes_a_library_in_but_never_the_driver(project, tmp):
    app = project(build=None, cuda={"version": "12.6", "arch": "none"}, wheel={"bundle": "cudart"},
                  files=setuptools_files(**USES_CUDA))
    assert "require" not in app.run()
    dynamic, names = native_of(app, tmp)
    assert "[libcuda.so.1]" in dynamic
    assert [name for name in names if ".libs/" in name] == ["own.libs/libcudart.so.12"]


def test_a_wheel_that_misses_the_baseline_fails_the_cell(project):
    app = project(build=None, host={"cxx_runtime": "full"}, wheel={}, files={
        **setuptools_files(), "setup.py": SETUP.replace("native.c", "native.cpp") % ([], "", ""),
        "native.cpp": "#include <filesystem>\n" + MODULE % "std::filesystem::current_path()"})
    said = app.run(status=1)
    assert "needs GLIBCXX_3.4.26" in said and "misses manylinux_2_28_x86_64" in said


def test_a_library_for_ctypes_beside_a_cxx_package_keeps_the_baseline(project):
    app = project(build=None, host={"packages": "fmt"}, wheel={}, files={
        **setuptools_files(), "setup.py": SETUP.replace("native.c", "native.cpp") % ([], "", ""),
        "native.cpp": '#include <iostream>\nextern "C" void f() { std::cout << 1; }'})
    app.run()
    assert "manylinux_2_28" in wheel_of(app).name and "import own\n" in app.log


def test_a_wheel_that_does_not_import_fails_the_cell(project):
    app = project(build=None, wheel={"import": "own"},
                  files=setuptools_files() | {"own/__init__.py": "import undeclared"})
    assert "Importing the wheel needs undeclared" in app.run(status=1)


def test_what_the_backend_asks_for_late_is_named(project):
    app = project(build=None, wheel={}, files=setuptools_files())
    app.edit("[wheel]", "[build]\nbuild = printf '[options]\\nsetup_requires=cython' >setup.cfg\n[wheel]")
    assert re.search(r"\[host\]\n +pip = cython", app.run(status=1))


def test_command_replaces_the_standard_build(project):
    app = project(build="echo 'MADE = 1' >own/made.py", files=setuptools_files(),
                  wheel={"command": "python setup.py -q bdist_wheel", "import": "own.made",
                         "local_version": "a-01"})
    app.run()
    assert wheel_of(app).name.startswith("own-1.0+a.1-cp312-cp312-manylinux")
    assert list(STORE.glob("layers/repair-*/bin/auditwheel"))


def test_the_wheelhouse_refuses_a_name_that_two_cells_share(project):
    app = project(build=None, wheel={}, matrix={"n": "1, 2"}, env={"CFLAGS": "-DN=${n}"},
                  files=setuptools_files(body="module.m_size = N"))
    assert "both make own-1.0-cp312" in app.run("--wheelhouse", "house", status=2)
    assert not (app.dir / "house").exists()
    app.run("--wheelhouse", "house", "--only", "*n1")
    assert "is there already" in app.run("--wheelhouse", "house", "--only", "*n2", status=2)

    app.edit("-DN=", "-DN=1")
    app.run("--wheelhouse", "house", "--only", "*n1")
    [kept] = app.dir.glob("house/*.whl")
    assert kept.read_bytes() == next(app.folder("*n1").glob("out/*")).read_bytes()
    assert "up to date" in app.run("--wheelhouse", "house", "--only", "*n1")


def test_one_abi3_wheel_serves_every_python(project):
    app = project(build=None, host={"python": "3.11, 3.12"}, wheel={}, files=setuptools_files(
        extension='py_limited_api=True, define_macros=[("Py_LIMITED_API", "0x030b0000")]',
        setup='options={"bdist_wheel": {"py_limited_api": "cp311"}}'))
    app.run("--wheelhouse", "house")
    [kept] = app.dir.glob("house/*-cp311-abi3-manylinux*.whl")
    assert kept.read_bytes() == next(app.folder("*py3.11").glob("out/*")).read_bytes()


@pytest.mark.parametrize("files, message", [
    ({}, "no pyproject.toml or setup.py"), ({"pyproject.toml": "[oops"}, "pyproject.toml: ")])
def test_what_is_no_python_project_is_refused(project, files, message):
    assert message in project(build=None, wheel={}, files=files).run(status=2)


def test_an_old_wheel_in_dist_is_never_taken_for_this_builds(project, tmp):
    [old] = add_wheel(tmp / "index", "own", "0.9", {"own/__init__.py": ""}).glob("own/*.whl")
    app = project(build=None, wheel={"command": "true"},
                  files=setuptools_files() | {f"dist/{old.name}": old.read_bytes()})
    assert "must leave one wheel in dist or $WHEEL_DIR, and left 0" in app.run(status=1)

    app.edit("command = true", "command = cp /build/src/helper.whl /out/a-1-py3-none-any.whl\n"
             "\tpython setup.py -q bdist_wheel")
    write_files(app.dir, {"helper.whl": old.read_bytes()})
    app.run("--wheelhouse", "house")
    [kept] = app.dir.glob("house/*.whl")
    assert kept.name.startswith("own-1.0-") and "import own, own.native" in app.log
    assert (app.dir / "dist" / old.name).exists()


ABI3 = 'options={"bdist_wheel": {"py_limited_api": "cp39"}}'


@pytest.mark.parametrize("extension, body, fault", [
    # Python 3.12 declares the first whatever Py_LIMITED_API says.
    ('py_limited_api=True, define_macros=[("Py_LIMITED_API", "0x03090000")]',
     "PyErr_SetRaisedException(0)", "uses PyErr_SetRaisedException, which the stable ABI of Python 3.9"),
    ("py_limited_api=True", "PyType_GetName(&PyLong_Type); PyCode_NewEmpty(0, 0, 0)",
     "uses PyCode_NewEmpty, PyType_GetName, which"),
    ("", "", "only one Python can import own/native.cpython-312-x86_64-linux-gnu.so"),
], ids=["too new", "not stable", "named for one version"])
def test_a_false_abi3_tag_fails_the_cell(project, extension, body, fault):
    said = project(build=None, wheel={}, files=setuptools_files(
        body=body, extension=extension, setup=ABI3)).run(status=1)
    assert "tag cp39-abi3 is false" in said and fault in said and "Compile with Py_LIMITED_API" in said


PURE = 'from setuptools import setup\nsetup(name="own", version="1.0", packages=["own"], package_data={"own": ["*"]})'


def test_no_wheel_with_binaries_is_for_any_platform(project):
    app = project(wheel={}, files={"setup.py": PURE, "own/__init__.py": "", "f.c": "void f() {}"},
                  build="gcc -c -fPIC f.c; ar rc own/libf.a f.o")
    said = app.run(status=1)
    assert "tag none-any is false: it holds the binary own/libf.a" in said and "--plat-name" in said

    write_files(app.dir, {"setup.cfg": "[bdist_wheel]\nplat_name = linux_x86_64\n"})
    app.run()
    assert wheel_of(app).name == "own-1.0-py3-none-manylinux_2_28_x86_64.whl"

    (app.dir / "setup.cfg").unlink()
    app.edit("ar rc own/libf.a f.o", "gcc -shared -o own/libf.so f.o")
    app.run()
    assert re.fullmatch(r"own-1.0-py3-none-(manylinux\w+\.)+whl", wheel_of(app).name)


# A backend that needs nothing. Its wheel requires the lines that the script `needs` prints.
BACKEND = """import pathlib, subprocess, zipfile
def metadata():
    lines = subprocess.check_output(["sh", "needs"], text=True).splitlines()
    return "Metadata-Version: 2.1\\nName: own\\nVersion: 1\\n" + "".join(f"Requires-Dist: {x}\\n" for x in lines)
def prepare_metadata_for_build_wheel(folder):
    pathlib.Path(folder, "METADATA").write_text(metadata())
    return "."
def build_wheel(folder):
    with zipfile.ZipFile(f"{folder}/own-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("own.py", "")
        wheel.writestr("own-1.dist-info/METADATA", metadata())
        wheel.writestr("own-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
"""


def needing(script, requires=""):
    return {"backend.py": BACKEND, "needs": script, ".gitignore": "cudabox-out\n",
            "pyproject.toml": f'[build-system]\nrequires = [{requires}]\nbuild-backend = "backend"\n'
                              'backend-path = ["."]\n'}


@pytest.fixture
def cores(tmp):
    for version in "123":
        add_wheel(tmp / "index", "cudabox-test-core", version, {}, ['cudabox-test-more; extra == "more"'])
    return tmp / "index"


def test_dependencies_follow_what_git_says(project, cores):
    app = project(build=None, project={"git": "yes"}, host={"pip_index": cores}, wheel={}, files={
        **needing("echo cudabox-test-core==$(git describe --tags --dirty | sed 's/.*dirty/3/')"), "other": "a"})
    app.env["PIP_INDEX_URL"] = (cores / "empty").as_uri()
    commit(app.dir)
    git(app.dir, "tag", "1")
    app.cudabox("lock")
    assert "up to date" in app.cudabox("lock", "--check").stderr
    git(app.dir, "tag", "-d", "1")
    git(app.dir, "tag", "2")
    assert re.search("not pinned: .*cudabox-test-core==2", app.run("--locked", status=2))
    app.run()
    assert app.pins("test-pip")["cudabox-test-core"]["version"] == "2"
    write_files(app.dir, {"other": "b"})
    assert re.search("not pinned: .*cudabox-test-core==3", app.run("--locked", status=2))


def test_a_wheel_is_not_tested_against_pins_that_it_rules_out(project, cores):
    late = ["cudabox-test-core[more]==1", "cudabox-test-core==2",
            "cudabox-test-far @ http://me:hunter2@127.0.0.1:9/a.whl",
            'cudabox-test-idle; extra == "x"', 'cudabox-test-idle; python_version < "3"']
    app = project(build="cp late listed", host={"pip_index": cores}, wheel={}, test="echo tested", files={
        **needing("cat listed"), "listed": "cudabox-test-core==1\n", "late": "\n".join(late)})
    said = app.run(status=1, env={"PIP_INDEX_URL": (cores / "empty").as_uri()})
    assert "requires cudabox-test-core==2, but the box has 1" in said and "'pip' in [host]" in said
    assert "requires cudabox-test-more, but the box has none" in said and "requires cudabox-test-far," in said
    assert not re.search("idle|hunter2|^tested", said + app.log, re.M)


@pytest.mark.parametrize("where", ["pyproject", "comment", "backend"])
def test_a_password_among_the_requirements_reaches_no_record(project, where):
    secret = os.urandom(8).hex()
    url = f"http://me:{secret}#x@127.0.0.1:9/a-1-py3-none-any.whl"
    files = {"pyproject": needing("", f'"a @ {url}"'), "comment": needing("", f'"# {url}"'),
             "backend": needing(f"echo 'a @ {url}'")}[where]
    app = project(build=None, wheel={}, files=files)
    said = app.cudabox("lock", status=0 if where == "comment" else 2).stderr
    assert secret not in said + app.lock.read_text()
    assert not [path for path in STORE.glob("caches/survey-*") if secret in path.read_text()]


def test_a_library_in_the_wheel_is_found_by_its_soname(project, tmp):
    app = project(build=None, wheel={}, files={
        "pyproject.toml": '[build-system]\nrequires = ["meson-python"]\nbuild-backend = "mesonpy"\n'
                          '[project]\nname = "own"\nversion = "1.0"\n',
        "meson.build": """project('own', 'c')
            j = shared_library('j', 'j.c', version: '4.5.6', install: true, link_args: '-Wl,--default-symver')
            k = shared_library('k', 'k.c', version: '1.2.3', install: true, link_with: j)
            import('python').find_installation(pure: false).extension_module(
                'native', 'native.c', link_with: k, install: true, subdir: 'own')\n""",
        "j.c": "void j(void) {}", "k.c": "void j(void); void k(void) { j(); }",
        "native.c": "void k(void);\n" + MODULE % "k()"})
    assert "would not find" not in app.run() and "import own.native" in app.log
    _, names = native_of(app, tmp)
    assert sorted(name.rpartition("/")[2] for name in names if "/lib" in name) == ["libj.so.4.5.6", "libk.so.1.2.3"]


def test_a_library_that_is_nowhere_to_be_bundled_is_named(project):
    app = project(wheel={}, files={"setup.py": PURE, "own/__init__.py": "", "f.c": "void f() {}"},
                  build="gcc -shared -o libgone.so.1 f.c\n"
                        "gcc -shared -o own/libf.so f.c -Wl,--no-as-needed -L. -l:libgone.so.1")
    said = app.run(status=1)
    assert "The wheel needs libgone.so.1" in said and "/out/lib" in said and "Traceback" not in app.log


def test_a_test_sees_the_installed_wheel_and_not_the_source(project):
    check = "import own.native\ndef test_it(): assert 'site-packages' in own.__file__ and open('tests/data').read()\n"
    files = {**setuptools_files(), "own/unpacked/__init__.py": "", "conftest.py": "import own.native",
             "tests/__init__.py": "", "tests/data": "1", "tests/test_a.py": check,
             "own/tests/__init__.py": "", "own/tests/test_b.py": check}
    app = project(build=None, wheel={"local_version": "a"}, files=files, test={"pip": "pytest", "run": """
        python -c 'import own.native, importlib.metadata as m; assert m.version("own") == "1.0+a"'
        python -m pytest -q tests own/tests
        pytest -q
        cd / && python -c 'import own.native'"""})
    app.run()
    assert app.log.count("2 passed") == 2

    app.edit("run = ", "run = python -c 'import own.unpacked'; ")
    said = app.run(status=1)
    assert "is installed, but has no own.unpacked" in said and "pip = own" not in said
