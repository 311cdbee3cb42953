"""Finding the processes that a test has marked."""
import os
import pathlib


def processes_with(mark, file="cmdline"):
    found = []
    # Not glob: it looks at each file itself, and fails with ESRCH if that process ends meanwhile.
    for path in [pathlib.Path("/proc", pid, file) for pid in os.listdir("/proc") if pid.isdigit()]:
        try:
            found += [path] if mark.encode() in path.read_bytes().split(b"\0") else []
        except OSError:
            pass
    return found
