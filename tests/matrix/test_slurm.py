"""`run --on slurm`, against real slurmctld and slurmd."""
import os
import signal

import pytest

from harness.paths import STORE
from harness.project import read_json, wait_until, write_files
from harness.slurm import Cluster

ON = ("--on", "slurm")


def on_site(*sites):
    return pytest.mark.parametrize("cluster", sites, indirect=True, ids=str)


@pytest.fixture
def cluster(tmp, request):
    cluster = Cluster(tmp / "slurm", **getattr(request, "param", {}))
    yield cluster
    cluster.stop()


@pytest.fixture
def on_cluster(project, cluster):
    def create(**sections):
        app = project(**sections)
        app.shell("true", *(["--only", "*n1"] if "matrix" in sections else []))
        app.command = [*cluster.enter, *app.command]
        app.env.update(cluster.env)
        return app
    return create


def test_an_array_builds_and_other_jobs_test(on_cluster, cluster, tmp):
    write_files(tmp, {"config/cudabox/config.ini":
                      "[slurm]\nbuild = --comment='for building'\ntest = --partition=gpu\n"})
    app = on_cluster(matrix={"n": "1, 2, 3"}, files={"a.c": "int main() { return N == 2; }"},
                     build="test ${n} != 3; gcc -DN=${n} a.c; cp a.out /out", test="./a.out")
    said = app.run(*ON, status=1)
    assert "1 passed, 2 failed" in said and "test: ended with status 1" in said
    records = [read_json(app.folder(f"*n{n}") / "run.json") for n in (1, 2, 3)]
    assert [record["test"] for record in records] == ["passed", "failed", "not run"]
    assert "<failure" in (app.dir / "cudabox-out/junit.xml").read_text()
    jobs = cluster.call("squeue", "-h", "-t", "all", "-o", "%j %P %k")
    assert set(jobs.splitlines()) == {"cudabox-build cpu for building", "cudabox-test gpu (null)",
                                      "cudabox-check gpu (null)"}
    assert cluster.call("squeue", "-h", "-t", "all", "-n", "cudabox-build", "-o", "%F").split() == ["2"] * 3

    from_slurm = (app.folder("*n1") / "manifest.json").read_bytes()
    assert "up to date" in app.run(*ON, "--only", "*n1")
    app.run("--force", "--only", "*n1")
    assert (app.folder("*n1") / "manifest.json").read_bytes() == from_slurm


def test_ctrl_c_cancels_the_jobs(on_cluster, cluster):
    app = on_cluster(build="sleep 999", test="true")
    with app.start("run", *ON) as process:
        wait_until(lambda: "RUNNING" in cluster.call("squeue", "-h", "-o", "%T"), "the job")
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert cluster.call("squeue", "-h") == ""


@pytest.mark.parametrize("options, state", [("", "RUNNING"), ("--hold", "PENDING")])
def test_a_cancelled_task_is_a_failure(on_cluster, cluster, tmp, options, state):
    write_files(tmp, {"config/cudabox/config.ini": f"[slurm]\ntest = {options}\n"})
    app = on_cluster(build="echo >/out/a", test="sleep 999")
    with app.start("run", *ON) as process:
        wait_until(lambda: cluster.call("squeue", "-h", "-o", "%j %T") == f"cudabox-test {state}\n",
                   "the test")
        cluster.call("scancel", "--name=cudabox-test")
        assert "was cancelled or lost" in process.communicate()[1] and process.returncode == 3


def test_a_step_that_a_cancellation_ends_first_has_not_failed_by_itself(on_cluster, cluster, tmp):
    """Slurm signals a job's processes one by one, and cudabox last. Here it never comes to that."""
    app = on_cluster(build="touch begun; until [ -e go ]; do sleep 0.05; done; kill $$")
    with app.start("run", *ON, env={"CUDABOX_WORK": tmp / "work"}) as process:
        [begun] = wait_until(lambda: list(tmp.glob("work/.cud*/*/build/src/begun")), "the step")
        daemons = cluster.processes("slurmd")
        for pid in daemons:
            os.kill(pid, signal.SIGSTOP)
        cluster.call("scancel", "--name=cudabox-build")
        begun.with_name("go").touch()
        wait_until(lambda: not cluster.processes("cudabox"), "the task to end")
        for pid in daemons:
            os.kill(pid, signal.SIGCONT)
        assert "was cancelled or lost" in process.communicate()[1] and process.returncode == 3


def test_options_that_sbatch_refuses_leave_no_job(on_cluster, cluster, tmp):
    write_files(tmp, {"config/cudabox/config.ini": "[slurm]\ntest = --partition=absent\n"})
    said = on_cluster(build="sleep 999", test="true").run(*ON, status=3)
    assert "nvalid partition" in said and "'test' in [slurm]" in said
    assert cluster.call("squeue", "-h") == ""


def test_a_wrapper_that_loses_sbatchs_status_does_not_hide_its_complaint(on_cluster, cluster, tmp):
    write_files(tmp, {"config/cudabox/config.ini": "[slurm]\nbuild = --partition=absent\n"})
    assert "nvalid partition" in on_cluster().run(*ON, status=3, env={"PATH": cluster.wrap(sbatch='$real "$@" | cat')})


def test_sbatch_is_not_left_to_wait(on_cluster, tmp):
    write_files(tmp, {"config/cudabox/config.ini": "[slurm]\nbuild = -W\ntest = --time=5 --wait\n"})
    assert "passed" in on_cluster(test="true").run(*ON)


def test_an_edited_test_runs_on_the_tree_of_an_earlier_job(on_cluster):
    app = on_cluster(build="cat /proc/sys/kernel/random/uuid | tee made >/out/id", test="false")
    app.run(*ON, status=1)
    first = (app.out / "id").read_text()
    app.edit("run = false", "run = cmp made /out/id")
    app.run(*ON)
    assert (app.out / "id").read_text() == first and "up to date" in app.run(*ON)


def test_a_job_with_a_network_gets_the_credentials_and_hides_them(on_cluster):
    app = on_cluster(build={"network": "yes", "build": "echo $URL; echo ${#URL} >/out/length"})
    app.run(*ON, "--set", "URL=https://me:hunter2@a.example/")
    assert (app.out / "length").read_text() == "29\n" and "https://***@a.example/" in app.log


def test_jobs_take_from_a_sites_store_and_the_users_own(project, cluster, site, tmp):
    app = project(cuda="12.6", nvidia=site.add_mock_toolkit(), build="nvcc 1 >/out/a", test="nvcc 2")
    app.cudabox("lock")
    project("plain").shell("true")
    (tmp / "site").mkdir()
    (tmp / "site/layers").symlink_to(STORE / "layers")
    app.env.update(cluster.env, CUDABOX_STORE=tmp / "site", XDG_CACHE_HOME=tmp / "own")
    # The login node may only read it.
    script = f'mount --bind -o ro {tmp}/site {tmp}/site && exec "$@"'
    app.command = [*cluster.enter, "unshare", "--mount", "sh", "-c", script, "sh", *app.command]
    app.run(*ON)
    assert app.record["test"] == "passed" and list(tmp.glob("own/cudabox/layers/cuda-*"))


@on_site({"others": ["far"]})
def test_jobs_are_followed_and_cancelled_on_their_own_clusters(on_cluster, cluster, tmp):
    def jobs(name, *options):
        return set(cluster.call("squeue", "-M", name, "-o", "%j", *options).split()) - {"CLUSTER:", name, "NAME"}

    write_files(tmp, {"config/cudabox/config.ini": "[slurm]\ntest = -M far\n"})
    app = on_cluster(matrix={"n": "1, 2"}, build="echo ${n} >/out/a", test="grep ${n} /out/a")
    said = app.run(*ON)
    assert "2 passed" in said and " on far, to test" in said
    assert jobs("home", "-t", "all") == {"cudabox-build"}
    assert jobs("far", "-t", "all") == {"cudabox-check", "cudabox-test"}

    # With --quiet, sbatch names neither the job nor its cluster.
    write_files(tmp, {"config/cudabox/config.ini": "[slurm]\nbuild = --hold --quiet\n"})
    with app.start("run", *ON, "--force", env={"SBATCH_CLUSTERS": "far"}) as process:
        wait_until(lambda: "cudabox-build" in jobs("far"), "the job")
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert jobs("far") == set()


@on_site({"settings": "MaxArraySize=0"}, {"settings": "MaxArraySize=2"})
def test_a_site_may_forbid_or_limit_arrays(on_cluster, cluster):
    app = on_cluster(matrix={"n": "1, 2, 3"}, build="echo ${n} >/out/a", test="grep ${n} /out/a")
    assert "3 passed" in app.run(*ON)


def test_jobs_over_a_users_limit_wait_their_turn(on_cluster, cluster):
    app = on_cluster(matrix={"n": "1, 2"})
    path = cluster.wrap(sbatch="""
        if [[ $* = *--array* || $(squeue -h) ]]; then echo QOSMaxSubmitJobPerUserLimit >&2; exit 1; fi
        $real "$@" """)
    assert "2 passed" in app.run(*ON, env={"PATH": path})


@pytest.mark.parametrize("sbatch", [
    'echo "1 project is over its quota"; $real "$@"; echo "30 days are left"',
    'echo Welcome; shift; $real "$@"',
    'echo 77; $real "$@"; echo 78',
    '$real "$@" >/dev/null; echo "sbatch: error: Batch job submission failed: Socket timed out on '
    'send/recv operation" >&2; exit 1',
], ids=["banners", "not parsable", "other numbers", "answer lost"])
def test_a_job_is_submitted_once_and_cancelled_whatever_sbatch_prints(on_cluster, cluster, sbatch):
    app = on_cluster(build="sleep 999")
    banner = 'echo Welcome; $real "$@"'
    env = {"PATH": cluster.wrap(sbatch=sbatch, squeue=banner, scancel=banner),
           "SCANCEL_PARTITION": "gpu", "SQUEUE_PARTITION": "gpu", "SBATCH_WAIT": "1"}
    with app.start("run", *ON, env=env) as process:
        assert "job 1, to build" in next(line for line in process.stderr if "slurm" in line)
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert cluster.call("squeue", "-h") == ""
    assert cluster.call("squeue", "-h", "-t", "all", "-o", "%T") == "CANCELLED\n"


def test_a_controller_that_does_not_answer_loses_no_job(on_cluster, cluster, tmp):
    write_files(tmp, {"config/cudabox/config.ini": "[slurm]\nbuild = --hold\n"})
    app = on_cluster()
    # The pipe loses squeue's status. The job ends while the queue still cannot be read.
    path = cluster.wrap(squeue='((calls != 3)) || scontrol release 1; unreachable "$@" | cat')
    assert "will try again: slurm_load_jobs error: Unable to contact" in app.run(*ON, env={"PATH": path})


def test_jobs_are_cancelled_though_the_controller_is_away_at_first(on_cluster, cluster):
    app = on_cluster(build="sleep 999")
    path = cluster.wrap(scancel='if ((calls == 1)); then unreachable "$@"; else $real "$@"; fi')
    with app.start("run", *ON, env={"PATH": path}) as process:
        wait_until(lambda: cluster.call("squeue", "-h"), "the job")
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert cluster.call("squeue", "-h") == ""


@on_site({"settings": "KillWait=36"})
def test_ctrl_c_waits_for_a_job_that_slurm_has_to_kill(on_cluster, cluster, tmp):
    """A job that is only just starting may miss SIGTERM. SIGKILL follows after KillWait."""
    path = cluster.wrap(sbatch=f"""sed -i '$c trap "" TERM; touch {tmp}/begun; sleep 999' "${{@: -1}}"
                                   exec $real "$@" """)
    with on_cluster().start("run", *ON, env={"PATH": path}) as process:
        wait_until((tmp / "begun").exists, "the job")
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert cluster.call("squeue", "-h") == ""


def test_a_node_builds_for_arm_and_tests_under_qemu(on_cluster):
    app = on_cluster(host={"platform": "aarch64", "compiler": "gcc 14"}, test="/out/a",
                     files={"a.c": "int main() { return 0; }"}, build="gcc a.c -o /out/a")
    assert "passed (under qemu)" in app.run(*ON)
    assert app.manifest["built_on"] == "x86_64"
