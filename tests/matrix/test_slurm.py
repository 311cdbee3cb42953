"""What takes a real Slurm too long for tests/cli."""
import contextlib
import shutil
import signal

from harness.project import wait_until, write_files
from harness.slurm import Cluster


def test_ctrl_c_waits_for_a_job_that_slurm_has_to_kill(project, tmp):
    """A job that is only just starting may miss SIGTERM. SIGKILL follows after KillWait."""
    write_files(tmp, {"bin/sbatch": f"""#!/bin/bash
        sed -i '$c trap "" TERM; touch {tmp}/begun; sleep 999' "${{@: -1}}"
        exec {shutil.which("sbatch")} "$@"\n"""})
    (tmp / "bin/sbatch").chmod(0o755)
    app = project()
    app.shell("true")
    with contextlib.ExitStack() as stack:
        cluster = Cluster(tmp / "slurm", "KillWait=36\n")
        stack.callback(cluster.stop)
        app.command = [*cluster.enter, *app.command]
        app.env.update(cluster.env, PATH=f"{tmp}/bin:{cluster.env['PATH']}")
        with app.start("run", "--on", "slurm") as process:
            wait_until((tmp / "begun").exists, "the job")
            process.send_signal(signal.SIGINT)
            assert process.wait() == -signal.SIGINT
        assert cluster.call("squeue", "-h") == ""
