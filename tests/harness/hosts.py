"""Locked-down hosts, imitated in a user namespace whose own limits are lowered."""
from .paths import BINARY

LIMIT = "echo 0 >/proc/sys/user/max_{}_namespaces"
SETUPS = {
    "no user": LIMIT.format("user"),
    "no net": LIMIT.format("net"),
    "no pid": LIMIT.format("pid"),
    "masked /proc": "mount --bind /dev/null /proc/uptime",
}


def host_with(setup):
    """A command that stands for cudabox."""
    return ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c",
            f'{SETUPS.get(setup, setup)} && exec "$@"', "-", BINARY]


def small_disk(folder, options):
    """Likewise, where that folder is a file system of its own."""
    folder.mkdir(exist_ok=True)
    return host_with(f"mount -t tmpfs -o {options} small '{folder}'")
