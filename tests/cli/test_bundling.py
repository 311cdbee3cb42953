"""What a wheel takes in: from where, with which licence, and with what it opens at run time."""
import zipfile

from harness.paths import STORE
from harness.project import output_of, write_files
from harness.wheels import add_wheel

SETUP = """from setuptools import Extension, setup
setup(name="own", version="1.0", packages=["own"], package_data={"own": ["*.so*"]},
      ext_modules=[Extension("own.native", ["native.c"], %s)])
"""
MODULE = """#include <Python.h>
%s
static PyObject *ask(PyObject *self, PyObject *none) { %s }
static PyMethodDef methods[] = {{"ask", ask, METH_NOARGS}, {0}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", 0, -1, methods};
PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&module); }
"""
NVRTC = {"version": "12.6", "arch": "none", "libraries": "nvrtc"}
TOOLKIT = 'include_dirs=["/usr/local/cuda/include"], library_dirs=["/usr/local/cuda/lib64"]'
COMPILE = """nvrtcProgram program;
nvrtcCreateProgram(&program, "__global__ void k() {}", "k.cu", 0, 0, 0);
int status = nvrtcCompileProgram(program, 0, 0);"""
OPENER = "void *dlopen(const char *, int); int %s(void) { return %s; }"
ASK = "cd / && python -c 'import own.native; print(\"answer\", own.native.ask())'"


def extension(options, declarations, body):
    return {"setup.py": SETUP % options, "own/__init__.py": "", "native.c": MODULE % (declarations, body)}


def shared_library(tmp, soname, text="", *flags):
    output_of("gcc", "-shared", "-fPIC", "-nostdlib", "-xc", "-", "-xnone", f"-Wl,-soname,{soname}",
              "-o", tmp / soname, *flags, input=text)
    return (tmp / soname).read_bytes()


def unpacked(app, tmp):
    [path] = app.out.glob("*.whl")
    with zipfile.ZipFile(path) as wheel:
        wheel.extractall(tmp / "unpacked")
    return tmp / "unpacked"


def test_nvrtc_is_bundled_unmodified_with_its_builtins_and_licence(project, tmp):
    app = project(build=None, cuda=NVRTC, wheel={"bundle": "nvrtc"},
                  files=extension(f'libraries=["nvrtc"], {TOOLKIT}', "#include <nvrtc.h>",
                                  COMPILE + "return PyLong_FromLong(status);"),
                  test={"clean": "yes", "run": ASK + "\nls /usr/lib64 >/tmp/all; ! grep nvrtc /tmp/all"})
    app.run()
    assert "answer 0\n" in app.log
    wheel = unpacked(app, tmp)
    original = STORE / "trees" / app.pins("cuda")["cuda-nvrtc"]["sha256"]
    assert sorted(path.name for path in wheel.glob("own.libs/*")) == ["libnvrtc-builtins.so.12.6", "libnvrtc.so.12"]
    for copy in wheel.glob("own.libs/*"):
        assert copy.read_bytes() == (original / "targets/x86_64-linux/lib" / copy.name).read_bytes()
    assert "NVIDIA" in (wheel / "own-1.0.dist-info/licenses/bundled/cuda-nvrtc/LICENSE").read_text()


def test_a_copy_of_nvrtc_among_the_outputs_needs_its_builtins(project):
    app = project(cuda=NVRTC, files={"a.c": "#include <nvrtc.h>\nint main() { %s return status; }" % COMPILE},
                  build="gcc -o /out/a a.c -I$CUDA_HOME/include -L$CUDA_HOME/lib64 -lnvrtc\n"
                        "cp $CUDA_HOME/lib64/libnvrtc.so.12 /out",
                  test={"clean": "yes", "run": "/out/a; test ! -e /usr/lib64/libnvrtc-builtins.so.12.6"})
    assert "/out/libnvrtc.so.12 opens libnvrtc-builtins.so.12.6 at run time" in app.run(status=1)
    app.edit("libnvrtc.so.12 /out", "libnvrtc{.so.12,-builtins.so.12.6} /out")
    app.run()
    output_of(app.out / "a")


def test_parts_and_other_libraries_that_a_bundled_one_opens_go_with_it(project, site, tmp):
    def library(soname, text=""):
        return {f"lib/{soname}": shared_library(tmp, soname, text)}
    site.add_mock_toolkit()
    site.add_component("12.6.3", "cuda_nvrtc", "12.6.85", library("libnvrtc.so.12") | library(
        "libnvrtc-builtins.so.12.6") | library("libnvrtc-builtins.alt.so.12.6"))
    site.add_component("12.6.3", "libnvjitlink", "12.6.85", library("libnvJitLink.so.12"))
    site.add_component("12.6.3", "libcufft", "11.3.0", library(
        "libcufft.so.11", OPENER % ("plan", 'dlopen("libnvJitLink.so.12", 2) && dlopen("libnvrtc.so.12", 2)')))
    app = project(build=None, nvidia=site, cuda={**NVRTC, "libraries": "cufft, nvrtc"}, wheel={"bundle": "cufft"},
                  files=extension(f'libraries=[":libcufft.so.11", "dl"], {TOOLKIT}', "int plan(void);",
                                  "return PyLong_FromLong(plan());"), test={"clean": "yes", "run": ASK})
    app.run()
    assert "answer 1\n" in app.log
    wheel = unpacked(app, tmp)
    assert sorted(path.name for path in wheel.glob("own.libs/*")) == [
        "libcufft.so.11", "libnvJitLink.so.12", "libnvrtc-builtins.so.12.6", "libnvrtc.so.12"]
    licences = wheel.glob("*.dist-info/licenses/bundled/*/LICENSE")
    assert sorted(path.read_text() for path in licences) == ["cuda_nvrtc", "libcufft", "libnvjitlink"]


def test_pythons_own_openssl_is_bundled_only_when_named_and_then_with_its_licence(project, tmp):
    app = project(build=None, wheel={}, host={"python": "3.12"}, files=extension(
        'libraries=[":libcrypto.so.3"]', "int OPENSSL_version_major(void);",
        "return PyLong_FromLong(OPENSSL_version_major());"), test={"clean": "yes", "run": ASK})
    said = app.run(status=1)
    assert "would bundle libcrypto.so.3, of a package that the recipe does not name" in said
    assert "Name its package in 'packages'" in said

    app.edit("python = 3.12", "python = 3.12\npackages = openssl")
    app.run()
    assert "answer 3\n" in app.log
    licences = unpacked(app, tmp) / "own-1.0.dist-info/licenses/bundled"
    assert "Apache License" in (licences / "openssl/LICENSE.txt").read_text()
    assert "is from openssl 3." in (licences / "NOTICE").read_text()


def test_a_clean_box_runs_a_packages_programs_but_lends_a_wheel_none_of_its_libraries(project):
    app = project(build=None, wheel={}, host={"packages": "lz4-c"}, test={"clean": "yes", "run": "lz4 --version"},
                  files=extension('libraries=["lz4"]', "#include <lz4.h>",
                                  "return PyLong_FromLong(LZ4_versionNumber());"))
    app.run()
    write_files(app.dir, {"own/__init__.py": "import ctypes; ctypes.CDLL('liblz4.so.1')"})
    assert "liblz4.so is not in the wheel" in app.run(status=1)


def test_the_builds_own_libraries_are_found_and_keep_their_licences(project, tmp):
    files = extension('libraries=["inner", "outer"], library_dirs=["own", "/out/lib"], extra_compile_args=["-fopenmp"],'
                      'extra_link_args=["-fopenmp"]', "int inner(), outer(), omp_get_num_procs();",
                      "return PyLong_FromLong(inner() + outer() + !omp_get_num_procs());")
    app = project(wheel={"command": """
        python setup.py -q bdist_wheel -d /tmp/plain; cd /tmp/plain; python -m wheel unpack *.whl
        mkdir -p own-1.0/own-1.0.data/scripts; cp /build/src/tool own-1.0/own-1.0.data/scripts
        mkdir $WHEEL_DIR; python -m wheel pack -d $WHEEL_DIR own-1.0"""}, build="""
        mkdir /out/lib
        echo 'int inner() { return 40; }' | gcc -shared -fPIC -xc - -o own/libinner.so
        echo 'int outer() { return 2; }' | gcc -shared -fPIC -xc - -o /out/lib/libouter.so
        echo 'int inner(); int main() { return inner() - 40; }' | gcc -xc - -Lown -linner -o tool""",
        files=files | {"COPYING": "Ours."}, test={"clean": "yes", "run": ASK + "; tool"})
    app.run()
    assert "answer 42\n" in app.log
    wheel = unpacked(app, tmp)
    assert sorted(path.name.split("-")[0] for path in wheel.glob("own.libs/*")) == ["libgomp", "libouter"]
    licences = wheel / "own-1.0.dist-info/licenses/bundled"
    assert (licences / "libouter/COPYING").read_text() == "Ours."
    assert any("GCC RUNTIME LIBRARY EXCEPTION" in path.read_text() for path in licences.glob("libgomp/*"))


def test_a_bundled_torch_brings_what_it_opens_and_its_wheels_licence(project, tmp):
    beside = "-Wl,-rpath,$ORIGIN"
    index = add_wheel(tmp / "index", "cudabox-test-torch", "1.0", {
        "cudabox_test_torch-1.0.dist-info/licenses/LICENSE": "Theirs.",
        "torch/lib/libc10.so": shared_library(
            tmp, "libc10.so", OPENER % ("c10", '!!dlopen("libcaffe2_nvrtc.so", 2)'), beside),
        "torch/lib/libcaffe2_nvrtc.so": shared_library(
            tmp, "libcaffe2_nvrtc.so", "int c10(); int f() { return c10(); }", tmp / "libc10.so", beside)})
    folder = "/opt/cudabox/pip/lib/python3.12/site-packages/torch/lib"
    links = f'libraries=["c10", "dl"], library_dirs=["{folder}"], runtime_library_dirs=["{folder}"]'
    app = project(build=None, host={"pip": "cudabox-test-torch", "pip_index": index}, wheel={"bundle": "torch"},
                  files=extension(links, "int c10();", "return PyLong_FromLong(c10());"),
                  test={"clean": "yes", "run": ASK})
    app.run()
    assert "answer 1\n" in app.log
    [licence] = unpacked(app, tmp).glob("*.dist-info/licenses/bundled/*/LICENSE")
    assert licence.read_text() == "Theirs."
