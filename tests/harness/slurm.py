"""A real Slurm of one node, in a net namespace of its own, since it has no authentication."""
import contextlib
import os
import shutil
import subprocess

import pytest

from .project import output_of, wait_until, write_files

CONFIG = """ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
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
StateSaveLocation={0}/state
SlurmdSpoolDir={0}/spool
SlurmctldPidFile={0}/c.pid
SlurmdPidFile={0}/d.pid
NodeName=n1 NodeAddr=127.0.0.1 NodeHostname=localhost CPUs=4
PartitionName=cpu Nodes=n1 Default=YES State=UP
PartitionName=gpu Nodes=n1 State=UP
"""
# It ends, with all its jobs, when its input closes.
START = "ip link set lo up; ip addr add 127.0.0.2/8 dev lo; slurmctld -D & slurmd -D -N n1 & " \
        "echo started; cat"


class Cluster:
    def __init__(self, folder, more=""):
        path = os.environ["PATH"] + ":/usr/sbin"
        if os.getuid() != 0 or not shutil.which("slurmctld", path=path):
            pytest.skip("needs root, slurmctld and slurmd")
        write_files(folder, {"slurm.conf": CONFIG.format(folder) + more, "state/.keep": "", "spool/.keep": ""})
        self.env = {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": path}
        with open(folder / "log", "w") as log:
            self.process = subprocess.Popen(
                ["unshare", "--net", "--pid", "--fork", "--mount-proc", "sh", "-c", START],
                env=self.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
        self.process.stdout.readline()
        self.enter = ["nsenter", f"--net=/proc/{self.process.pid}/ns/net"]
        wait_until(lambda: "idle" in self.call("sinfo", "-h", "-o", "%T"), "the node")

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

    def stop(self):
        self.process.communicate()
