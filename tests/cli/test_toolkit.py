"""The one toolkit folder, whichever source it is made from."""
import os

import pytest

from harness.archives import tar
from harness.project import PROGRAM, output_of, write_files
from harness.toolkits import nvidia_12

LAYOUT = """cd /usr/local/cuda-12.6
    ls bin/nvcc nvvm/bin/cicc include/cuda.h include/thrust/sort.h lib64/libcudart.so \\
        lib/libcudart_static.a lib64/stubs/libcuda.so targets/x86_64-linux/include/cuda.h \\
        version.json share/licenses/*/* >/dev/null
    test ! -e /usr/lib64/libcuda.so.1
    pkg-config --cflags --libs cudart"""


@pytest.mark.parametrize("source", ["nvidia", "conda-forge"])
def test_a_real_nvcc_builds_in_the_classic_layout(project, serve, source):
    app = project(cuda="12.6", nvidia=serve(nvidia_12()) if source == "nvidia" else None,
                  files={"app.cu": PROGRAM}, test=LAYOUT, build="""
        nvcc -o /out/app app.cu
        nvcc -cudart shared -o shared app.cu -lcuda
        echo '#include <cuda_runtime.h>
        int main() { return cudaPeekAtLastError() * 0; }' >c.c
        gcc c.c $(pkg-config --cflags --libs cudart) && ./a.out""")
    assert f"CUDA 12.6.85 ({source})" in app.run()
    assert output_of(app.out / "app") == "12.6\n"
    assert "-I/usr/local/cuda/include -L/usr/local/cuda/lib64 -lcudart" in app.log


def test_only_the_named_libraries_and_their_needs_are_downloaded(project, site, serve):
    site.add_mock_toolkit()
    for name in ("cublas", "cusolver", "cusparse", "nvjitlink", "cufft"):
        site.add_component("12.6.3", f"lib{name}", "1.0",
                           {f"lib/lib{name}.so.1": os.urandom(8), f"include/{name}.h": ""})
    server = serve(site.dir)
    app = project(cuda={"version": "12.6", "libraries": "cusolver"}, nvidia=server)
    assert app.shell("cd /usr/lib64; ls libcu[bfs]*.so.1 libnv*").split() == \
        ["libcublas.so.1", "libcusolver.so.1", "libcusparse.so.1", "libnvjitlink.so.1"]
    assert not server.asked("*cufft*")


def test_all_takes_what_there_is_and_says_what_there_is_not(project, site):
    site.add_mock_toolkit().add_component("12.6.3", "libcufft", "1.0", {"include/cufft.h": ""})
    site.add_component("9.1.0", "cudnn", "9.1.0.70", {"include/cudnn.h": ""}, product="cudnn",
                       variant="12")
    site.add_nccl()
    app = project(cuda={"version": "12.6", "libraries": "all"}, nvidia=site)
    assert "no npp for CUDA 12.6; going without it" in app.cudabox("lock").stderr
    assert app.shell("ls $CUDNN_HOME/include").split() == \
        ["cuda_runtime.h", "cudnn.h", "cufft.h", "nccl.h", "nv"]


def test_cublas_10_2_is_moved_from_usr_into_the_toolkit(project, site):
    top = "./usr/local/cuda-10.2"
    contents = {"nvcc": {f"{top}/bin/nvcc": "#!/bin/sh\necho mock\n"},
                "cudart-dev": {f"{top}/targets/x86_64-linux/include/cuda.h": ""}}
    for name in ("nvcc", "cudart", "cudart-dev", "driver-dev", "misc-headers", "license"):
        site.add_deb("ubuntu1804", f"cuda-{name}-10-2", "10.2.89", tar(
            {f"./usr/share/doc/{name}/copyright": "", **contents.get(name, {})}))
    for version in ("10.2.2.89", "10.1.0.105"):
        site.add_deb("ubuntu1804", "libcublas10", version,
                     tar({"./usr/lib/x86_64-linux-gnu/libcublas.so.10": version}))
        site.add_deb("ubuntu1804", "libcublas-dev", version, tar({"./usr/include/cublas.h": ""}))
    app = project(cuda={"version": "10.2", "libraries": "cublas"}, nvidia=site)
    assert app.shell("nvcc; cd $CUDA_HOME; ls include; cat lib64/libcublas.so.10").split() == \
        ["mock", "cublas.h", "cuda.h", "10.2.2.89"]


def test_an_installed_toolkit_is_copied_and_pinned(project, tmp):
    installed = tmp / "installed"
    installed.mkdir()
    for archive in nvidia_12().glob("cuda/redist/*/*/*.tar.xz"):
        output_of("tar", "-C", installed, "--strip-components=1", "-xf", archive)
    (installed / "lib").rename(installed / "lib64")
    (installed / "include/host.h").symlink_to("/etc/passwd")
    write_files(installed, {"compat/libcuda.so.1": ""})
    app = project(cuda={"from": installed}, files={"app.cu": PROGRAM},
                  build="nvcc -o /out/app app.cu; cd $CUDA_HOME; test ! -e compat -a ! -L "
                        "include/host.h")
    app.own_store()
    assert "CUDA 12.6 (installed)" in app.run()
    assert output_of(app.out / "app") == "12.6\n"

    write_files(installed, {"include/cuda_runtime.h": "#error changed"})
    assert f"the toolkit in {installed} has changed" in app.run("--locked", status=2)
    assert "#error changed" in app.run(status=1)


def test_a_library_that_an_installed_toolkit_lacks_is_named(project, tmp):
    write_files(tmp / "installed", {"bin/nvcc": "#!/bin/sh\n", "nvvm/a": "", "include/cublas.h": "",
                                    "include/cuda_runtime_api.h": "#define CUDART_VERSION 12060\n"})
    app = project(cuda={"from": tmp / "installed", "libraries": "nccl"}, build="gcc -c a.c",
                  files={"a.c": "#include <nccl.h>\n"})
    app.own_store()
    said = app.run(status=1)
    assert "has no nccl, and 'libraries' adds nothing" in said and "has no nccl. Install it" in said
    write_files(app.dir, {"a.c": "#include <cublas.h>\n"})
    assert "CPATH" in app.run(status=1)


def test_a_folder_that_is_no_toolkit_is_refused(project, tmp):
    assert "is not a CUDA toolkit" in project(cuda={"from": tmp}, seed=False).run(status=2)
