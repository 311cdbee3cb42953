"""Fixtures for every test, and the rule that in CI nothing may be skipped for want of a tool."""
import os
import pathlib
import shutil
import subprocess
import tempfile

import pytest

pytest.register_assert_rewrite("harness")

from harness.light import Light  # noqa: E402
from harness.nvidia import Site  # noqa: E402
from harness.paths import SHARED_REASON  # noqa: E402
from harness.project import Project  # noqa: E402
from harness.server import Server  # noqa: E402


@pytest.fixture
def tmp():
    """A folder that another user can enter, unlike pytest's own."""
    path = pathlib.Path(tempfile.mkdtemp(prefix="cudabox-test-")).resolve()
    path.chmod(0o755)
    yield path
    subprocess.run(["chmod", "-R", "u+rwX", path])
    shutil.rmtree(path)


@pytest.fixture
def project(tmp):
    """Makes projects; see Project.create for the arguments."""
    def create(name="app", **arguments):
        return Project.create(tmp / name, **arguments)
    return create


@pytest.fixture
def serve():
    """Starts loopback servers for folders."""
    servers = []

    def start(folder, **options):
        servers.append(Server(folder, **options))
        return servers[-1]
    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def site(tmp):
    """An empty stand-in for NVIDIA's server."""
    return Site(tmp / "nvidia")


@pytest.fixture
def light(site, serve, tmp):
    """A project that goes through every stage in a moment; see harness/light.py."""
    return Light(tmp, serve(site.add_mock_toolkit().dir))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CUDABOX_TEST_STRICT"):
        reason = str(report.longrepr[-1])
        if SHARED_REASON not in reason:
            report.outcome = "failed"
            report.longrepr = f"CUDABOX_TEST_STRICT allows no skip. {reason}"


def pytest_terminal_summary(terminalreporter):
    def count(kind):
        return len(terminalreporter.stats.get(kind, []))
    if "CUDABOX_TEST_TALLY" in os.environ and not hasattr(terminalreporter.config, "workerinput"):
        with open(os.environ["CUDABOX_TEST_TALLY"], "a") as tally:
            print(count("passed"), count("failed") + count("error"), file=tally)
