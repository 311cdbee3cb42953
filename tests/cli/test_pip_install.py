"""`cudabox pip install`, into environments with a mock torch or none."""
import json
import shutil
import signal
import subprocess
import sys

import pytest

from harness.environments import Environment, find_pip, project_files, state_of, torch_extension_files
from harness.paths import has_namespaces
from harness.project import Project, commit, git, output_of, wait_until, write_files
from harness.terminal import Terminal
from harness.wheels import add_sdist, add_wheel, write_page

needs_box = pytest.mark.skipif(not has_namespaces(), reason="this host does not allow user namespaces")
# As uv, it has pip do the work. Once that is done it fails or hangs, as the file `mode` says. To linger, it makes
# the script that has started it wait until that one's answer is read.
MOCK_UV = """#!/bin/bash
python=$4 here=${0%/*}
shift 6
"$python" -B "$(cat "$here/pip")" install --no-input "$@" || exit
[ "$1" = --constraint ] || exit 0
case $(cat "$here/mode") in
fail) echo "the disk is on fire"; exit 1 ;;
linger) mkfifo "$TMPDIR/answer.json"; ln -s "$TMPDIR/answer.json" "$here/answer" ;;&
hang | linger) touch "$here/hangs"; exec sleep 1000 ;;
esac
"""


@pytest.fixture
def env(tmp):
    return Environment(tmp)


@needs_box
def test_a_name_is_built_against_the_environments_torch_and_only_again_when_that_changes(env):
    env.put_torch(abi=0)
    env.put("present", "1.0", {"present.py": "WHERE = 'in the environment'"})
    add_wheel(env.index, "torch", "100.0", {"torch/__init__.py": "raise SystemExit('the wrong torch')"})
    add_wheel(env.index, "vision", "1.0", {"vision.py": "import torch"}, ["torch==99.0"])
    add_wheel(env.index, "vision", "2.0", {"vision.py": "import torch"}, ["torch==100.0"])
    add_wheel(env.index, "extra-one", "1.0", {"extra_one.py": ""})
    files = torch_extension_files(requires=["torch==2.4.0"], dependencies=["torch", "vision", "present"])
    files["own/__init__.py"] = "import torch, vision, present\nfrom .native import ask\n"
    files["setup.py"] = files["setup.py"].replace(', "-cudart=shared"', "")
    add_sdist(env.index, "own", "1.0", files)
    add_sdist(env.index, "own", "2.0", {"setup.py": "raise SystemExit('the wrong release')"})
    kept, torch = env.seed("own"), state_of(env.site / "torch")

    said = env.install("Own[more] <2").stderr
    assert "installed own 1.0" in said and "extra-one 1.0, vision 1.0" in said
    assert "neither among" not in said and "does not require" not in said
    assert "its build gets this environment's 99.0+mock" in said
    assert env.says("import own, extra_one; print(own.ask())") == "110", "torch's library, header and old ABI"
    assert state_of(env.site / "torch") == torch and "torch" not in kept.pins("pip")
    assert list(kept.pins("test-pip")) == ["extra-one", "vision"] and "sm_90" in said and "CUDA 12.6" in said

    write_files(env.site, {"torch/__pycache__/new.pyc": "", "sympathy.py": "# Changed."})
    env.put("unrelated", "1.0", {"unrelated.py": ""})
    before = env.state()
    again = env.json("own[more]", "--offline")
    assert (again["already"], again["projects"][0]["built"]) == (["own 1.0"], False) and env.state() == before

    # The next import needs a wheel of what the environment no longer has.
    shutil.rmtree(env.site / "present-1.0.dist-info")
    (env.site / "present.py").unlink()
    add_wheel(env.index, "present", "2.0", {"present.py": ""})
    header = env.site / "torch/include/mock_torch.h"
    header.write_text(header.read_text().replace("10\n", "20\n"))
    assert env.json("own")["installed"] == ["own 1.0"] and env.says("import own; print(own.ask())") == "120"


@needs_box
def test_a_failure_or_an_interrupt_in_the_installer_leaves_the_older_version_and_its_dependencies(env):
    env.put("own", "0.9", {"own/__init__.py": "OLD = 1", "own/gone.py": "", "../../../bin/own": "old script"})
    env.put("needed", "1.0", {"needed/__init__.py": "OLD = 1"})
    env.put("user", "1.0", {}, ["needed<2", "long-gone"])
    write_files(env.site, {"own/__pycache__/gone.cpython-311.pyc": "bytecode"})
    add_wheel(env.index, "needed", "2.0", {"needed/__init__.py": ""}, ["fresh"])
    add_wheel(env.index, "fresh", "1.0", {"fresh/__init__.py": "", "fresh-1.0.data/data/share/fresh/page": ""})
    env.folder(project_files(dependencies=["needed>=2"]))
    programs = env.tmp / "programs"
    write_files(programs, {"uv": MOCK_UV, "pip": find_pip(), "mode": "fail"})
    (programs / "uv").chmod(0o755)
    before, source = env.state(), state_of(env.app.dir)

    assert "the disk is on fire" in env.install("./own", status=1).stderr
    assert env.state() == before

    for number, mode in ((signal.SIGINT, "hang"), (signal.SIGKILL, "linger")):
        write_files(programs, {"mode": mode})
        with env.app.start("pip", "install", "--arch=90", "./own", stderr=subprocess.DEVNULL) as process:
            wait_until(lambda: (programs / "hangs").exists() or process.poll() is not None, "the installer")
            assert (env.site / "fresh").is_dir()
            process.send_signal(number)
            assert process.wait() == -number
        if number == signal.SIGKILL:
            with env.app.start("pip", "install", "--arch=90", "./own", stderr=subprocess.PIPE, text=True) as second:
                assert any("wait       for another install" in line for line in second.stderr)
                second.terminate()
            assert "interrupted" in (programs / "answer").read_text(), "its folder has not been swept"
        assert env.state() == before
        (programs / "hangs").unlink()

    write_files(programs, {"mode": "work"})
    said = env.install("./own").stderr
    assert "fresh 1.0, needed 2.0\nreplaced needed 1.0 with 2.0, own 0.9 with 1.0\n" in said
    assert "warning: user 1.0 requires needed<2, but the environment has 2.0" in said and "long-gone" not in said
    assert env.says("import own; print(own.ask())") == "1" and not (env.site / "own/gone.py").exists()
    assert state_of(env.app.dir) == source


@needs_box
def test_a_dependency_with_only_an_sdist_is_built_in_a_box_on_the_environments_torch(env):
    env.put_torch()
    add_wheel(env.index, "late", "1.0", {"late.py": "VALUE = 5"})
    asks = '\ndef get_requires_for_build_wheel(*_):\n    return ["late", "torch==2.4.0"]\n'
    setup = 'import late, os, torch\nFLAGS = [f"-DVALUE={late.VALUE + (os.getcwd() == \'/build/src\')}"]\n'

    def files_of(name, **more):
        files = project_files(name, answer="VALUE", **more)
        return {**files, "own_backend.py": files["own_backend.py"] + asks, "setup.py": setup}

    add_sdist(env.index, "base", "1.0", files_of("base", requires=["torch"]))
    add_sdist(env.index, "extra-one", "1.0", files_of("extra_one"))
    kept = env.folder(files_of("own", dependencies=["base"]))
    assert env.json("./own")["dependencies"] == ["base 1.0"] and "late" in kept.pins("pip")
    assert env.says("import own, base; print(own.ask(), base.ask())") == "6 6"

    assert env.json("./own[more]")["dependencies"] == ["extra-one 1.0"]
    assert env.says("import extra_one; print(extra_one.ask())") == "6"


@needs_box
def test_several_projects_are_installed_together_or_not_at_all_and_a_recipe_can_be_edited(env):
    repository = env.tmp / "repo"
    commit(repository, {f"py/{name}": text for name, text in project_files("base", answer="7").items()})
    git(repository, "tag", "v1")
    commit(repository, {"py/native.c": "#error after the tag"})
    url = f"git+{repository.as_uri()}@v1#subdirectory=py"
    env.seed("repo", repository.as_uri(), "py")
    files = project_files(answer="FROM_RECIPE", dependencies=["base"])
    kept = env.folder({**files, "own/__init__.py": "import base\nfrom .native import ask\n"})
    before = env.state()

    said = env.install(url, "./own", status=1).stderr
    assert "FROM_RECIPE" in said and f"edit {kept.recipe}" in said and env.state() == before

    kept.recipe.write_text(kept.recipe.read_text() + "\n[env]\nC_APPEND_FLAGS = -DFROM_RECIPE=5\n")
    assert [project["built"] for project in env.json(url, "./own")["projects"]] == [False, True]
    assert env.says("import own, base; print(own.ask(), base.ask())") == "5 7"
    commit_id = output_of("git", "-C", repository, "rev-parse", "v1^{commit}").strip()
    assert f"base @ git+{repository.as_uri()}@{commit_id}#subdirectory=py" in env.pip("freeze")
    assert "is base, not other" in env.install(f"other @ {url}", status=2).stderr

    kept.edit("python = 3.", "python = 3.8 ; ")
    assert "has another Python than the environment" in env.install("./own", status=2).stderr


@needs_box
def test_an_editable_install_follows_cudabox_build_until_it_is_uninstalled(env):
    env.put_torch()
    env.folder(torch_extension_files())
    source = env.app.dir / "own"
    # The library that the extension loads is the environment's, which the installer is to bring.
    add_wheel(env.index, "nvidia-cuda-runtime-cu12", "12.6",
              {"nvidia/cuda_runtime/lib/libcudart.so.12": find_cudart(env)})
    (source / "setup.py").write_text((source / "setup.py").read_text() + "print('backend chatter')\n")
    said = env.install("-e", "own").stderr
    assert "nvidia-cuda-runtime-cu12 12.6" in said and "backend chatter" not in said
    ask = "import own; print(own.ask(), getattr(own, 'NEW', 0))"
    assert env.says(ask, cwd=source) == "111 0"
    assert f"{env.site}/nvidia/cuda_runtime/lib" in env.says("import own; print(open('/proc/self/maps').read())")

    write_files(source, {"own/__init__.py": "from .native import ask\nNEW = 3\n"})
    assert env.says(ask) == "111 3"
    write_files(source, {"native.cu": torch_extension_files(answer="42")["native.cu"]})
    write_files(source, {"pyproject.toml": torch_extension_files(version="1.1")["pyproject.toml"]})
    assert f"in {env.dir}" in env.app.cudabox("build", cwd=source / "own").stderr
    assert env.says(ask) == "42 3" and subprocess.run([env.dir / "bin/own"]).returncode == 42

    assert json.loads(env.pip("list", "-e", "--format=json")) == [
        {"name": "own", "version": "1.1", "editable_project_location": str(source)}]

    env.pip("uninstall", "--yes", "own")
    assert env.says("import importlib.util; print(importlib.util.find_spec('own'))") == "None"
    assert "recipe.ini" in env.app.cudabox("build", cwd=source, status=2).stderr


def find_cudart(env):
    box = Project.create(env.tmp / "toolkit", cuda="12.6")
    box.shell("cp -L /usr/local/cuda/lib64/libcudart.so.12 .")
    return (box.dir / "libcudart.so.12").read_bytes()


@needs_box
@pytest.mark.parametrize("needs, complaint", [("torch<3", "own needs torch<3, and {} has 99.0+mock"),
                                              ("nvidia-mock-cu12>1", "own needs nvidia-mock-cu12>1, and {} has 1.0")])
def test_a_project_that_needs_another_torch_is_refused_before_it_is_built(env, needs, complaint):
    env.put_torch()
    kept, before = env.folder(project_files(dependencies=[needs])), env.state()
    assert complaint.format(env.dir) in env.install("./own", status=2).stderr
    assert env.state() == before and not list(kept.dir.glob("cudabox-out/*/out/*"))


@pytest.mark.parametrize("torch, options, complaint", [
    (None, [], "has none\nInstall a CUDA build of torch"),
    ({"cuda": None}, [], "is for the CPU only"),
    ({"cuda": None, "hip": "6.2.41"}, [], "is for ROCm"),
    ({}, ["--cuda", "13.0"], "refuses extensions from CUDA 13.0"),
    ({"cuda": "11.8"}, ["--arch", "120"], "no CUDA 11 builds for arch 120"),
    ({}, ["--arch", "80,87"], "87 is a Jetson's arch"),
])
def test_a_torch_that_does_not_fit_is_refused(env, torch, options, complaint):
    if torch is not None:
        env.put_torch(**torch)
    env.folder(torch_extension_files())
    assert complaint in env.install("./own", *options, status=2).stderr


def test_the_toolkit_follows_torch_and_the_archs_and_an_edit_stays_until_they_change(env):
    def version_for(*options):
        # With nothing pinned, an offline run ends once the recipe is written.
        kept.lock.unlink(missing_ok=True)
        env.app.cudabox("pip", "install", "./own", "--offline", *options, status=None)
        return [line for line in kept.recipe.read_text().splitlines() if line.startswith("version")][0].split()[-1]
    env.put_torch(cuda="12.4")
    kept = env.folder(torch_extension_files())
    assert version_for("--arch=80") == "12.4"
    kept.edit("version = 12.4", "version = 12.2")
    assert version_for("--arch=90") == "12.2"
    assert version_for("--arch=120") == "12.8"
    assert version_for("--arch=90", "--cuda=12.6") == "12.6"


def test_with_no_gpu_it_asks_on_a_terminal_and_else_names_the_option(env):
    assert "'--arch 90'" in env.app.cudabox("pip", "install", "own", status=2).stderr
    kept = env.folder(torch_extension_files())
    env.put_torch()
    kept.lock.unlink()
    with Terminal(env.app, "pip", "install", "./own", "--offline") as terminal:
        terminal.expect("Which are to run it")
        terminal.type("hopper\n")
        terminal.expect("'hopper' is not a GPU architecture")
        terminal.type("8.6 90\n")
        terminal.finish()
    assert "arch = 86, 90\n" in kept.recipe.read_text()


@pytest.mark.parametrize("arguments, complaint", [
    (["own", "--python", f"{sys.base_prefix}/bin/python3"], "is a system Python, whose packages other programs count "
                                                            "on\nMake an environment with 'python3 -m venv .venv'"),
    (["own", "--python", "/nowhere"], "there is no Python at /nowhere"),
    (["own-1.0-py3-none-any.whl"], "built already"),
    (["-e", "own"], "-e takes folders"),
    (["-rrequirements.txt"], "has no option -r\nInstall that list with pip"),
    (["own", "--user"], "It installs only into an environment"),
    (["own", "--index-url=https://me:secret@host.invalid"], "Set PIP_INDEX_URL"),
    (["own", "-C", "novalue"], "-C: 'novalue' is not KEY=VALUE"),
    (["own", "-C", "a=1\nb=2"], "a recipe cannot hold"),
    (["own[a b]"], "an extra's name"),
    (["own", "OWN==1"], "own is named twice"),
    (["torch"], "never changes torch"),
    (["./absent"], "there is no file or folder ./absent"),
    (["."], "has no pyproject.toml or setup.py at its top"),
    (["ninja"], "pip's index has no source of ninja"),
    (["own; what"], "is no folder, archive, URL or requirement"),
    (["git+https://me:secret@host.invalid/a.git#subdirectory=../b"], "https://host.invalid/a.git"),
])
def test_wrong_use_is_refused_with_the_cure(env, arguments, complaint):
    said = env.install(*arguments, status=2).stderr
    assert complaint in said and "secret" not in said


def test_an_sdist_with_another_hash_than_the_index_gives_is_refused(env):
    add_sdist(env.index, "own", "1.0", project_files())
    write_page(env.index, "own", hashes=True)
    shutil.copy(__file__, env.index / "own/own-1.0.tar.gz")
    assert "does not have the sha256" in env.install("own", status=3).stderr
