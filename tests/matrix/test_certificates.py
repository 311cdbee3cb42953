"""SSL_CERT_FILE and https_proxy reach all that downloads: libcurl, micromamba, git, pip and steps."""
import shutil

import pytest

from harness.archives import tar
from harness.channel import Channel, record
from harness.project import commit, git, write_files
from harness.server import Server
from harness.tls import Authority, Proxy, without_host_settings
from harness.wheels import add_wheel


@pytest.fixture
def authority(tmp):
    return Authority(tmp / "authority")


def by_libcurl(project, tmp, server):
    write_files(tmp, {"served/a.tar": tar({"a/word": "one"}, "")})
    return project(extra=f"[fetch a]\nsource = {server}/a.tar\n")


def by_micromamba(project, tmp, server):
    app = project(host={"tools": "tool"})
    app.env.update(CUDABOX_STORE=tmp / "store", CUDABOX_CONDA_FORGE_URL=server)
    return app


def add_repository(tmp):
    commit(tmp / "work", {"word": "one"})
    git(tmp, "clone", "-q", "--bare", "work", "served/a.git")
    git(tmp / "served/a.git", "update-server-info")


def by_git(project, tmp, server):
    add_repository(tmp)
    return project(extra=f"[fetch a]\nsource = {server}/a.git\n")


def by_pip(project, tmp, server, python="3.12"):
    add_wheel(tmp / "served", "cudabox-test", "1.0", {"a.py": ""})
    app = project(host={"python": python})
    app.shell("true")
    app.edit("[host]\n", "[host]\npip = cudabox-test\n")
    return app


def by_old_pip(project, tmp, server):
    """Before Python 3.10, pip goes only by a bundle of its own."""
    return by_pip(project, tmp, server, "3.9")


def by_prefetch(project, tmp, server):
    add_repository(tmp)
    app = project(host={"tools": "git"})
    app.shell("true")
    app.edit("[build]\n", f"[build]\nprefetch = git ls-remote {server}/a.git >/deps/refs\n")
    return app


def only(*makers):
    return pytest.mark.parametrize("client", makers, indirect=True, ids=lambda make: make.__name__)


@pytest.fixture
def client(request, project, authority, tmp):
    """A project whose lock needs one server, on a host that knows nothing of that server's CA."""
    if request.param is not by_micromamba:
        server = Server(tmp / "served", certificate=authority.server)
    elif shutil.which("micromamba"):
        server = Channel(tmp, [record("tool")], certificate=authority.server)
    else:
        pytest.skip("it needs micromamba")
    with server:
        app = request.param(project, tmp, server)
        (tmp / "home").mkdir()
        app.env = {**without_host_settings(app.env), "HOME": tmp / "home", "PIP_RETRIES": 0,
                   "PIP_CONFIG_FILE": "/dev/null", "PIP_INDEX_URL": server}
        yield app, server


@only(by_libcurl, by_micromamba, by_git, by_pip, by_old_pip, by_prefetch)
def test_an_unknown_ca_is_refused_with_a_cure_that_works(client, authority, tmp):
    app, server = client
    refused = app.cudabox("lock", status=None)
    assert refused.returncode and "SSL_CERT_FILE" in refused.stderr and not server.requests
    app.cudabox("lock", env={"SSL_CERT_FILE": "../authority/ca.pem"})
    assert server.requests


@only(by_libcurl, by_micromamba, by_git, by_pip, by_prefetch)
@pytest.mark.parametrize("secure", [False, True], ids=["http", "https"])
def test_all_goes_through_the_proxy(client, authority, tmp, secure):
    app, server = client
    with Proxy(certificate=authority.server if secure else None) as proxy:
        if secure:
            # micromamba cannot check the certificate of a proxy that only a variable names.
            write_files(tmp, {"home/.condarc": f"proxy_servers: {{https: '{proxy}'}}\n"})
        app.cudabox("lock", env={"SSL_CERT_FILE": authority.bundle, "https_proxy": proxy})
    assert proxy.carried_all_to(server)


@only(by_micromamba, by_git, by_old_pip)
def test_a_programs_own_setting_comes_first(client, authority, tmp):
    app, server = client
    write_files(tmp / "home", {".condarc": f"ssl_verify: {authority.bundle}\n",
                               ".gitconfig": f"[http]\nsslCAInfo = {authority.bundle}\n",
                               "pip.conf": f"[global]\ncert = {authority.bundle}\n"})
    app.cudabox("lock", env={"SSL_CERT_FILE": Authority(tmp / "other").bundle,
                             "PIP_CONFIG_FILE": tmp / "home/pip.conf"})
    assert server.requests


@only(by_libcurl, by_git)
def test_a_bundle_that_is_not_there_is_named(client, tmp):
    app, _ = client
    said = app.cudabox("lock", env={"SSL_CERT_FILE": tmp / "gone.pem"}, status=3).stderr
    assert f"SSL_CERT_FILE names {tmp}/gone.pem, which is no file" in said
