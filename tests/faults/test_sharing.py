"""Runs that race on an empty store do each piece of work once, and never hang on each other."""
import collections
import contextlib
import itertools
import os
import re
import shutil
import signal
import threading

import pytest

from harness.channel import NEEDS_SHARDS, Channel, record
from harness.hosts import NO_LOCKS_OR_LINKS
from harness.project import wait_until, write_files

NVCC = "*cuda_nvcc*.tar.xz"
PATIENT = {"CUDABOX_TIMEOUT": 1000}


@pytest.fixture
def server(site, serve):
    return serve(site.add_mock_toolkit().dir)


@pytest.fixture
def app(project, server):
    app = project(cuda="12.6", nvidia=server, build="nvcc | grep 'mock nvcc' >/out/said")
    app.cudabox("lock")
    app.store = app.own_store()
    server.requests.clear()
    return app


@pytest.fixture
def start(app, tmp):
    """Starts a run with an output folder of its own. None outlives the test."""
    folders = (tmp / f"out-{number}" for number in itertools.count())
    with contextlib.ExitStack() as runs:
        def start(env=PATIENT):
            run = runs.enter_context(app.start("run", "--out", next(folders), env=env))
            runs.callback(run.kill)
            return run
        yield start


def line_with(run, text):
    return next(line for line in run.stderr if text in line)


def assert_passes(run):
    _, said = run.communicate()
    assert run.returncode == 0, said


def start_holder(start, server):
    """A run whose download of nvcc never ends."""
    server.misbehave(NVCC, "stall")
    holder = start()
    wait_until(lambda: server.asked(NVCC), "the first request")
    return holder


def test_eight_runs_download_unpack_and_assemble_each_thing_once(app, server, start, tmp):
    all_started = threading.Event()
    server.misbehave("*.tar.xz", *[lambda _: all_started.wait() and None] * 24)
    app.command = ["strace", "-ff", "-s999", "-o", tmp / "calls", "-e", "trace=/^rename", *app.command]
    runs = [start() for _ in range(8)]
    for run in runs:
        line_with(run, "download")
    all_started.set()
    for run in runs:
        assert_passes(run)
    assert len(server.asked("*.tar.xz")) == 3
    calls = "".join(path.read_text() for path in tmp.glob("calls.*"))
    published = collections.Counter(re.findall(rf'"{app.store}/(archives|trees|layers)/([^"]*)"', calls))
    assert {area for area, _ in published} == {"archives", "trees", "layers"}
    assert set(published.values()) == {1}
    assert not os.listdir(app.store / ".cudabox-turns")


def test_a_waiting_run_says_why_and_can_be_interrupted(server, start):
    holder, waiter = start_holder(start, server), start()
    assert re.search(rf"process \d+ on {os.uname().nodename}.*fetching cuda_nvcc", line_with(waiter, "wait"))
    waiter.send_signal(signal.SIGINT)
    assert waiter.wait() == -signal.SIGINT
    assert holder.poll() is None and len(server.asked("*.tar.xz")) == 3


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_holder_that_ends_hands_over_to_one_of_those_that_wait(server, start, ending):
    holder, waiters = start_holder(start, server), [start() for _ in range(3)]
    for waiter in waiters:
        line_with(waiter, "wait")
    holder.send_signal(ending)
    for waiter in waiters:
        assert_passes(waiter)
    assert len(server.asked(NVCC)) == 2


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_holder_that_stalls_or_is_stopped_is_passed_by(server, start, is_stopped):
    holder = start_holder(start, server)
    if is_stopped:
        holder.send_signal(signal.SIGSTOP)
    assert_passes(start({"CUDABOX_TIMEOUT": 3}))
    assert holder.poll() is None


def test_without_locks_or_links_no_run_waits(app, server, start):
    app.command = [*NO_LOCKS_OR_LINKS, *app.command]
    start_holder(start, server)
    assert_passes(start())


def test_a_download_that_was_whole_when_its_run_was_killed_is_not_repeated(app, server, start):
    assert_passes(start())
    for area in ("trees", "layers"):
        for path in (app.store / area).iterdir():
            if not path.is_symlink():
                shutil.rmtree(path)
    for path in (app.store / "archives").iterdir():
        path.rename(app.store / "partial" / f"{path.name}.cudabox")
    server.requests.clear()
    assert_passes(start())
    assert not server.requests and len(os.listdir(app.store / "archives")) == 3


@NEEDS_SHARDS
def test_runs_that_lock_at_once_share_answers_but_a_later_run_asks_again(project, tmp):
    write_files(tmp / "bin", {"micromamba": f"""#!/bin/sh
        case "$*" in *--dry-run*) echo >>{tmp}/solves;; esac
        exec {shutil.which("micromamba")} "$@"\n"""})
    (tmp / "bin/micromamba").chmod(0o755)
    with Channel(tmp / "files", [record("tool", "1")]) as channel:
        apps = [project(name, host={"tools": "tool"}) for name in "abcdef"]
        for app in apps:
            app.env.update(CUDABOX_STORE=tmp / "store", CUDABOX_CONDA_FORGE_URL=channel,
                           PATH=f"{tmp}/bin:{app.env['PATH']}")
        all_started = threading.Event()
        channel.misbehave("*", lambda _: all_started.wait() and None)
        runs = [app.start("lock") for app in apps[:5]]
        wait_until(lambda: len(list(tmp.glob("store/staging/*/index-*"))) == 5, "all to ask")
        all_started.set()
        for run in runs:
            run.communicate()
        assert [app.pins("tools")["tool"]["version"] for app in apps[:5]] == ["1"] * 5
        # The first may have got its index before the others began.
        assert len((tmp / "solves").read_text()) <= 2
        channel.publish([record("tool", "2")])
        apps[5].cudabox("lock")
        assert apps[5].pins("tools")["tool"]["version"] == "2"
