"""`run --fix`: the rounds. What each cure does is in tests/matrix/test_cures_*.py."""
import os
import re
import signal

from harness.driver import no_gpu
from harness.project import wait_until, write_files

USES_ZLIB = {"a.c": "#include <zlib.h>\nint main() {}\n"}
COMPILE = "gcc -o /out/a a.c"
# It reads as if a tool were missing, whatever the box has.
FEIGNED = "echo 'sh: ninja: command not found' >&2; false"


def test_cures_are_applied_in_turn_and_the_recipe_keeps_its_look(project):
    app = project(files=USES_ZLIB, build=f"ninja --version; {COMPILE}")
    before = "; Mine.\r\n" + app.recipe.read_text().replace("gcc 13", "gcc 13  ; why").replace("\n", "\r\n")
    app.recipe.write_bytes(before.encode())
    app.recipe.chmod(0o600)
    assert "'cudabox run --fix' can apply the cure." in app.run(status=1)
    assert app.recipe.read_bytes() == before.encode()

    result = app.json("run", "--fix")
    assert result["fix"] == {"rounds": 3, "applied": [
        {"edits": [edit], "cells": [app.cell.name]} for edit in ("[host] tools += ninja", "[host] packages += zlib")]}
    assert app.recipe.read_bytes() == (before + "tools = ninja\r\npackages = zlib\r\n").encode()
    assert app.recipe.stat().st_mode & 0o777 == 0o600
    assert "up to date" in app.run("--locked")
    assert app.json("verify", app.cell)["verdict"] == "identical"


def test_it_goes_on_from_the_kept_tree_and_records_a_build_from_nothing(project):
    app = project(files=USES_ZLIB, build=f"echo . >>runs; echo runs: $(wc -l <runs); {COMPILE}; cp runs /out")
    said = app.run("--fix", "-v")
    assert re.findall(r"runs: (\d)", said) == ["1", "2", "1"]
    assert (app.out / "runs").read_text() == ".\n" and "runs: 2" not in app.log
    assert not (app.dir / "runs").exists()


def test_a_script_that_trips_over_its_own_tree_gets_a_new_one(project):
    app = project(files=USES_ZLIB, build=f"mkdir made; {COMPILE}")
    assert "in case the kept tree is at fault" in app.run("--fix")
    assert "packages = zlib" in app.recipe.read_text()


def test_a_cure_that_does_not_help_is_taken_back_and_not_tried_again(project):
    app = project(build=FEIGNED)
    app.cudabox("lock")
    recipe, lock = app.recipe.read_text(), app.lock.read_text()
    said = app.run("--fix", status=1)
    assert said.count("  fix        [host] tools += ninja") == said.count("taken back") == 1
    assert (app.recipe.read_text(), app.lock.read_text()) == (recipe, lock)


def test_a_cure_that_helped_stays_when_the_next_failure_has_none(project):
    app = project(files={"a.c": "#include <zlib.h>\nint main() { oops }\n"}, build=COMPILE)
    said = app.run("--fix", status=1)
    assert "packages = zlib" in app.recipe.read_text()
    assert "oops" in said and "cudabox shell --failed" in said and "can apply" not in said
    assert "can apply" not in app.run(status=1)


def test_in_a_matrix_each_cell_gets_only_what_it_needs(project):
    app = project(files={"a.c": "#ifdef ZIP\n#include <zlib.h>\n#endif\nint main() {}\n"},
                  matrix={"kind": "ZIP, PLAIN, OTHER"}, build=f"{COMPILE} -D${{kind}}")
    result = app.json("run", "--fix")
    assert len(result["cells"]) == 3
    assert app.recipe.read_text().endswith("\n[host *-glibc2.28-kindZIP]\npackages = zlib\n")
    assert "3 up to date" in app.run("--locked")


def test_only_the_chosen_cells_are_changed(project):
    app = project(files=USES_ZLIB, matrix={"kind": "a, b"}, build=COMPILE)
    app.run("--fix", "--only", "*kindb")
    assert app.recipe.read_text().endswith("\n[host *-glibc2.28-kindb]\npackages = zlib\n")
    assert not list(app.dir.glob("cudabox-out/*kinda"))


def test_with_no_recipe_it_starts_with_init(project):
    app = project(files={"Makefile": "a: a.c\n\tninja --version\n\tgcc -o a a.c\n", "a.c": "int main() {}"})
    app.recipe.unlink()
    said = app.run("--fix")
    assert "Wrote recipe.ini" in said and "tools = ninja" in app.recipe.read_text()
    assert (app.out / "a").exists()


def test_a_new_recipe_that_would_use_the_network_is_not_run_unasked(project):
    app = project(files={"MODULE.bazel": "", "BUILD": ""}, seed=False)
    app.recipe.unlink()
    assert "If you agree, run the same command again" in app.run("--fix", status=2)
    assert "prefetch = bazel" in app.recipe.read_text() and not app.lock.exists()


def test_a_fix_that_cannot_be_locked_offline_is_taken_back(project):
    app = project(files=USES_ZLIB, build=COMPILE)
    app.run(status=1)
    before = app.recipe.read_text()
    assert "taken back" in app.run("--fix", "--offline", status=3)
    assert app.recipe.read_text() == before


def test_a_test_that_fails_to_compile_gets_no_laxer_compiler(project):
    app = project(files={"t.c": "int main() { int unused; }"}, test="gcc -Wall -Werror t.c")
    before = app.recipe.read_text()
    assert "since it weakens a test" in app.run("--fix", status=1)
    assert app.recipe.read_text() == before


def test_a_fix_that_the_command_line_would_hide_is_named(project):
    app = project(files={"a.c": "int main() { int unused; }"}, build="gcc -Wall -Werror a.c -o /out/a")
    assert "no effect beside your --set" in app.run("--fix", "--set", "C_APPEND_FLAGS=-O2", status=1)


def test_a_recipe_that_is_a_link_stays_one(project, tmp):
    app = project(files=USES_ZLIB, build=COMPILE)
    app.recipe.symlink_to(app.recipe.rename(tmp / "real.ini"))
    app.run("--fix")
    assert app.recipe.is_symlink() and "zlib" in (tmp / "real.ini").read_text()


def waiting_build(project):
    app = project(files=USES_ZLIB, build=f"touch begun; until [ -e go ]; do sleep 0.05; done; {COMPILE}")
    app.env["CUDABOX_WORK"] = str(app.dir.parent / "work")
    return app, lambda: wait_until(lambda: list(app.dir.parent.glob("work/.*/*/build/src/begun")), "the build")[0]


def test_an_edit_by_hand_meanwhile_is_not_lost(project):
    app, begun = waiting_build(project)
    with app.start("run", "--fix") as process:
        marker = begun()
        mine = app.recipe.read_text() + "; Typed meanwhile.\n"
        app.recipe.write_text(mine)
        write_files(marker.parent, {"go": ""})
        assert "was edited meanwhile" in process.communicate()[1]
    assert process.returncode == 2 and app.recipe.read_text() == mine


def test_ctrl_c_ends_the_rounds(project):
    app, begun = waiting_build(project)
    before = app.recipe.read_text()
    with app.start("run", "--fix") as process:
        begun()
        os.kill(process.pid, signal.SIGINT)
        assert "round 2" not in process.communicate()[1]
    assert process.returncode == -signal.SIGINT and app.recipe.read_text() == before


def test_options_that_contradict_it_are_refused(project):
    app = project(seed=False)
    assert "--locked forbids" in app.run("--fix", "--locked", status=2)
    assert "--yes is for --fix" in app.run("--yes", status=2)


def test_a_version_that_the_channel_lacks_is_replaced_only_in_a_draft(project, site):
    site.add_mock_toolkit("12.9.1", "12.9.86")
    app = project(nvidia=site, files={"Makefile": "a:\n\tnvcc a.cu >/out/a.txt\n", "a.cu": ""})
    app.recipe.unlink()
    said = app.run("--fix", env=no_gpu())
    assert "taken back [cuda] version = 12.8" in said and "version = 12.9" in app.recipe.read_text()

    app.edit("12.9", "12.6")
    before = app.recipe.read_text()
    assert "since it drops a listed version" in app.run("--fix", status=2)
    assert app.recipe.read_text() == before
