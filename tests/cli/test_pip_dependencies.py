"""What `cudabox pip install` imports a wheel with, and what it installs beside it."""
import shutil

import pytest

from harness.environments import Environment, project_files
from harness.paths import has_namespaces
from harness.project import write_files
from harness.wheels import add_sdist, add_wheel

pytestmark = pytest.mark.skipif(not has_namespaces(), reason="this host does not allow user namespaces")


@pytest.fixture
def env(tmp):
    return Environment(tmp)


def test_no_dependency_at_a_url_is_built_on_the_host_and_a_wrong_extra_is_refused_before_the_build(env):
    add_sdist(env.index, "far", "1.0", {"setup.py": f"open({str(env.tmp / 'ran')!r}, 'w')"})
    at_url = f"far @ {(env.index / 'far/far-1.0.tar.gz').as_uri()}"
    add_wheel(env.index, "between", "1.0", {"between.py": ""}, [at_url])
    kept, before = env.folder(project_files(more=[at_url])), env.state()
    assert "no extra 'mroe'; it has more" in env.install("./own[mroe]", status=2).stderr
    assert "--no-deps" in env.install("./own[more]", status=2).stderr
    write_files(env.app.dir / "own", project_files(more=["between"]))
    said = env.install("./own[more]", status=2).stderr
    assert "outside a box" in said and "--no-deps" in said
    assert not list(kept.dir.glob("cudabox-out/*/out/*"))

    # Only the built wheel says so.
    files = project_files(more=[])
    backend = files["own_backend.py"].replace('project["optional-dependencies"]["more"]', '[open("url").read()]')
    write_files(env.app.dir / "own", {**files, "own_backend.py": backend, "url": at_url})
    assert "far is required from a URL" in env.install("./own[more]", status=2).stderr
    assert env.state() == before and not (env.tmp / "ran").exists()

    write_files(env.app.dir / "own", project_files(dependencies=["far @ file:///far-1.0.tar.gz"]))
    assert env.json("./own", "--no-deps")["installed"] == ["own 1.0"]


def test_the_import_sees_what_the_environment_will_have_and_nothing_of_the_build(env):
    add_wheel(env.index, "arrays", "2.0", {"arrays.py": "NEW = 1"})
    files = {**project_files(), "setup.py": "import arrays\nFLAGS = []\n",
             "own/__init__.py": "import importlib.util as u\nassert not u.find_spec('pip')\nfrom arrays import NEW\n"}
    kept = env.folder(files)
    env.install("./own", status=1)
    kept.edit("[host]\n", "[host]\npip = arrays\n")
    said = env.install("./own", status=1).stderr
    assert "does not import in" in said and "arrays==2.0, where the environment has none" in said

    env.put("arrays", "2.0", {"arrays.py": "NEW = 1"})
    assert env.json("./own")["installed"] == ["own 1.0"]

    shutil.rmtree(env.site / "arrays-2.0.dist-info")
    env.put("arrays", "1.0", {"arrays.py": ""})
    said = env.install("./own", status=1).stderr
    assert "up to date" in said and "cannot import name 'NEW'" in said
    assert "arrays==2.0, where the environment has 1.0" in said

    write_files(env.app.dir / "own", {"pyproject.toml": project_files(dependencies=["arrays"])["pyproject.toml"]})
    assert "arrays==2.0, where the environment has 1.0" in env.install("./own", status=1).stderr, "1.0 fits, and stays"


def test_pips_options_keep_their_meaning_and_a_pin_does_not_undo_the_users_upgrade(env):
    add_wheel(env.index, "needed", "1.0", {"needed.py": ""})
    env.folder(project_files(answer="GIVEN + 0", dependencies=["needed"]))
    command = ["./own", "-C", "GIVEN=4", "-C", "OTHER=1", "--no-build-isolation"]
    alone = env.json(*command, "--no-deps")
    assert alone["unmet"] == ["own 1.0 requires needed, but the environment has none"]
    assert env.says("import own; print(own.ask())") == "4"
    assert env.json(*command)["dependencies"] == ["needed 1.0"]
    assert env.pip("freeze").split("\n")[:2] == ["needed==1.0", f"own @ {(env.app.dir / 'own').as_uri()}"]

    shutil.rmtree(env.site / "needed-1.0.dist-info")
    env.put("needed", "1.1", {"needed.py": ""})
    again = env.json(*command, "--force-reinstall")
    assert (again["installed"], again["replaced"]) == (["own 1.0"], [])
    assert "GIVEN" in env.install("./own", status=1).stderr, "a setting holds for one command"
