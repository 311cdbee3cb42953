"""Getting archives from a server that stumbles or lies."""
import base64
import os
import signal
import tarfile
import threading

import pytest

from harness.archives import entry
from harness.project import wait_until
from harness.terminal import Terminal

NVCC = "*cuda_nvcc*.tar.xz"


@pytest.fixture
def server(site, serve):
    return serve(site.add_mock_toolkit().dir)


@pytest.fixture
def app(project, server):
    app = project(cuda="12.6", nvidia=server, build="nvcc >/out/said")
    app.store = app.own_store()
    return app


def built(app):
    return (app.out / "said").read_text().startswith("mock nvcc 12.6.85")


def test_archives_come_in_parallel_and_only_once(app, server):
    together = threading.Barrier(3, timeout=60)
    server.misbehave("*.tar.xz", *[lambda _: (together.wait(), None)[1]] * 3)
    said = app.run()
    assert built(app) and not together.broken
    assert "download   3 archives" in said and "NVIDIA's licence applies" in said
    server.requests.clear()
    app.run("--force")
    assert not server.requests


def test_the_licence_is_mentioned_once(app, site):
    app.run()
    site.add_mock_toolkit("12.4.1", "12.4.131")
    app.edit("12.6", "12.4")
    assert "licence" not in app.run()


@pytest.mark.parametrize("faults", [[500], [429], [503, 502], ["redirect"], ["corrupt"],
                                    ["cut", "ignore range"], ["cut", 416]], ids=str)
def test_a_passing_fault_is_overcome(app, server, faults):
    server.misbehave(NVCC, *faults)
    app.run()
    assert built(app) and not server.faults[NVCC]


@pytest.mark.parametrize("fault, timeout", [("cut", None), ("stall", 10)])
def test_a_broken_download_is_resumed(app, server, fault, timeout):
    """With a shorter timeout, a server that only waits for a core would count as stalled too."""
    server.misbehave(NVCC, fault)
    app.run(env={"CUDABOX_TIMEOUT": timeout})
    size = app.pins("cuda")["cuda_nvcc"]["size"]
    assert [headers["Range"] for headers in server.asked(NVCC)] == [None, f"bytes={size // 2}-"]


def size_of(part):
    try:
        return part.stat().st_size
    except FileNotFoundError:
        return 0  # It was another archive's, and has been finished.


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_next_run_resumes_an_interrupted_download(app, server, ending):
    server.misbehave(NVCC, "stall")
    with app.start("run") as process:
        wait_until(lambda: any(size_of(path) > 100000
                               for path in app.store.glob("staging/*/*.partial")), "half a file")
        process.send_signal(ending)
        process.communicate()
    app.run()
    assert built(app) and server.asked(NVCC)[-1]["Range"]


@pytest.mark.parametrize("fault, message", [
    (404, "the server answered 404"),
    (500, "the server answered 500"),
    ("corrupt", "not the pinned"),
    ("shorter", "not the pinned"),
    ("portal", "not the pinned"),
    ("longer", "sends more than the pinned"),
    ("loop", "redirects"),
    ("to file", 'Protocol "file"'),
])
def test_a_lasting_fault_is_named_and_nothing_of_it_is_kept(app, server, fault, message):
    server.misbehave(NVCC, *[fault] * 100)
    said = app.run(status=3)
    assert message in said and "cuda_nvcc" in said and "CUDABOX_NVIDIA_URL" in said
    assert not list(app.store.glob(f"*/{app.pins('cuda')['cuda_nvcc']['sha256']}"))
    server.faults.clear()
    app.run()
    assert built(app)


def test_a_proxy_is_used(app, server, site, serve):
    proxy = serve(site.dir)
    app.run(env={"http_proxy": proxy, "no_proxy": None, "NO_PROXY": None})
    assert built(app) and not server.requests and proxy.asked(f"{server}/{NVCC}")


def test_a_password_reaches_the_server_and_nothing_else(app, server):
    app.env["CUDABOX_NVIDIA_URL"] = server.url.replace("//", "//me:hunter2@")
    server.misbehave(NVCC, 403)
    said = app.run(status=3) + app.run()
    assert server.asked(NVCC)[0]["Authorization"].endswith(base64.b64encode(b"me:hunter2").decode())
    assert "hunter2" not in said
    for path in app.dir.rglob("*"):
        assert path.is_dir() or b"hunter2" not in path.read_bytes()


def test_a_terminal_gets_a_progress_bar(app, server):
    server.misbehave(NVCC, "stall")
    with Terminal(app, "run") as terminal:
        terminal.expect(r"download +\[#+\.+\] [\d.]+ kB of [\d.]+ kB")
        terminal.type("\x03")
        assert terminal.finish() == -signal.SIGINT


def test_a_log_gets_plain_lines_of_progress(app, server):
    server.misbehave(NVCC, "stall")
    with app.start("run") as process:
        line = next(line for line in process.stderr if " of " in line)
        process.terminate()
    assert line.startswith("  download ") and "\x1b" not in line and "\r" not in line


@pytest.mark.parametrize("entries, name", [
    ([entry("top/../../escaped", tarfile.REGTYPE)], "top/../../escaped"),
    ([entry("TMP/escaped", tarfile.REGTYPE)], "/escaped"),
    ([entry("top/link", tarfile.SYMTYPE, "TMP"), entry("top/link/escaped", tarfile.REGTYPE)],
     "top/link/escaped"),
    ([entry("top/hard", tarfile.LNKTYPE, "TMP/app/recipe.ini")], "top/hard"),
    ([entry("top/device", tarfile.CHRTYPE)], "top/device"),
    ([entry("top/fifo", tarfile.FIFOTYPE)], "top/fifo"),
], ids=["dotdot", "absolute", "through a link", "hard link", "device", "fifo"])
def test_an_entry_that_would_land_outside_is_refused_by_name(app, site, tmp, entries, name):
    for info in entries:
        info.name = info.name.replace("TMP", str(tmp))
        info.linkname = info.linkname.replace("TMP", str(tmp))
    site.add_mock_toolkit(extra=entries)
    assert name in app.run(status=3)
    assert not list(tmp.glob("**/escaped"))
    assert not os.listdir(app.store / "trees") and not os.listdir(app.store / "staging")
