"""The build key and the test key: what must be done again, and what a verdict is about."""
import pytest

from harness.project import write_files

# Each build gives other bytes, so the same bytes mean that it was not built again.
BUILD = """
    cat /proc/sys/kernel/random/uuid >/out/id
    echo built >small; head -c 2000000 /dev/zero >large; ln -s small link; echo home >~/file
    mkdir -m 700 private; ln small private/same; mkdir -m 555 fixed"""


def build_id(app):
    return (app.out / "id").read_text()


@pytest.mark.parametrize("clean", ["no", "yes"])
def test_editing_the_test_runs_it_again_and_builds_nothing(project, clean):
    app = project(build=BUILD, test={"clean": clean, "run": "echo first"})
    app.run()
    first = build_id(app)
    app.edit("echo first", "echo second; false")
    assert "test: second" in app.run(status=1)
    app.edit("; false", "")
    app.run()
    assert build_id(app) == first and "up to date" in app.run()
    assert app.manifest["recipe"]["test"]["run"] == "echo second"
    assert [step["name"] for step in app.record["steps"]] == ["build", "test"]
    assert "first" not in app.log and app.log.count("\nsecond\n") == 1
    assert not (app.cell / "previous").exists()


def test_a_test_that_was_left_out_or_is_taken_away_needs_no_build(project):
    app = project(build=BUILD, test="grep built small")
    assert "built (test skipped)" in app.run("--no-test")
    assert "<skipped" in (app.dir / "cudabox-out/junit.xml").read_text()
    first = build_id(app)
    app.run()
    assert app.record["test"] == "passed"
    app.edit("[test]\nrun = grep built small\n", "")
    app.run()
    assert build_id(app) == first and app.record["test"] == "none"
    assert "test" not in app.manifest["recipe"]


def test_each_test_finds_the_tree_as_the_build_left_it(project):
    look = "stat -c '%n %a %s' * ~/*; stat -c %y . *; test small -ef private/same; cat link"
    app = project(build=BUILD, files={"source": "kept"},
                  test=f"{look}; echo more >>small; rm source large; touch new; false")
    app.run(status=1)
    first, seen = build_id(app), app.log
    for _ in range(2):
        app.shell("echo edited >>link; test -e new", "--failed")
        app.run(status=1)
        assert build_id(app) == first and app.log == seen


@pytest.mark.parametrize("spoil", ["echo >>large", "echo >>source"])
def test_a_tree_that_a_test_has_spoilt_is_built_again(project, spoil):
    app = project(build=BUILD, files={"source": ""},
                  test=f"test $(cat large source | wc -c) = 2000000; {spoil} # one")
    app.run()
    first = build_id(app)
    app.edit("# one", "# two")
    assert "not kept as it was built" in app.run() and build_id(app) != first


def test_a_test_does_not_see_what_the_user_saved_among_the_outputs(project):
    app = project(build=BUILD, test="true")
    app.run()
    write_files(app.out, {"answer": ""})
    app.edit("run = true", "run = test -e /out/answer")
    app.run(status=1)


@pytest.mark.parametrize("change", [lambda app: write_files(app.dir, {"check": "true"}),
                                    lambda app: app.edit("PASS = no", "PASS = yes")],
                         ids=["source", "recipe"])
def test_a_test_on_other_inputs_does_not_count_for_the_build(project, change):
    app = project(files={"check": "test $PASS = yes"}, build=BUILD,
                  test={"clean": "yes", "run": "bash check"}, env={"PASS": "no"})
    app.run(status=1)
    recipe = app.recipe.read_text()
    change(app)
    said = app.cudabox("test").stderr
    assert "does not count for that build" in said and "passed (not recorded)" in said
    assert (app.record["result"], app.record["test"]) == ("failed", "passed on other inputs")
    write_files(app.dir, {"check": "test $PASS = yes", "recipe.ini": recipe})
    app.run(status=1)


def test_a_test_run_apart_counts_for_the_test_that_it_was(project):
    app = project(build=BUILD, test={"clean": "yes", "run": "false"})
    app.run("--no-test")
    app.edit("run = false", "run = true")
    app.cudabox("test")
    assert "up to date" in app.run()
    app.edit("run = true", "run = false")
    app.run(status=1)


@pytest.mark.parametrize("sections", [{}, {"matrix": {"n": "1, 2"}}], ids=["cell", "matrix"])
def test_notes_are_repeated_while_the_outputs_stand(project, sections):
    app = project(test="true", **sections)
    count = app.run().count("left nothing in /out")
    assert count and app.run().count("left nothing in /out") == count
    app.edit("run = true", "run = :")
    assert app.run().count("left nothing in /out") == count


@pytest.mark.parametrize("fault, options", [("[host *]\ntools = cmake\n", ["--locked"]),
                                            ("nonsense\n", [])], ids=["lock", "recipe"])
def test_a_run_that_ends_early_leaves_no_report_of_the_one_before(project, fault, options):
    app = project()
    app.run()
    assert len(list(app.dir.glob("cudabox-out/[jr]*"))) == 3
    app.recipe.write_text(app.recipe.read_text() + fault)
    app.run(*options, status=2)
    assert not list(app.dir.glob("cudabox-out/[jr]*"))
