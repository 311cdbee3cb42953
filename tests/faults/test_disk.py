"""A disk that runs out of room or of inodes, at each stage."""
import pathlib
import re
import subprocess

import pytest

from harness.light import contents

STAGES = {"start": "cannot make the folder|cannot write in", "unpack": "cannot unpack",
          "assembly": "the (cuda|root) layer", "build": "build: ",
          "records": r"\.json|junit\.xml"}


@pytest.fixture
def disk(light, site, tmp):
    """Runs a command where the store is on a tmpfs, which outlasts each run."""
    site.add_component("12.6.3", "cuda_cccl", "12.6.85", {"include/zeros": bytes(3000000)})
    light.lock.unlink()
    light.seed()
    light.run()
    light.expected = contents(light.cell)
    light.forget()
    user = {"user": light.user, "group": light.user, "extra_groups": []} if light.user else {}
    setup = f"mkdir disk; mount -t tmpfs disk disk; mount -o bind,ro {tmp}/shared shared; echo; cat"
    with subprocess.Popen(["unshare", "-Urm", "sh", "-ec", setup], cwd=tmp, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, **user) as holder:
        holder.stdout.readline()
        enter = ["nsenter", f"-t{holder.pid}", "-U", "-m", "--preserve-credentials"]
        light.command = [*enter, *light.command]
        light.env["XDG_CACHE_HOME"] = tmp / "disk"
        light.seen = pathlib.Path(f"/proc/{holder.pid}/root{tmp}/disk")
        yield lambda script: subprocess.run([*enter, "sh", "-ec", f"cd {tmp}; {script}"],
                                            check=True, **user)


def run_short(app, disk, limit, out):
    """Returns the complaint, or "" if there was room."""
    arguments = ("run", app.recipe, "--out", out)
    app.forget()
    disk(f"find disk -mindepth 1 -delete; mount --options-mode ignore -o remount,{limit} disk")
    first = app.cudabox(*arguments, status=None)
    assert first.returncode == 0 or (first.returncode == 3 and "Free some room" in first.stderr), \
        (limit, first.stderr)
    disk("mount --options-mode ignore -o remount,size=1g,nr_inodes=1m disk")
    app.cudabox(*arguments)
    [cell] = [*app.seen.glob("out/cuda*"), *app.dir.glob("cudabox-out/cuda*")]
    assert contents(cell) == app.expected and not app.json("store", "check")["damaged"]
    assert not list(app.seen.glob("*/**/.cudabox-scratch*"))
    return first.stderr if first.returncode else ""


@pytest.mark.parametrize("option, unit, start, stages", [
    ("nr_inodes", "", 2, ["start", "unpack", "assembly", "build", "records"]),
    ("size", "k", 4, ["unpack", "build"])])
def test_it_says_so_and_the_next_run_succeeds(light, disk, tmp, option, unit, start, stages):
    def attempt(amount):
        out = tmp / ("disk/out" if len(complaints) % 2 else "app/cudabox-out")
        complaints.append(run_short(light, disk, f"{option}={amount}{unit}", out))
        return complaints[-1]

    # Up in large steps to where it fits, and then down from there in small ones.
    complaints, amount = [], start
    while attempt(amount):
        least, amount = amount, amount * 3 // 2 + 1
    while amount - least > start:
        middle = (amount + least) // 2
        least, amount = (middle, amount) if attempt(middle) else (least, middle)
    for step in (1, 2, 3, 5, 8, 13, 21):
        attempt(amount - step * start)
    for stage in stages:
        assert any(re.search(STAGES[stage], text) for text in complaints), (stage, complaints)


def test_gc_on_a_full_disk_makes_room_and_takes_nothing_of_the_users(light, disk):
    light.cudabox("run", light.recipe)
    mine = ["partial/thesis", "caches/conda/mine", "used/cars"]
    disk(f"cd disk/cudabox; mkdir caches/conda; touch {' '.join(mine)}; cd ../..; "
         "mount --options-mode ignore -o remount,nr_inodes=2000 disk; mkdir disk/filler; "
         "n=0; while true 2>/dev/null >disk/filler/$n; do n=$((n + 1)); done")
    assert "Free some room" in light.cudabox("run", light.recipe, "--force", status=3).stderr
    held = light.json("store", "info")["entries"]
    assert light.json("store", "gc", "--dry-run", "--max-size", "0")["entries"] == held
    assert light.json("store", "gc", "--max-size", "0")["entries"] == held
    assert all((light.seen / "cudabox" / name).exists() for name in mine)
    assert not list(light.seen.glob("cudabox/archives/*"))
    disk("touch disk/room")
