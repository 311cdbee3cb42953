"""Finding the processes that a test has marked."""
import pathlib


def processes_with(mark, file="cmdline"):
    found = []
    for path in pathlib.Path("/proc").glob(f"[0-9]*/{file}"):
        try:
            found += [path] if mark.encode() in path.read_bytes().split(b"\0") else []
        except OSError:
            pass
    return found
