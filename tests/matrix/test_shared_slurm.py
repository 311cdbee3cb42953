"""The shared cache with `run --on slurm`."""
import shutil

from harness.slurm import Cluster

BUILD = """name=results/$(sha256sum <source | cut -c-64); install -D source /var/cache/cudabox/$name
printf '%s\\0' $name >>/run/cudabox-compiles/cache-files; cp source /out/a"""


def test_what_a_node_builds_is_sent_and_what_is_fetched_is_tested_on_a_node(project, tmp):
    app = project(build={"build": BUILD, "cache": "yes"}, files={"source": "one"},
                  test={"run": "test -e /out/a", "clean": "yes"})
    app.shell("true")
    cluster = Cluster(tmp / "slurm")
    try:
        app.command = [*cluster.enter, *app.command]
        app.env.update(cluster.env, CUDABOX_CACHE=tmp / "cache", CUDABOX_CACHE_WRITE="yes",
                       CUDABOX_CACHE_PROJECT="ours", CUDABOX_TIMEOUT=600)
        assert "sent 1 object" in app.run("--on", "slurm", "--no-test")
        for has_job in (True, False):
            shutil.rmtree(app.dir / "cudabox-out")
            said = app.run("--on", "slurm")
            assert "passed (from cache)" in said and ("slurm      job" in said) == has_job
            assert app.record["test"] == "passed"
    finally:
        cluster.stop()
