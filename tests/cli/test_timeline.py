"""Where the time went: the timeline of a build's compiles, and their counts."""
import json
import re

import pytest

from harness.report import Report, read_tsv

NOW, EARLIER, SLOWEST = "Where the time went", "Built before this run", "The slowest files"
FILES = {"a.c": "int a;\n", "lib/main.c": "int main() {}\n"}
BUILD = "gcc -c a.c; gcc -c lib/main.c; gcc -o /out/app a.o main.o"
NOTES = "/run/cudabox-compiles/timeline"


def calls(app):
    return [(row["outcome"], row["file"]) for row in read_tsv(app.cell / "timeline.tsv")]


@pytest.mark.parametrize("isolation", ["namespaces", "paths"])
def test_compiles_are_drawn_under_the_projects_own_paths(project, isolation):
    app = project(files=FILES, build={
        "configure": "gcc -c -x c /dev/null -o /dev/null; gcc -E a.c", "cache": "no",
        "build": "gcc -c a.c; gcc -c lib/main.c; gcc -o app a.o main.o"})
    assert "cached" not in app.run("--isolation", isolation)
    assert calls(app) == [("probe", "/dev/null"), ("probe", "a.c"), ("compiled", "a.c"),
                          ("compiled", "lib/main.c"), ("linked", "app")]
    report = Report(app)
    assert report.drawn(NOW) == [("compiled", "a.c"), ("compiled", "lib/main.c"), ("linked", "app"),
                                 ("probe", "/dev/null"), ("probe", "a.c"),
                                 ("step", "build"), ("step", "configure")]
    assert "lib/main.c" in report.text(SLOWEST) and "/dev/null" not in report.text(SLOWEST)
    assert "Kernels" not in report.sections and not (app.cell / "kernels.tsv").exists()


def test_a_step_says_how_many_compiles_were_cached(project):
    app = project(files=FILES, build={"build": "gcc -c -x c /dev/null; " + BUILD, "cache": "yes"})
    app.run()
    (app.dir / "a.c").write_text("int b;\n")
    done = app.cudabox("run", "--json")
    assert re.search(r"^  build +\S+s, 1 of 2 compiles cached$", done.stderr, re.M)
    counts = {"total": 2, "cached": 1}
    assert json.loads(done.stdout)["cells"][0]["compiles"] == counts
    assert app.record["steps"][-1]["compiles"] == counts
    assert ("cached", "lib/main.c") in Report(app).drawn(NOW)


def test_a_failed_build_has_its_own_timeline_and_names_stay_text(project):
    name = '<script>"&amp;\t.c'
    app = project(files={"a.c": "int a;\n"}, build={"build": "gcc -c *.c", "cache": "no"})
    app.run()
    (app.dir / "a.c").unlink()
    (app.dir / name).write_text("#error\n")
    app.run(status=1)
    shown = name.replace("\t", r"\x09")
    assert calls(app) == [("failed", shown)]
    report = Report(app)
    assert report.drawn(NOW) == [("failed", shown), ("failed", "build")]
    assert shown in report.text(SLOWEST) and "script" not in report.tags


def test_a_build_of_an_earlier_run_is_drawn_apart(project):
    app = project(files=FILES, build={"build": BUILD, "cache": "no"},
                  test={"run": "true", "clean": "yes"})
    app.run()
    first = Report(app).drawn(NOW)
    assert "up to date" in app.run()
    assert Report(app).drawn(NOW) == [] and Report(app).drawn(EARLIER) == first

    app.edit("run = true", "run = /out/app")
    assert "reused" in app.run()
    assert Report(app).drawn(NOW) == [("step", "test")]
    assert Report(app).drawn(EARLIER) == [bar for bar in first if bar != ("step", "test")]


def test_a_compile_takes_a_lane_for_each_thread(project):
    app = project(build=rf"""
        start=$EPOCHREALTIME; sleep 0.02
        printf '%s\0' $start $EPOCHREALTIME compiled 3 /build/src/a.cu "" \
            $start $EPOCHREALTIME cached 1 /build/made.cu "" >{NOTES}""")
    app.run("--jobs", "8")
    report = Report(app)
    heights = {bar["title"].split(":")[0]: bar["style"].split("height:")[1]
               for bar in report.bars if bar["class"] != "step"}
    assert heights == {"a.cu": "54px", "/build/made.cu": "18px"}
    assert 'class="lanes" style="height:144px"' in report.source and "8 jobs" in report.text(NOW)


def test_ten_thousand_compiles_make_a_small_page(project):
    app = project(build=rf"""
        for n in $(seq 10000); do
            printf '%s\0' $EPOCHREALTIME $EPOCHREALTIME compiled $((n % 3 + 1)) /build/src/$n.cu ""
        done >{NOTES}""")
    assert app.json("run")["cells"][0]["compiles"] == {"total": 10000, "cached": 0}
    report = Report(app)
    assert len(calls(app)) == 10000 and len(report.source) < 300_000
    assert "timeline.tsv has them all" in report.text(NOW)
    assert "9985 more" in report.text(SLOWEST)


@pytest.mark.parametrize("script", [
    f"mkfifo {NOTES}", f"ln -s /etc/passwd {NOTES}", f"mkdir {NOTES}", f"truncate -s 5G {NOTES}",
    rf"printf '%s\0' nan inf cached 1 /a '' 0 1e300 cached -1 /b '' 5 >{NOTES}"])
def test_whatever_a_build_writes_over_the_shims_notes_is_passed_over(project, script):
    app = project(build=script)
    assert app.json("run")["cells"][0]["compiles"] == {"total": 0, "cached": 0}
    assert Report(app).drawn(NOW) == [("step", "build")]
