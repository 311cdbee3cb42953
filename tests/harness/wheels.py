"""Small wheels, and a folder that serves as an index of them."""
import shutil

from .archives import zipped
from .project import write_files


def add_wheel(index, name, version, files, requires=(), tag="py3-none-any"):
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = "".join([f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
                        *(f"Requires-Dist: {line}\n" for line in requires)])
    data = zipped({**files, f"{stem}.dist-info/METADATA": metadata,
                   f"{stem}.dist-info/RECORD": "".join(f"{path},,\n" for path in files),
                   f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"
                                              f"Tag: {tag}\n"})
    write_files(index / name, {f"{stem}-{tag}.whl": data})
    links = [f'<a href="{path.name}">{path.name}</a>' for path in (index / name).glob("*.whl")]
    write_files(index / name, {"index.html": "<!DOCTYPE html>\n" + "\n".join(links)})
    return index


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
