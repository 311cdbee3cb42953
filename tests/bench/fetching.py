"""From archives on a loopback server to a ready box."""
import concurrent.futures
import lzma
import os
import shutil
import subprocess
import tarfile

from harness.nvidia import Site
from harness.paths import STORE
from harness.project import Project, output_of
from harness.server import Server

from .boxes import micromamba_create, pins_of, publish, standard
from .measure import command, cudabox, fastest, megabytes, row


def emptying(*folders):
    def empty():
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        os.sync()
    return empty


def unpacking(archives, folder):
    """On every core, with no download, hash or box."""
    script = 'mkdir -p "$0/${1##*/}"; cd "$_"; ' \
             'if unzip -tqq "$1" metadata.json; then unzip -p "$1" "pkg-*" | tar --zstd -x; else tar -xf "$1"; fi'

    def run():
        with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(lambda path: command(["bash", "-ec", script, folder, path])(), archives))
        os.sync()
    return run


def cold(tmp):
    app = standard(tmp / "app")
    server = Server(publish(app, tmp / "served/conda-forge").parent)
    url = f"{server}/conda-forge"
    app.env.update(CUDABOX_STORE=tmp / "store", CUDABOX_CONDA_FORGE_URL=url)
    pins = sorted(pins_of(app).values(), key=lambda pin: (pin["path"].endswith(".conda"), -pin["size"]))
    ours, theirs, bare = fastest(
        5, cudabox(app, "shell", "--", "true"), micromamba_create(app, url, tmp / "mamba"),
        unpacking([STORE / "archives" / pin["sha256"] for pin in pins], tmp / "bare"),
        before=emptying(tmp / "store", tmp / "mamba", tmp / "bare"))
    work = f"Empty store to a ready box ({len(pins)} archives, " \
           f"{megabytes(sum(pin['size'] for pin in pins))})"
    yield row(work, ours, "`micromamba create`", theirs, 0.5)
    yield row("The same", ours, "bare unpacking and `sync`", bare)

    # Shells of one project would share their /out.
    twins = [Project(shutil.copytree(app.dir, tmp / f"twin{n}")) for n in range(8)]
    for twin in twins:
        twin.env = app.env

    def race():
        with concurrent.futures.ThreadPoolExecutor(len(twins)) as pool:
            list(pool.map(lambda twin: cudabox(twin, "shell", "--", "true")(), twins))
    eight, = fastest(3, race, before=emptying(tmp / "store"))
    yield row("Eight runs at once on an empty store", eight, "one", ours, 1.25)


def second(tmp):
    first, other = standard(tmp / "first"), standard(tmp / "other", "12.4")
    publish(first, tmp / "served")
    server = Server(publish(other, tmp / "served"))
    sizes = []
    for app in (first, other):
        server.requests.clear()
        app.env.update(CUDABOX_STORE=tmp / "store", CUDABOX_CONDA_FORGE_URL=server)
        app.shell("true")
        sizes.append(int(output_of("du", "-sB1", tmp / "store").split()[0]))
    own = other.pins("cuda").values()
    trees = output_of("du", "-cB1", *(STORE / "trees" / pin["sha256"] for pin in own))
    sent = sum((tmp / "served" / path[1:]).stat().st_size for path, _ in server.requests)
    packed = sum(pin["size"] for pin in own)
    yield row("A second CUDA version, downloaded", sent, "its toolkit's archives", packed, 1,
              megabytes)
    yield row("A second CUDA version, stored", sizes[1] - sizes[0], "those, and unpacked",
              packed + int(trees.split()[-2]), 1.02, megabytes)


def with_nvcc(tmp, name, archive):
    """A project whose toolkit is a mock, but for that archive."""
    site = Site(tmp / f"nvidia-{name}").add_mock_toolkit()
    site.add_archive("12.6.3", "cuda_cccl", "12.6.85", archive)
    app = Project.create(tmp / name, cuda="12.6", nvidia=Server(site.dir))
    app.cudabox("lock")
    return app, app.own_store()


def memory(tmp):
    peaks, block = [], lzma.compress(os.urandom(10 ** 7 // 512 * 512), preset=0)
    for blocks in (10, 100):
        # xz streams may follow each other, which saves compressing a gigabyte.
        entry = tarfile.TarInfo("top/filler")
        entry.size = blocks * (10 ** 7 // 512 * 512)
        archive = lzma.compress(entry.tobuf()) + block * blocks + lzma.compress(bytes(1024))
        app, _ = with_nvcc(tmp, str(blocks), archive)
        del archive
        # Through a small process, since a child starts with its parent's peak.
        app.command = ["/usr/bin/time", "-f", "%M", "-o", tmp / "peak", *app.command]
        app.shell("true")
        peaks.append(int((tmp / "peak").read_text()) * 1024)
    yield row("Peak memory, with a 1 GB archive", peaks[1], "with 100 MB", peaks[0], 1.1, megabytes)


def xz(tmp):
    tree = STORE / "trees" / standard(tmp / "app").pins("cuda")["cuda-nvvm-tools"]["sha256"]
    archive = subprocess.run(["tar", "-C", tree, "-I", "xz -1 -T2", "-cf", "-", "nvvm"],
                             check=True, stdout=subprocess.PIPE).stdout
    app, store = with_nvcc(tmp, "xz", archive)
    (tmp / "a.tar.xz").write_bytes(archive)

    def forget():
        made = [path for path in store.glob("[tl]*/*") if not path.is_symlink()]
        emptying(*made, tmp / "nvvm")()
    ours, theirs = fastest(3, cudabox(app, "shell", "--", "true"),
                           command(["tar", "-I", "xz -T1", "-xf", "a.tar.xz"], cwd=tmp),
                           before=forget)
    yield row("A box from one xz archive of several blocks", ours, "`tar`, on one thread", theirs)
