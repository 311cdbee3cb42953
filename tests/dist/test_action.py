"""The GitHub Action, as far as it can be tried without GitHub."""
import json
import subprocess

from harness.paths import ROOT
from harness.project import git, output_of


def test_its_steps_install_from_a_git_url_and_build_the_demo(project, tmp):
    git(tmp, "clone", "-q", ROOT.as_uri(), "action")
    env = {**project().env, "CFLAGS": "-O0", "RUNNER_TEMP": tmp, "ONLY": "*",
           "GITHUB_ACTION_PATH": tmp / "action", "RECIPE": tmp / "action/recipes/saxpy.ini",
           **{f"GITHUB_{name}": tmp / name for name in ("PATH", "ENV", "OUTPUT", "STEP_SUMMARY")}}
    for step in ("plan", "run"):
        subprocess.run(["bash", ROOT / "packaging/action.sh", step], env=env, cwd="/", check=True)
    outputs = dict(line.split("=", 1) for line in (tmp / "OUTPUT").read_text().splitlines())
    [entry] = json.loads(outputs["matrix"])["include"]
    assert outputs["key"].startswith("cudabox-") and entry["may_fail"] is False
    assert entry["cell"] in (tmp / "STEP_SUMMARY").read_text()
    assert "built by nvcc 12.6" in output_of(
        tmp / "action/recipes/cudabox-out" / entry["cell"] / "out/saxpy")


def test_actionlint_passes_the_workflow_and_sees_the_action(project):
    workflow = (ROOT / "packaging/workflow.yml").read_text()
    app = project(host={"tools": "actionlint"}, files={
        ".github/workflows/good.yml": workflow, ".git/config": "",
        ".github/workflows/bad.yml": workflow.replace("only:", "olny:"),
        "cudabox/action.yml": (ROOT / "action.yml").read_text()})
    assert app.shell("actionlint .github/workflows/good.yml") == ""
    assert '"olny" is not defined' in app.shell("actionlint .github/workflows/bad.yml", status=1)
