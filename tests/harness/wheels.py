"""Small wheels, and a folder that serves as an index of them."""
import hashlib
import io
import re
import shutil
import tarfile
import zipfile

from .archives import zipped
from .project import write_files


def add_wheel(index, name, version, files, requires=(), tag="py3-none-any"):
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = "".join([f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
                        *(f"Requires-Dist: {line}\n" for line in requires),
                        *(f"Provides-Extra: {extra}\n" for extra in re.findall('extra == "(.*?)"', str(requires)))])
    data = zipped({**files, f"{stem}.dist-info/METADATA": metadata,
                   f"{stem}.dist-info/RECORD": "".join(f"{path},,\n" for path in files),
                   f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"
                                              f"Tag: {tag}\n"})
    write_files(index / name, {f"{stem}-{tag}.whl": data})
    return write_page(index, name)


def write_page(index, name, hashes=False, metadata=False):
    """With `metadata`, each wheel's is served beside it (PEP 658)."""
    links = []
    for path in [*(index / name).glob("*.whl"), *(index / name).glob("*.tar.gz")]:
        fragment = f"#sha256={hashlib.sha256(path.read_bytes()).hexdigest()}" if hashes else ""
        if metadata:
            with zipfile.ZipFile(path) as wheel:
                [member] = [member for member in wheel.namelist() if member.endswith("/METADATA")]
                write_files(path.parent, {f"{path.name}.metadata": wheel.read(member)})
        attribute = ' data-core-metadata="true"' if metadata else ""
        links.append(f'<a href="{path.name}{fragment}"{attribute}>{path.name}</a>')
    write_files(index / name, {"index.html": "<!DOCTYPE html>\n" + "\n".join(links)})
    return index


def add_sdist(index, name, version, files):
    (index / name).mkdir(parents=True, exist_ok=True)
    with tarfile.open(index / name / f"{name}-{version}.tar.gz", "w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"{name}-{version}/{path}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return write_page(index, name)


def add_torch(index, cuda, abi=1):
    return add_wheel(index, "torch", "99.0", {
        "torch/__init__.py": "",
        "torch/version.py": f"__version__ = '99.0'\ncuda: Optional[str] = {cuda!r}\nhip = 'x'\n",
        "torch/share/cmake/Torch/TorchConfig.cmake":
            f'set(TORCH_CXX_FLAGS "-D_GLIBCXX_USE_CXX11_ABI={abi}")\n'})


def flat_page(index, name):
    """Puts one page with links to all its wheels, which move out of sight, in place of the projects' pages."""
    links = []
    for wheel in list(index.glob("*/*.whl")):
        write_files(index / "files/deep", {wheel.name: wheel.read_bytes()})
        links.append(f'<a href="files/deep/{wheel.name}">{wheel.name}</a>')
    for page in list(index.glob("*/index.html")):
        shutil.rmtree(page.parent)
    write_files(index, {name: "\n".join(links)})


BACKEND = """import pathlib, zipfile
STEM, METADATA = %r, %r
def get_requires_for_build_wheel(settings=None):
    return pathlib.Path("asks").read_text().split()
def prepare_metadata_for_build_wheel(folder, settings=None):
    pathlib.Path(folder, "METADATA").write_text(METADATA)
    return "."
def build_wheel(folder, settings=None):
    text = ""
    %s
    with zipfile.ZipFile(f"{folder}/{STEM}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(zipfile.ZipInfo(STEM.split("-")[0] + ".py"), text)
        wheel.writestr(zipfile.ZipInfo(f"{STEM}.dist-info/METADATA"), METADATA)
        wheel.writestr(zipfile.ZipInfo(f"{STEM}.dist-info/WHEEL"),
                       "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
    return f"{STEM}-py3-none-any.whl"
"""


def backend_files(name, version="1", requires=(), declares=(), asks=(), building="", more=""):
    """A project with a backend of its own. The statement `building` may set the `text` of its one module."""
    metadata = "".join([f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
                        *(f"Requires-Dist: {line}\n" for line in requires)])
    return {"own_backend.py": BACKEND % (f"{name.replace('-', '_')}-{version}", metadata, building),
            "asks": " ".join(asks),
            "pyproject.toml": f'[build-system]\nrequires = {list(declares)}\nbuild-backend = "own_backend"\n'
                              f'backend-path = ["."]\n{more}'}
