"""A real Slurm with clusters of one node, in a net namespace of its own, since it has no authentication."""
import contextlib
import os
import shutil
import subprocess

import pytest

from .project import output_of, wait_until, write_files

CONFIG = """ClusterName={name}
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={port}1
SlurmdPort={port}2
SlurmUser=root
SlurmdUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
ReturnToService=2
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/c.pid
SlurmdPidFile={folder}/d.pid
NodeName=n1 NodeAddr=127.0.0.1 NodeHostname=localhost CPUs=4
PartitionName=cpu Nodes=n1 Default=YES State=UP
PartitionName=gpu Nodes=n1 State=UP
"""
# --clusters finds the others through the accounting database.
ACCOUNTING = "AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageHost=127.0.0.1\n"
DATABASE_CONFIG = """AuthType=auth/none
DbdHost=localhost
SlurmUser=root
PidFile={folder}/dbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
"""
START_DATABASE = """
mariadbd --no-defaults --user=root --datadir="$PWD/data" --socket="$PWD/socket" --bind-address=127.0.0.1 \\
    --skip-grant-tables --innodb-log-file-size=8M --innodb-flush-method=nosync --debug-no-sync &
until ss -Hltn | grep -q :3306; do kill -0 $! || exit; sleep 0.1; done
slurmdbd -D &
until sacctmgr list cluster >/dev/null 2>&1; do kill -0 $! || exit; sleep 0.1; done
"""
START_CLUSTER = "(export SLURM_CONF=$PWD/{name}/slurm.conf; slurmctld -D & slurmd -D -N n1 &)\n"
# It ends, with all its jobs, when its input closes.
START = "ip link set lo up; ip addr add 127.0.0.2/8 dev lo\n{{ {} }} >&2; echo started; cat"


class Cluster:
    """The default cluster is "home". `settings` are more lines for slurm.conf."""

    def __init__(self, folder, settings="", others=()):
        path = os.environ["PATH"] + ":/usr/sbin"
        daemons = ["slurmctld", "slurmd", *(["slurmdbd", "mariadbd"] if others else [])]
        if os.getuid() != 0 or not all(shutil.which(name, path=path) for name in daemons):
            pytest.skip(f"needs root, {', '.join(daemons)}")
        self.folder, script = folder, ""
        if others:
            write_files(folder, {"home/slurmdbd.conf": DATABASE_CONFIG.format(folder=folder), "data/.keep": ""})
            (folder / "home/slurmdbd.conf").chmod(0o600)
            settings, script = ACCOUNTING + settings, START_DATABASE
        for port, name in enumerate(["home", *others], 700):
            config = CONFIG.format(name=name, port=port, folder=folder / name) + settings + "\n"
            write_files(folder / name, {"slurm.conf": config, "state/.keep": "", "spool/.keep": ""})
            script += START_CLUSTER.format(name=name)
        self.env = {"SLURM_CONF": str(folder / "home/slurm.conf"), "PATH": path}
        with open(folder / "log", "w") as log:
            self.process = subprocess.Popen(
                ["unshare", "--net", "--pid", "--fork", "--mount-proc", "sh", "-c", START.format(script)],
                env=self.env, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
        assert self.process.stdout.readline(), (folder / "log").read_text()
        self.enter = ["nsenter", f"--net=/proc/{self.process.pid}/ns/net"]
        for option in [[], *([f"--clusters={name}"] for name in ["home", *others] if others)]:
            wait_until(lambda: b"idle" in subprocess.run([*self.enter, "sinfo", *option], env=self.env,
                                                         capture_output=True).stdout, "the node")

    def call(self, *command):
        return output_of(*self.enter, *command, env=self.env)

    def processes(self, name):
        """The pids of the cluster's own processes of that name."""
        found, own = [], os.readlink(f"/proc/{self.process.pid}/ns/pid_for_children")
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError), open(f"/proc/{pid}/comm", errors="replace") as comm:
                if comm.read() == f"{name}\n" and os.readlink(f"/proc/{pid}/ns/pid") == own:
                    found.append(int(pid))
        return found

    def wrap(self, **scripts):
        """Returns a PATH on which a site's scripts stand for Slurm's programs. In them, $real is the program,
        $calls counts this call too, and `unreachable` runs the program while no controller answers."""
        wrappers = self.folder / "wrappers"
        config = CONFIG.format(name="home", port=799, folder=self.folder) + "MessageTimeout=1\n"
        write_files(wrappers, {"slurm.conf": config})
        for name, script in scripts.items():
            write_files(wrappers, {name: f"""#!/bin/bash
                real={shutil.which(name)}; echo >>"$0.calls"; calls=$(wc -l <"$0.calls")
                unreachable() {{ SLURM_CONF={wrappers}/slurm.conf $real "$@"; }}
                {script}\n"""})
            (wrappers / name).chmod(0o755)
        return f"{wrappers}:{self.env['PATH']}"

    def stop(self):
        self.process.communicate()
