"""Small extension modules that use a library, and the wheels made of them."""
import zipfile

from .project import output_of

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


LZ4 = extension('libraries=["lz4"]', "#include <lz4.h>", "return PyLong_FromLong(LZ4_versionNumber());")


def shared_library(tmp, soname, text="", *flags):
    output_of("gcc", "-shared", "-fPIC", "-nostdlib", "-xc", "-", "-xnone", f"-Wl,-soname,{soname}",
              "-o", tmp / soname, *flags, input=text)
    return (tmp / soname).read_bytes()


def unpacked(app, tmp):
    [path] = app.out.glob("*.whl")
    with zipfile.ZipFile(path) as wheel:
        wheel.extractall(tmp / "unpacked")
    return tmp / "unpacked"
