"""`cudabox build` loses no edit, and gives what `run` gives where a build tool would not."""
from harness.daily import Build, dev, part, with_make
from harness.project import wait_until, write_files


def test_an_edit_of_the_copy_is_saved_however_the_tree_ends(project):
    app = project(**with_make(configure="sed -i s/%d/%i/ main.c"))
    Build(app)
    for value, arguments in (2, ["--clean"]), (3, ["--set", "A=1"]), (4, ["--set", "A=1"]):
        write_files(dev(app), {"tree/build/src/src/part.c": part(value)})
        if value == 4:
            (dev(app) / "tree/index").write_text("of another release")
        assert "kept       src/part.c" in app.cudabox("build", *arguments).stderr
    assert Build(app, "--clean").says == "1"
    assert sorted(path.read_text() for path in dev(app).glob("saved*/**/*.c")) == [part(2), part(3), part(4)]


def test_an_edit_of_the_copy_after_a_kill_is_saved(project):
    app = project(**with_make(build="touch /tmp/in; until [ -e go ]; do sleep 0.01; done; make"))
    with app.start("build") as build:
        wait_until(lambda: list(app.dir.glob("cudabox-out/dev/*/tree/tmp/in")), "the step")
        build.kill()
        build.communicate()
    write_files(dev(app), {"tree/build/src/src/part.c": part(2)})
    write_files(app.dir, {"go": ""})
    assert Build(app).says == "1" and (dev(app) / "saved/src/part.c").read_text() == part(2)
