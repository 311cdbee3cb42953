"""kill -9 at any moment loses nothing, and leaves nothing."""
import itertools
import os
import random
import shutil
import signal
import time
import uuid

import pytest

from harness.light import contents
from harness.paths import tool
from harness.processes import processes_with
from harness.project import wait_until

# What shows that a stage has begun, from the folder that holds the project and the home.
STAGES = {
    "download": "home*/.cache/cudabox/staging/*/*.partial",
    "unpack": "home*/.cache/cudabox/staging/*/trees-*/*",
    "assembly": "home*/.cache/cudabox/staging/*/layer-*",
    "build": "home*/.cache/cudabox/work/*/*/build/src/begun",
    "publishing": "app/cudabox-out/.cudabox-scratch*/*/out",
}
KILLS = 40


def has_appeared(tmp, glob):
    try:
        return any(tmp.glob(glob))
    except OSError:
        return False


def kill_during(app, stage, dice):
    """Returns whether the run was still going."""
    mark = str(uuid.uuid4())
    with app.start("run", "--force", env={"MARK": mark}, start_new_session=True) as process:
        while process.poll() is None and not has_appeared(app.dir.parent, STAGES[stage]):
            time.sleep(0.0005)
        time.sleep(dice.random() ** 2 * 0.02)
        if process.poll() is None:
            dice.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
        # The box's first process keeps cudabox's environment, and outlasts all the others.
        wait_until(lambda: not processes_with(f"MARK={mark}", "environ"), "its processes to end")
        # A dying worker loses its environment before it lets go of its locks, and of these pipes.
        process.communicate()
        return process.returncode == -signal.SIGKILL


@pytest.mark.parametrize("stage", STAGES)
def test_the_next_run_gives_the_same_bytes_and_sweeps_up(light, stage):
    light.run()
    expected, dice, kills = contents(light.cell), random.Random(stage), 0
    for _ in range(10 * KILLS):
        if stage not in ("build", "publishing"):
            light.forget()
        kills += kill_during(light, stage, dice)
        light.run("--force")
        assert contents(light.cell) == expected
        light.assert_tidy()
        if kills == KILLS:
            return
    pytest.fail(f"only {kills} kills came in time")


def kill_at_each_change(app, *command):
    """Kills the command before its first change to a file, then before its second, and so on.

    It yields after each kill. Many of these moments are too short to be met by chance.
    """
    library = shutil.copy(tool("kill_at.so"), app.dir.parent)
    for number in itertools.count(1):
        mark = str(uuid.uuid4())
        ended = app.cudabox(*command, env={"MARK": mark, "LD_PRELOAD": library, "KILL_AT": number},
                            status=None, start_new_session=True)
        wait_until(lambda: not processes_with(f"MARK={mark}", "environ"), "its processes to end")
        if ended.returncode != -signal.SIGKILL:
            assert ended.returncode == 0 and number > 1, ended.stderr
            return
        yield f"killed before change {number}"


def names_in(folder):
    """All but the note that speeds up the next run, which is written only for a settled source."""
    return {path for path in folder.rglob("*") if not path.name.startswith(".cudabox-stamp-")}


def test_no_moment_of_a_run_leaves_anything(light):
    light.run()
    expected, names = contents(light.cell), names_in(light.dir)
    for moment in kill_at_each_change(light, "run", "--force"):
        light.run("--force")
        assert contents(light.cell) == expected, moment
        assert names_in(light.dir) == names, moment
        light.assert_tidy()


def test_a_killed_gc_leaves_nothing_that_counts_as_damaged(light):
    light.run()
    for moment in kill_at_each_change(light, "store", "gc", "--older-than", "0"):
        assert not light.json("store", "check", status=None)["damaged"], moment
        if not list(light.store.glob("archives/[0-9a-f]*")):
            return  # The rest only deletes what is out of sight already.
        light.run("--force")
    pytest.fail("gc removed no archive")
