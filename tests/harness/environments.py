"""Python environments to install into, a mock torch for them, and a small extension of that torch."""
import ensurepip
import glob
import hashlib
import json
import os
import shutil
import sys
import venv

from .extensions import shared_library
from .project import Project, output_of, read_json, write_files
from .wheels import add_wheel

# It needs nothing from an index. Like setuptools, it runs setup.py.
BACKEND = """import os, runpy, subprocess, sys, sysconfig, tomllib, zipfile, base64, hashlib

def build_wheel(folder, config_settings=None, *_, **__):
    project = tomllib.load(open("pyproject.toml", "rb"))["project"]
    name, version, flags = project["name"], project["version"], runpy.run_path("setup.py")["FLAGS"]
    flags += [f"-D{key}={value}" for key, value in (config_settings or {}).items()]
    os.makedirs("build", exist_ok=True)
    [source] = [file for file in os.listdir() if file.startswith("native.")]
    compiler = ["gcc", "-fPIC"]
    if source.endswith(".cu"):
        compiler = ["nvcc", "-Xcompiler=-fPIC", "-arch=sm_" + os.environ["CUDAARCHS"].partition("-")[0]]
    subprocess.run([*compiler, "-shared", source, "-o", "build/native.so", "-I" + sysconfig.get_path("include"),
                    *flags], check=True)
    tag = "cp{0}{1}-cp{0}{1}-linux_x86_64".format(*sys.version_info)
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", "Provides-Extra: more",
             *(f"Requires-Dist: {x} ; extra == 'more'" for x in project["optional-dependencies"]["more"]),
             *(f"Requires-Dist: {x}" for x in project["dependencies"])]
    about = f"{name}-{version}.dist-info"
    files = {f"{name}/{file}": open(f"{name}/{file}", "rb").read() for file in os.listdir(name) if ".py" in file}
    files[f"{name}/native" + sysconfig.get_config_var("EXT_SUFFIX")] = open("build/native.so", "rb").read()
    files[f"{about}/METADATA"] = "\\n".join(lines).encode() + b"\\n"
    files[f"{about}/WHEEL"] = f"Wheel-Version: 1.0\\nRoot-Is-Purelib: false\\nTag: {tag}\\n".encode()
    files[f"{about}/entry_points.txt"] = f"[console_scripts]\\n{name} = {name}.native:ask\\n".encode()
    files[f"{about}/RECORD"] = b""
    with zipfile.ZipFile(f"{folder}/{name}-{version}-{tag}.whl", "w") as wheel:
        for path, data in files.items():
            wheel.writestr(path, data)
    return os.path.basename(wheel.filename)
"""
PYPROJECT = """[build-system]
requires = %s
build-backend = "own_backend"
backend-path = ["."]

[project]
name = "%s"
version = "%s"
dependencies = %s
optional-dependencies.more = %s
"""
MODULE = """#include <Python.h>
%s
static PyObject *ask(PyObject *self, PyObject *none) { return PyLong_FromLong(%s); }
static PyMethodDef methods[] = {{"ask", ask, METH_NOARGS}, {0}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", 0, -1, methods};
PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&module); }
"""
WITH_TORCH = """import torch
FLAGS = ["-I" + torch.__path__[0] + "/include", "-L" + torch.__path__[0] + "/lib", "-lc10", "-cudart=shared"]
"""


def project_files(name="own", version="1.0", answer="1", dependencies=(), requires=(), more=("extra-one",)):
    """A module in C, which builds in a moment. The backend's words for CUDA are split, or the scan would see them."""
    values = (json.dumps(requires), name, version, json.dumps(dependencies), json.dumps(more))
    return {"pyproject.toml": PYPROJECT % values,
            "own_backend.py": BACKEND.replace('"nvcc"', '"nv" "cc"').replace('"CUDAARCHS"', '"CU" "DAARCHS"'),
            "setup.py": "FLAGS = []\n", f"{name}/__init__.py": "from .native import ask\n",
            "native.c": MODULE % ("", answer)}


def torch_extension_files(answer="c10_answer() + IN_HEADER + _GLIBCXX_USE_CXX11_ABI", **arguments):
    """It has a kernel, imports torch in setup.py, and loads torch's library and the CUDA runtime."""
    files = project_files(**arguments)
    del files["native.c"]
    declarations = "#include <mock_torch.h>\n__global__ void kernel(int *p) { *p = 1; }"
    return {**files, "setup.py": WITH_TORCH, "native.cu": MODULE % (declarations, answer)}


def find_pip():
    folders = [f"{ensurepip.__path__[0]}/_bundled", "/usr/share/python-wheels"]
    return [wheel for folder in folders for wheel in sorted(glob.glob(f"{folder}/pip-*.whl"))][0] + "/pip"


class Environment:
    """A venv with no pip, which is the active one for `app`, and an index that is pip's only one."""

    def __init__(self, tmp):
        self.tmp, self.dir, self.index = tmp, tmp / "my env", tmp / "index"
        venv.create(self.dir, symlinks=True)
        self.python = self.dir / "bin/python"
        self.site = self.dir / "lib/python{}.{}/site-packages".format(*sys.version_info)
        add_wheel(self.index, "ninja", "1.0", {"ninja.py": ""})
        (tmp / "work").mkdir()
        # PATH is short, so that no real uv becomes the installer.
        (tmp / "programs").mkdir()
        if shutil.which("micromamba"):
            (tmp / "programs/micromamba").symlink_to(shutil.which("micromamba"))
        self.app = Project(tmp / "work")
        self.app.env = {name: value for name, value in self.app.env.items()
                        if not name.startswith(("PIP_", "UV_", "CONDA_"))}
        self.app.env.update(VIRTUAL_ENV=self.dir, XDG_DATA_HOME=tmp / "data", PIP_CONFIG_FILE=os.devnull,
                            CUDA_VISIBLE_DEVICES="", PIP_INDEX_URL=self.index.as_uri(),
                            PATH=f"{tmp}/programs:/usr/bin:/bin")

    def put(self, name, version, files, requires=()):
        """Installs a package as pip would."""
        about = f"{name.replace('-', '_')}-{version}.dist-info"
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}",
                 *(f"Requires-Dist: {line}" for line in requires)]
        files = {**files, f"{about}/METADATA": "\n".join(lines) + "\n", f"{about}/RECORD": ""}
        write_files(self.site, {**files, f"{about}/RECORD": "".join(f"{path},,\n" for path in files)})

    def put_torch(self, cuda="12.6", hip=None, abi=1):
        self.put("nvidia-mock-cu12", "1.0", {"nvidia/mock/lib/data": "pinned"})
        self.put("sympathy", "1.0", {"sympathy.py": ""})
        self.put("torch", "99.0+mock", {
            "torch/__init__.py": "import sympathy\n",
            "torch/version.py": f"cuda: 'str | None' = {cuda!r}\nhip = {hip!r}\n",
            "torch/include/mock_torch.h": '#include <string>\n#define IN_HEADER 10\nextern "C" int c10_answer();\n',
            "torch/lib/libc10.so": shared_library(self.tmp, "libc10.so", "int c10_answer(void) { return 100; }"),
            "torch/share/cmake/Torch/TorchConfig.cmake": f'set(TORCH_CXX_FLAGS "-D_GLIBCXX_USE_CXX11_ABI={abi}")\n',
        }, ["nvidia-mock-cu12==1.0", "sympathy"])

    def seed(self, name, address=None, subdirectory="."):
        """Solving takes seconds, so a project's kept lock starts with what other tests have pinned."""
        def digest(text):
            return hashlib.sha256(text.encode()).hexdigest()[:8]
        folder = f"{name}-" + digest(f"{address}\0{subdirectory}\0") if address else name
        kept = Project(self.tmp / "data/cudabox/pip" / f"my-env-{digest(str(self.dir))}" / folder)
        kept.dir.mkdir(parents=True)
        kept._write_lock({key: pins for key, pins in kept._pool().items()
                          if all(pin["source"] == "conda-forge" for pin in pins["archives"])})
        return kept

    def folder(self, files, name="own"):
        write_files(self.app.dir / name, files)
        return self.seed(name, self.app.dir / name)

    def install(self, *arguments, **options):
        done = self.app.cudabox("pip", "install", "--arch", "90", *arguments, **options)
        for lock in self.tmp.glob("data/cudabox/pip/*/*/recipe.lock"):
            Project._pool({key: pins for key, pins in read_json(lock)["pins"].items()
                           if "environment" not in key})
        return done

    def json(self, *arguments):
        return json.loads(self.install(*arguments, "--json").stdout)

    def pip(self, *arguments):
        return output_of(self.python, "-B", find_pip(), "--isolated", "--disable-pip-version-check", *arguments)

    def says(self, code, **options):
        return output_of(self.python, "-B", "-c", code, **{"cwd": "/", **options}).strip()

    def state(self):
        return state_of(self.dir)


def state_of(folder):
    def describe(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.is_dir() or (path.read_bytes(), path.stat().st_mode)
    return {str(path): describe(path) for path in folder.rglob("*")}
