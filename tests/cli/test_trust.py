"""What a recipe from elsewhere can and cannot make cudabox run, or show to the network."""
import os
import shlex

import pytest

from harness.archives import tar
from harness.project import commit, git, write_files
from harness.wheels import add_wheel

PATCH = "--- /dev/null\n+++ b/added\n@@ -0,0 +1 @@\n+text\n"


def test_plan_and_check_do_not_run_prefetch(project, serve, tmp):
    server = serve(tmp)
    app = project(build={"build": "true", "prefetch": f"""
        exec 3<>/dev/tcp/127.0.0.1/{server.server_port}
        printf 'GET /ran HTTP/1.0\\r\\n\\r\\n' >&3; cat wanted - <&3"""}, files={"wanted": "one"})
    for _ in "not pinned", "outdated":
        asked = len(server.requests)
        assert "Not known until 'cudabox lock' runs the project's code: what prefetch downloads" \
            in app.cudabox("plan").stdout
        assert app.json("plan")["cells"][0]["unknown"] == ["what prefetch downloads"]
        app.cudabox("lock", "--check", status=1)
        assert len(server.requests) == asked
        app.cudabox("lock")
        assert len(server.requests) == asked + 1 and "Not known" not in app.cudabox("plan").stdout
        write_files(app.dir, {"wanted": "two"})


def test_plan_and_check_neither_ask_the_backend_nor_import_from_the_project(project, tmp):
    marker = f"open({str(tmp / 'ran')!r}, 'w')"
    app = project(build=None, wheel={}, files={
        "pyproject.toml": f'# {os.urandom(8).hex()}\n[build-system]\nrequires = []\n'
                          'build-backend = "own"\nbackend-path = ["."]\n',
        "own.py": "raise SystemExit('asked')",
        **{f"{name}.py": marker for name in ("tomllib", "pip", "sitecustomize", "json")}})
    failure = "could not say what its wheel depends on"
    assert failure in app.cudabox("lock").stderr
    plan, check = app.cudabox("plan"), app.cudabox("lock", "--check")
    assert "code: what the wheel depends on" in plan.stdout and failure not in plan.stderr
    assert "code: what the wheel depends on" in check.stderr and failure not in check.stderr
    assert "up to date" not in check.stderr and not (tmp / "ran").exists()


@pytest.mark.parametrize("way", ["folder", "sdist", "git", "settings"])
def test_pip_builds_nothing_on_the_host(project, tmp, way):
    files = {"pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "own"\n'
                               'backend-path = ["."]\n',
             "own.py": f"open({str(tmp / 'ran')!r}, 'w')"}
    commit(tmp / "dep", files)
    write_files(tmp, {"dep-1.tar.gz": tar({f"dep-1/{name}": files[name] for name in files}, "gz"),
                      "list": f"-e {tmp}/dep\n", "python": f"#!/bin/sh\ntouch {tmp}/ran\n"})
    (tmp / "python").chmod(0o755)
    url = {"folder": f"file://{tmp}/dep", "sdist": f"file://{tmp}/dep-1.tar.gz",
           "git": f"git+file://{tmp}/dep"}.get(way)
    index = add_wheel(tmp / "index", "cudabox-test-a", "1", {}, [f"dep @ {url}"] if url else [])
    app = project(host={"pip": "cudabox-test-a", "pip_index": index})
    app.env.update(PIP_INDEX_URL=(tmp / "empty").as_uri(), PIP_NO_BINARY=":all:")
    if way == "settings":
        app.env.update(PIP_REQUIREMENT=tmp / "list", PIP_PYTHON=tmp / "python")
    said = app.cudabox("plan", status=2).stderr
    assert "is not a wheel, and pip would run its code outside a box" in said
    assert ("which cudabox-test-a needs" in said or not url) and not (tmp / "ran").exists()


@pytest.mark.parametrize("named_by", ["package", "server"])
def test_pip_takes_no_file_of_this_machine_that_others_name(project, serve, tmp, named_by):
    [private] = add_wheel(tmp / "private", "cudabox-test-b", "1", {}).glob("*/*.whl")
    needs = f"cudabox-test-b @ {private.as_uri()}" if named_by == "package" else "cudabox-test-b"
    index = add_wheel(tmp / "index", "cudabox-test-a", "1", {}, [needs])
    write_files(index, {"cudabox-test-b/index.html": f'<a href="{private.as_uri()}">b</a>'})
    app = project(host={"pip": "cudabox-test-a", "pip_index": serve(index)})
    said = app.cudabox("lock", status=2, env={"PIP_INDEX_URL": (tmp / "empty").as_uri()}).stderr
    assert "which no package or server may name" in said


def test_pip_counts_conda_packages_as_installed(project, tmp):
    index = add_wheel(tmp / "index", "cudabox-test-a", "1", {}, ["six"])
    app = project(host={"packages": "six", "pip": "cudabox-test-a", "pip_index": index})
    app.cudabox("lock", env={"PIP_INDEX_URL": (tmp / "empty").as_uri()})
    assert list(app.pins("pip")) == ["cudabox-test-a"]


def options_in(refusal):
    assert "a step with the network would see what lies outside" in refusal
    return shlex.split(refusal.split("If you trust the recipe with that, add ")[1].split("\n")[0])


def with_submodule(tmp, url):
    commit(tmp / "app/dep", {"file": ""})
    git(tmp / "app/dep", "submodule", "add", "-q", url, "inner")
    commit(tmp / "app/dep")
    return {"extra": "[fetch dep]\nsource = dep\n"}


def linked(tmp, name, target, sections):
    (tmp / "app" / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp / "app" / name).symlink_to(target)
    return sections


WAYS = {
    "source": lambda tmp, out: {"project": {"source": out}},
    "linked source": lambda tmp, out: linked(tmp, "src", out, {"project": {"source": "src"}}),
    "archive": lambda tmp, out: {"extra": f"[fetch dep]\nsource = {out}/a.tar\n"},
    "file URL": lambda tmp, out: {"extra": f"[fetch dep]\nsource = {(tmp / 'app').as_uri()}"
                                           "/%2e%2e/my%20files/a.tar\n"},
    "repository": lambda tmp, out: {"extra": "[fetch dep]\nsource = ../my files\n"},
    "linked .git": lambda tmp, out: linked(tmp, "dep/.git", out / ".git",
                                           {"extra": "[fetch dep]\nsource = dep\n"}),
    "submodule": lambda tmp, out: with_submodule(tmp, out),
    "relative submodule": lambda tmp, out: with_submodule(tmp, "../../my files"),
    "patch": lambda tmp, out: {"project": {"patches": "../my files/a.patch"}},
}


@pytest.fixture
def outside(tmp):
    commit(tmp / "my files", {"a.tar": tar({"a": ""}, ""), "a.patch": PATCH})
    return tmp / "my files"


@pytest.mark.parametrize("way", WAYS)
def test_a_folder_outside_reaches_prefetch_only_if_allowed(project, tmp, outside, way):
    app = project(build={"prefetch": "echo began; false", "build": "true"}, seed=False,
                  **WAYS[way](tmp, outside))
    app.seed()
    refusal = app.cudabox("lock", status=2).stderr
    assert "began" not in refusal and options_in(refusal)[1].startswith(str(outside))
    assert "began" in app.cudabox("lock", *options_in(refusal), status=1).stderr


def test_a_toolkit_an_index_and_its_links_need_allowing_too(project, tmp):
    write_files(tmp / "cuda", {"bin/nvcc": "", "nvvm/a": "",
                               "include/cuda_runtime_api.h": "#define CUDART_VERSION 12060\n"})
    add_wheel(tmp / "index", "cudabox-test-a", "1", {})
    [wheel] = tmp.glob("index/*/*.whl")
    wheel.symlink_to(wheel.rename(tmp / wheel.name))
    app = project(cuda={"from": "../cuda"}, build={"network": "yes", "build": "true"},
                  host={"pip": "cudabox-test-a", "pip_index": "../index"})
    refusal = app.run(status=2, env={"PIP_INDEX_URL": (tmp / "empty").as_uri()})
    assert options_in(refusal)[1::2] == [str(tmp / name) for name in ("cuda", "index", wheel.name)]


@pytest.mark.parametrize("step", [{"network": "yes"}, {"prefetch": "cp salt /deps"}], ids=str)
def test_every_command_that_gives_the_network_asks(project, tmp, outside, step):
    write_files(outside, {"salt": os.urandom(8)})
    app = project(project={"source": outside}, build={"build": "cp salt /out", **step})
    app.run("--allow", tmp / "my", status=2)
    app.run("--allow", tmp / "other", "--allow", "../my files")
    commands = [["run", "--force"], ["shell", "--", "true"], ["verify", app.cell]]
    if "prefetch" in step:
        assert "up to date" in app.run()
        app.own_store()
        commands.append(["mirror", app.recipe, "--to", tmp / "mirror"])
    for name, *arguments in commands:
        assert options_in(app.cudabox(name, *arguments, status=2).stderr) == ["--allow", str(outside)]
    for name, *arguments in commands[:3]:
        app.cudabox(name, "--allow", outside, *arguments)


def test_the_recipes_checkout_needs_no_allowing_unless_it_is_the_home(project, tmp):
    commit(tmp / "checkout", {"src/file": ""})
    app = project("checkout/recipes", project={"source": "../src"},
                  build={"network": "yes", "build": "cp file /out"})
    app.run()
    assert app.json("verify", app.cell)["verdict"] == "identical"
    assert options_in(app.run(status=2, env={"HOME": tmp / "checkout"}))
