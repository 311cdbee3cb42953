"""Locked-down hosts, imitated in a user namespace whose own limits are lowered."""
import errno

from .paths import BINARY, tool

# Prefixes for a command: the calls that Linux 3.10 lacks, and those that NFS and Lustre may refuse.
OLD_KERNEL = [tool("without"), str(errno.ENOSYS),
              "renameat2,getrandom,memfd_create,seccomp,execveat,copy_file_range,statx,membarrier,"
              "mlock2,preadv2,pwritev2,rseq," + ",".join(map(str, range(424, 463)))]
NO_LOCKS_OR_LINKS = [tool("without"), str(errno.EOPNOTSUPP), "flock,link,linkat"]
LIMIT = "echo 0 >/proc/sys/user/max_{}_namespaces"
SETUPS = {
    "no user": LIMIT.format("user"),
    "no net": LIMIT.format("net"),
    "no pid": LIMIT.format("pid"),
    "masked /proc": "mount --bind /dev/null /proc/uptime",
    # Only the setting: nothing enforces it.
    "AppArmor": "mount -t tmpfs settings /proc/sys/kernel && "
                "echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
}


def on_host(*setups):
    """A prefix for a command."""
    script = " && ".join(SETUPS.get(setup, setup) for setup in setups)
    return ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", f'{script} && exec "$@"', "-"]


def host_with(setup):
    """A command that stands for cudabox."""
    return [*on_host(setup), BINARY]


def small_disk(folder, options):
    """Likewise, where that folder is a file system of its own."""
    folder.mkdir(exist_ok=True)
    return host_with(f"mount -t tmpfs -o {options} small '{folder}'")
