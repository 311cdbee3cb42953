"""Logins and tokens in the machine's URL settings and proxy variables."""
import base64
import json
import shutil

import pytest

from harness.archives import conda, sha256, tar
from harness.project import commit, write_files
from harness.tls import Proxy

# A program that misread this login would take 127.0.0.1:1 for the host, and so look up no name.
LOGIN = "127.0.0.1:1/Zq7Xy9"
BASIC = "Basic " + base64.b64encode(LOGIN.encode()).decode()
TOKEN = "?token=Zq7/Xy9"


def with_credentials(server):
    return server.url.replace("//", f"//{LOGIN}@") + "/" + TOKEN


def assert_all_had_credentials(server):
    assert server.requests
    for path, headers in server.requests:
        assert path.endswith(TOKEN) and "//" not in path and headers["Authorization"] == BASIC


def test_a_mirror_gets_its_password_and_token(project, serve, tmp):
    write_files(tmp, {"a.tar": tar({"a/word": "archive\n"}, "")})
    commit(tmp / "b", {"word": "commit\n"})
    app = project(build="cat ../a/word ../b/word >/out/said",
                  extra="[fetch a]\nsource = ../a.tar\n[fetch b]\nsource = ../b\nrev = main\n")
    app.cudabox("mirror", app.recipe, "--to", tmp / "mirror")
    app.own_store()
    server = serve(tmp / "mirror")
    said = app.run("--locked", env={"CUDABOX_MIRROR": with_credentials(server)})
    assert (app.out / "said").read_text() == "archive\ncommit\n" and "Zq7" not in said
    assert len(server.requests) == 2
    assert_all_had_credentials(server)


def test_nvidias_mirror_gets_its_password_and_token(project, site, serve):
    server = serve(site.add_mock_toolkit().dir)
    app = project(cuda="12.6", nvidia=with_credentials(server))
    app.own_store()
    assert "Zq7" not in app.run() + app.lock.read_text()
    assert_all_had_credentials(server)


@pytest.mark.skipif(not shutil.which("micromamba"), reason="it needs micromamba")
def test_a_conda_mirror_gets_its_password_and_token(project, serve, tmp):
    about = {"name": "cudabox-test", "version": "1", "build": "0", "build_number": 0, "depends": [],
             "subdir": "linux-64"}
    package = conda({"share/word": "one"}, {"info/index.json": json.dumps(about)})
    name = "cudabox-test-1-0.conda"
    index = {"packages.conda": {name: {**about, "size": len(package), "sha256": sha256(package)}}}
    write_files(tmp / "channel", {f"linux-64/{name}": package, "noarch/repodata.json": "{}",
                                  "linux-64/repodata.json": json.dumps(index)})
    server = serve(tmp / "channel")
    app = project(host={"tools": "cudabox-test"})
    app.own_store()
    app.env["CUDABOX_CONDA_FORGE_URL"] = with_credentials(server)
    assert "Zq7" not in app.run() + app.lock.read_text()
    assert server.asked(f"*/{name}*")
    assert_all_had_credentials(server)


@pytest.mark.parametrize("scheme", ["http://", ""], ids=["URL", "no scheme"])
def test_a_proxy_gets_its_password_as_it_was_typed(project, serve, tmp, scheme):
    write_files(tmp / "served", {"a.tar": tar({"a/word": "one"}, "")})
    proxy = serve(tmp / "served")
    app = project(extra="[fetch a]\nsource = http://127.0.0.1:1/a.tar\n")
    address = f"{scheme}{LOGIN}@127.0.0.1:{proxy.server_port}"
    said = app.cudabox("lock", env={"http_proxy": address, "no_proxy": None, "NO_PROXY": None})
    assert [headers["Proxy-Authorization"] for headers in proxy.asked("*a.tar")] == [BASIC]
    assert "Zq7" not in said.stderr


def test_a_proxy_that_refuses_is_named(project, tmp):
    app = project(extra="[fetch a]\nsource = https://127.0.0.2:1/a.tar\n")
    with Proxy() as proxy:
        said = app.cudabox("lock", status=3, env={"https_proxy": proxy, "no_proxy": None, "NO_PROXY": None})
    assert "the proxy answered 403" in said.stderr
