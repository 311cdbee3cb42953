"""
Has a released cudabox write the files that tests/cli/test_stored.py opens:

    PYTHONPATH=tests python3 tests/stored/write.py PATH/TO/THAT/cudabox

They go into the folder that is named for its version, and are never written again.
"""
import functools
import http.server
import pathlib
import shutil
import sys
import tempfile
import threading

from harness.archives import tar
from harness.nvidia import Site
from harness.project import Project, commit, output_of, read_json, write_files
from harness.wheels import add_wheel

HERE = pathlib.Path(__file__).resolve().parent
PORT = 47311  # As in mirrored/recipe.ini.


def start_project(program, name, tmp):
    project = Project(shutil.copytree(HERE / name, tmp / name))
    project.command = [program]
    project.env["CUDABOX_STORE"] = str(tmp / "store")
    return project


def keep_records(project, folder):
    folder.mkdir(parents=True)
    for path in (project.lock, project.cell / "manifest.json", project.cell / "source.json"):
        shutil.copy(path, folder)


def write_real(program, name, tmp, folder):
    project = start_project(program, name, tmp)
    project.run()
    keep_records(project, folder)


def write_mirrored(program, tmp, folder):
    site = Site(tmp / "nvidia")
    site.add_component("12.6.3", "cuda_nvcc", "12.6.85", {"bin/nvcc": "#!/bin/sh\necho mock nvcc\n"})
    site.add_component("12.6.3", "cuda_cudart", "12.6.77", {"include/cuda_runtime.h": ""})
    site.add_component("12.6.3", "cuda_cccl", "12.6.77", {"include/nv/target": ""})
    write_files(tmp / "served", {"archive.tar.xz": tar({"archive/one": "archived\n"})})
    add_wheel(tmp / "served", "cudabox-test-a", "1", {"wheeled.py": "print('wheeled')"})
    commit(tmp / "repository.git", {"two": "committed\n"})
    write_files(tmp, {"config/git/config": f'[url "{tmp.as_uri()}/"]\ninsteadOf = https://example.invalid/\n'})
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp / "served")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", PORT), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()

    project = start_project(program, "mirrored", tmp)
    project.env["CUDABOX_NVIDIA_URL"] = str(site)
    project.run()
    project.cudabox("mirror", "recipe.ini", "--to", tmp / "mirror")
    keep_records(project, folder)

    # conda-forge's archives are large, and the test can get them again.
    large = {pin["sha256"] for pins in read_json(project.lock)["pins"].values()
             for pin in pins["archives"] if pin["source"] == "conda-forge"}
    shutil.copytree(tmp / "mirror", folder / "mirror", ignore=shutil.ignore_patterns(".gitignore", *large))


def main(program):
    version = output_of(program, "--version").split()[1]
    with tempfile.TemporaryDirectory() as tmp:
        for name in ("real", "box-paths"):
            write_real(program, name, pathlib.Path(tmp), HERE / version / name)
        write_mirrored(program, pathlib.Path(tmp), HERE / version / "mirrored")


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]).resolve())
