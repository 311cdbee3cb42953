"""Where things are, and the cache that keeps toolkits between runs of the tests."""
import contextlib
import fcntl
import functools
import os
import pathlib
import shutil
import subprocess

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("CUDABOX_TEST_BUILD", "build")
BINARY = BUILD / "cudabox"
PROJECTS = ROOT / "tests/projects"
SHARED_REASON = "third-party reference files are not beside the checkout"

# Not in the home, so that tests which drop root can still read it.
CACHE = pathlib.Path(os.environ.get("CUDABOX_TEST_CACHE", f"/var/tmp/cudabox-tests-{os.getuid()}"))
os.umask(0o022)
CACHE.mkdir(parents=True, exist_ok=True)
assert CACHE.lstat().st_uid == os.getuid(), f"{CACHE} is someone else's; set CUDABOX_TEST_CACHE"
STORE = CACHE / "store"


def shared(path):
    """A file of NVIDIA's or CycloneDX's, which are not ours to commit."""
    found = ROOT.parent / "shared" / path
    if not found.exists():
        pytest.skip(SHARED_REASON)
    return found


@contextlib.contextmanager
def locked(name):
    with open(CACHE / f"{name}.flock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name, make):
    """A folder that make(folder) fills, the first time that any test asks for it."""
    folder, staged = CACHE / name, CACHE / f"{name}.new"
    with locked(name):
        if not folder.exists():
            shutil.rmtree(staged, ignore_errors=True)
            staged.mkdir()
            make(staged)
            staged.rename(folder)
    return folder


@functools.cache
def has_namespaces():
    command = ["unshare", "--user", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc"]
    return subprocess.run([*command, "true"], capture_output=True).returncode == 0


def tool(name):
    """One of the small programs in tests/tools."""
    return BUILD / "tests/tools" / name
