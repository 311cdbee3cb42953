"""Entering a box that is ready, and starting a program beside its outputs."""
import json

from harness.paths import STORE
from harness.project import Project, write_files
from harness.server import Server

from .boxes import micromamba_create, publish, standard
from .measure import command, cudabox, fastest, row, seconds


def bubblewrap(app):
    """With the box's own root and layers."""
    app.run()
    layers = {name: STORE / f"layers/{name}-{id}" for name, id in app.manifest["layers"].items()}
    root, argv = layers.pop("root"), ["bwrap", "--unshare-all", "--proc", "/proc", "--dev", "/dev"]
    for part in ("usr", "etc", "var"):
        argv += ["--ro-bind", root / part, f"/{part}"]
    for name, folder in layers.items():
        argv += ["--ro-bind", folder, "/usr/local/cuda" if name == "cuda" else f"/opt/cudabox/{name}"]
    return command([*argv, "--symlink", "usr/lib64", "/lib64", "--bind", app.dir, "/build/src",
                    "--tmpfs", "/tmp", "--tmpfs", "/out", "/usr/bin/bash", "-c", "true"])


def pixi_run(tmp):
    """On an empty environment, which is its best case."""
    app = Project.create(tmp / "pixi", host={"tools": "pixi"})
    app.shell("cp -L $(command -v pixi) .; mkdir lib; cp -L /opt/cudabox/tools/lib/*.so.* lib")
    empty = json.dumps({"packages": {}})
    write_files(app.dir, {
        "channel/linux-64/repodata.json": empty, "channel/noarch/repodata.json": empty,
        "pixi.toml": '[workspace]\nname = "a"\nplatforms = ["linux-64"]\n'
                     f'channels = ["{(app.dir / "channel").as_uri()}"]\n'})
    return command([app.dir / "pixi", "run", "true"], cwd=app.dir, env={
        "HOME": app.dir, "PATH": "/usr/bin:/bin", "LD_LIBRARY_PATH": app.dir / "lib"})


def shell(tmp):
    app = standard(tmp / "app")
    server = Server(publish(app, tmp / "served/conda-forge").parent)
    micromamba_create(app, f"{server}/conda-forge", tmp / "mamba")()
    mamba = command(["micromamba", "run", "-r", tmp / "mamba", "-p", tmp / "mamba/env", "true"],
                    {**app.env, "HOME": tmp / "mamba"})
    ours, *theirs = fastest(60, cudabox(app, "shell", "--", "true"), bubblewrap(app), mamba,
                            pixi_run(tmp))
    for peer, time, most in zip(("bubblewrap", "`micromamba run`", "`pixi run`"), theirs,
                                (1.5, 1, 1)):
        yield row("`shell -- true`", ours, peer, time, most)


def execute(tmp):
    """With libraries of the toolkit and of packages, and a libstdc++ to compare with the host's."""
    app = Project.create(
        tmp / "app", cuda={"version": "12.6", "libraries": "cublas"}, host={"packages": "spdlog"},
        files={"a.cpp": 'extern "C" int cublasCreate_v2(void *);\n'
                        "int main(int, char **v) { return cublasCreate_v2(v); }"},
        build="g++ -o /out/a a.cpp -L$CUDA_HOME/lib64 -Wl,--no-as-needed -lcublas -lspdlog")
    app.run()
    ours, bare = fastest(60, cudabox(app, "exec", "--", "true"), command(["true"]))
    added = ours - bare
    yield ["`exec`, added to a command", seconds(added), "", "", "20 ms", "yes" if added < 0.02 else "no"]
