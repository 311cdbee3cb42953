"""[bundle] in cells for aarch64."""
import re

import pytest

from harness.arm import NEEDS_QEMU_IN_A_BOX, OLD_KERNEL, nvidia_arm, preloading
from harness.arm_files import gcc, qemu
from harness.bundles import archive_of, files_in, run_alone, search_paths, unpack
from harness.project import KERNEL, Project, output_of, read_json

pytestmark = NEEDS_QEMU_IN_A_BOX

ARM = {"platform": "aarch64", "compiler": "gcc 14"}
PAGE = 65536
VERSIONS = KERNEL + """#include <iostream>
#include <zlib.h>
int main() {
    int version = 0;
    cudaRuntimeGetVersion(&version);
    std::cout << version << " " << zlibVersion() << std::endl;
}
"""
# With the compiler's own libstdc++, it needs symbol versions that glibc 2.28's day lacks.
NEW_CXX = """#include <filesystem>
#include <iostream>
int main() { std::cout << std::filesystem::path("/a/hello").filename().string() << std::endl; }
"""


def run_under_qemu(program, glibc="2.28"):
    """Outside any box, with a system that another installation of gcc and glibc makes up."""
    [runtime] = gcc().parents[1].glob("lib/gcc/*/*/libstdc++.so.6")
    return run_alone(*qemu(glibc), "-E", f"LD_LIBRARY_PATH={runtime.parent}", program)


def assert_fits_large_pages(path):
    loads = [[int(field, 16) for field in found] for found in re.findall(
        r"LOAD +(\S+) (\S+) \S+ \S+ (\S+) .* (0x\S+)\n", output_of("readelf", "-lW", path))]
    assert len(loads) >= 2
    end = 0
    for offset, address, size, alignment in loads:
        assert alignment % PAGE == 0 and (address - offset) % PAGE == 0
        assert address // PAGE * PAGE >= end
        end = address + size


def test_a_cuda_bundle_runs_from_an_unpacked_copy_and_verifies(tmp_path):
    app = Project.create(
        tmp_path / "app", {"m.cu": VERSIONS}, nvidia=nvidia_arm(), host={**ARM, "packages": "zlib"},
        cuda={"version": "13.0.2", "arch": "90"}, bundle={},
        build="mkdir /out/bin; nvcc -cudart shared m.cu -lz -o /out/bin/m",
        test={"run": "/out/bin/m", "clean": "yes"})
    said = app.run()
    assert "passed (under qemu)" in said
    assert said.count("and newer, on aarch64") == 2
    top = unpack(app, tmp_path / "else where")
    version = app.pins("packages")["libzlib"]["version"]
    assert run_under_qemu(top / "bin/m") == f"13000 {version}\n"
    assert app.manifest["bundle"]["libraries"] == ["libcudart.so.13", "libz.so.1"]
    assert search_paths(top / "bin/m") == {"RPATH": ["$ORIGIN/../lib"]}
    for patched in ("bin/m", "lib/libz.so.1"):
        assert_fits_large_pages(top / patched)
    assert {path.split("/")[0] for path in files_in(top / "share/licenses/bundled")} == {
        "NOTICE", "cuda_cudart", "libzlib"}
    [sbom] = top.glob("share/sbom/*")
    bundled = {part["name"]: part["purl"] for part in read_json(sbom)["components"]
               if {"name": "cudabox:bundled", "value": "yes"} in part["properties"]}
    assert "subdir=linux-aarch64" in bundled["libzlib"]
    app.cudabox("audit", "--glibc", "2.28", archive_of(app))
    assert app.json("verify", app.cell)["verdict"] == "identical"


@pytest.mark.parametrize("glibc", ["2.17", "2.28"])
def test_the_compilers_libraries_go_in_with_their_licence(project, tmp, glibc):
    app = project(files={"a.cc": NEW_CXX}, host={**ARM, "glibc": glibc, "cxx_runtime": "full"}, bundle={},
                  build="g++ a.cc -fopenmp -Wl,--no-as-needed -o /out/a")
    app.run()
    top = unpack(app, tmp / "unpacked")
    assert run_under_qemu(top / "a", glibc) == "hello\n"
    libraries = app.manifest["bundle"]["libraries"]
    assert {"libgomp.so.1", "libstdc++.so.6"} <= set(libraries)
    for library in libraries:
        assert_fits_large_pages(top / "lib" / library)
    notice = (top / "share/licenses/bundled/NOTICE").read_text()
    assert notice.count("its licence is in") == len(libraries)


def test_the_check_holds_a_file_to_the_cxx_runtime_of_the_glibcs_day_on_any_kernel(project, tmp):
    app = project(files={"a.cc": NEW_CXX}, host={**ARM, "cxx_runtime": "full"}, bundle={},
                  build="g++ a.cc -o /out/a; cd /out; sha256sum a >SHA256SUMS")
    old_kernel = preloading(tmp, OLD_KERNEL)
    assert "a would not find lib/libstdc++.so.6" in app.run(env=old_kernel, status=1)
    app.edit("cxx_runtime = full", "cxx_runtime = baseline")
    app.run(env=old_kernel)
    assert app.manifest["bundle"]["libraries"] == []
