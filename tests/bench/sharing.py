"""A cell from the shared cache, on a machine that has nothing."""
from harness.nginx import Nginx
from harness.server import Server

from .boxes import publish, standard
from .building import BUILD, KERNELS, sources
from .fetching import emptying
from .measure import cudabox, fastest, megabytes, row


def shared_cell(tmp):
    app = standard(tmp / "app", files=sources(KERNELS["matrix products"]), build=BUILD)
    with Server(publish(app, tmp / "served/conda-forge").parent) as channel, Nginx(tmp / "nginx") as nginx:
        app.run(env=nginx.env("writer", "yes"))
        app.env.update(CUDABOX_STORE=tmp / "store", CUDABOX_CONDA_FORGE_URL=f"{channel}/conda-forge")
        build = cudabox(app, "run")
        app.env.update(nginx.env("reader"))
        fetch = cudabox(app, "run")
        empty = emptying(tmp / "store", app.dir / "cudabox-out")
        [ours] = fastest(5, fetch, before=empty)
        downloaded = sum((tmp / "served" / path[1:]).stat().st_size for path, _ in channel.requests)
        [theirs] = fastest(2, build, before=empty)
    yield row("A cell that the shared cache has, on an empty store (20 files; nginx, TLS)", ours,
              "building it", theirs, 0.05)
    yield ["The same, toolchain downloaded", megabytes(downloaded), "", "", "0 MB",
           "no" if downloaded else "yes"]
