"""Runs that share a store, or even an output folder."""
import concurrent.futures
import time

import pytest

from harness.hosts import NO_LOCKS_OR_LINKS
from harness.light import contents
from harness.project import Project

FILE_SYSTEMS = {"local": [], "no locks or links": NO_LOCKS_OR_LINKS}


@pytest.fixture(params=FILE_SYSTEMS)
def app(request, light):
    light.run()
    light.expected = contents(light.cell)
    light.forget()
    light.command = [*FILE_SYSTEMS[request.param], *light.command]
    return light


def test_eight_runs_race_on_an_empty_store_while_gc_empties_it(app):
    twins, removed = [app.twin(f"twin{n}") for n in range(8)], 0
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        runs = [pool.submit(lambda twin=twin: [twin.run("--force") for _ in range(3)])
                for twin in twins]
        while not all(run.done() for run in runs) or not removed:
            removed += len(app.json("store", "gc", "--max-size", "0")["entries"])
            for run in filter(lambda run: run.done(), runs):
                run.result()
    for twin, run in zip(twins, runs):
        run.result()
        assert contents(twin.cell) == app.expected
    app.assert_tidy()


def test_runs_of_one_recipe_share_its_output_folder(app):
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: app.run("--force"), range(12)))
    assert contents(app.cell) == app.expected
    app.assert_tidy()


@pytest.mark.parametrize("file_system", FILE_SYSTEMS)
def test_runs_that_lock_at_once_on_an_empty_store_agree(tmp, file_system):
    def lock(number):
        app = Project.create(tmp / str(number))
        app.lock.unlink(missing_ok=True)
        app.command = [*FILE_SYSTEMS[file_system], *app.command]
        time.sleep(number / 5)
        app.cudabox("lock", env={"CUDABOX_STORE": tmp / "store"})
        return app.lock.read_text()
    with concurrent.futures.ThreadPoolExecutor(5) as pool:
        assert len(set(pool.map(lock, range(5)))) == 1
