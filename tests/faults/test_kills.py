"""kill -9 at any moment loses nothing, and leaves nothing."""
import os
import random
import signal
import time
import uuid

import pytest

from harness.light import contents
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
        return process.wait() == -signal.SIGKILL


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
