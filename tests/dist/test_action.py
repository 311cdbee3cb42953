"""The GitHub Action, as far as it can be tried without GitHub."""
import json
import os
import re
import shutil
import subprocess

from harness.hosts import on_host
from harness.paths import BINARY, ROOT
from harness.project import git, output_of


def runner_env(project, tmp):
    return {**project().env, "CFLAGS": "-O0", "RUNNER_TEMP": tmp, "ONLY": "*",
            "GITHUB_ACTION_PATH": tmp / "action", "RECIPE": tmp / "action/recipes/saxpy.ini",
            **{f"GITHUB_{name}": tmp / name for name in ("PATH", "ENV", "OUTPUT", "STEP_SUMMARY")}}


def test_its_steps_install_from_a_git_url_and_build_the_demo(project, tmp):
    git(tmp, "clone", "-q", ROOT.as_uri(), "action")
    env = runner_env(project, tmp)
    for step in ("plan", "run"):
        subprocess.run(["bash", ROOT / "packaging/action.sh", step], env=env, cwd="/", check=True)
    outputs = dict(line.split("=", 1) for line in (tmp / "OUTPUT").read_text().splitlines())
    [entry] = json.loads(outputs["matrix"])["include"]
    assert outputs["key"].startswith("cudabox-") and entry["may_fail"] is False
    assert outputs["archives"] == f"{env['CUDABOX_STORE']}/archives"
    assert entry["cell"] in (tmp / "STEP_SUMMARY").read_text()
    assert "built by nvcc 12.6" in output_of(
        tmp / "action/recipes/cudabox-out" / entry["cell"] / "out/saxpy")


def test_a_container_job_has_no_sudo_no_namespaces_and_its_hosts_apparmor_setting(project, tmp):
    app = project("built", build="echo made >/out/a")
    app.shell("true")
    for folder, programs in {"cudabox/bin": [BINARY], "image": map(shutil.which, ["grep", "id", "sha256sum"])}.items():
        (tmp / folder).mkdir(parents=True)
        for program in programs:
            (tmp / folder / os.path.basename(program)).symlink_to(program)
    env = {**runner_env(project, tmp), "RECIPE": app.recipe}
    step = [*on_host("no user", "AppArmor", f"PATH={tmp}/image"), shutil.which("bash"),
            ROOT / "packaging/action.sh", "run"]
    refused = subprocess.run(step, env=env, cwd="/", capture_output=True, text=True)
    assert refused.returncode == 3 and "--isolation paths" in refused.stderr
    subprocess.run(step, env={**env, "CUDABOX_ISOLATION": "paths"}, cwd="/", check=True)
    assert (app.out / "a").read_text() == "made\n"


def test_a_job_takes_cells_from_githubs_cache_or_from_the_one_that_it_names(project, tmp):
    app = project("built", build="cp source /out/a", files={"source": "one"})
    app.shell("true")
    (tmp / "cudabox/bin").mkdir(parents=True)
    (tmp / "cudabox/bin/cudabox").symlink_to(BINARY)

    def job(**inputs):
        shutil.rmtree(app.dir / "cudabox-out", ignore_errors=True)
        (tmp / "STEP_SUMMARY").write_text("")
        env = {**runner_env(project, tmp), "RECIPE": app.recipe, **inputs}
        for step in ("plan", "run"):
            subprocess.run(["bash", ROOT / "packaging/action.sh", step], env=env, cwd="/", check=True)
        outputs = dict(line.split("=", 1) for line in (tmp / "OUTPUT").read_text().splitlines())
        return outputs["cells"], "from cache" in (tmp / "STEP_SUMMARY").read_text()
    folder, _ = job()
    assert job() == (folder, True)
    (app.dir / "source").write_text("two")
    assert job() == (folder, False) and len(os.listdir(f"{folder}/v1/archives")) == 1

    assert job(CACHE=tmp / "team") == ("", False) and not (tmp / "team").exists()
    job(CACHE=tmp / "team", CACHE_WRITE="yes")
    assert job(CACHE=tmp / "team") == ("", True)


def test_no_action_is_of_a_version_for_node_20():
    first_for_node_24 = {"cache": 5, "checkout": 5, "upload-artifact": 6}
    text = (ROOT / "action.yml").read_text() + (ROOT / "packaging/workflow.yml").read_text()
    used = re.findall(r"uses: actions/(\S+)@v(\d+)", text)
    assert used and all(int(major) >= first_for_node_24[name] for name, major in used)


def test_actionlint_passes_the_workflow_and_sees_the_action(project):
    workflow = (ROOT / "packaging/workflow.yml").read_text()
    app = project(host={"tools": "actionlint"}, files={
        ".github/workflows/good.yml": workflow, ".git/config": "",
        ".github/workflows/bad.yml": workflow.replace("only:", "olny:"),
        "cudabox/action.yml": (ROOT / "action.yml").read_text()})
    assert app.shell("actionlint .github/workflows/good.yml") == ""
    assert '"olny" is not defined' in app.shell("actionlint .github/workflows/bad.yml", status=1)
