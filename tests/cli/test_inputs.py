"""A pin follows what it was taken from on this machine, and --locked names the change."""
import errno
import json
import os
import shutil
import subprocess

import jsonschema
import pytest

from harness.archives import sha256, tar
from harness.hosts import NO_LOCKS_OR_LINKS, OLD_KERNEL
from harness.paths import BINARY, shared, tool
from harness.project import commit, git, read_json, wait_until, write_files
from harness.wheels import add_wheel

COPY = "cp ../dep/value /out/said"


def said(app):
    return (app.out / "said").read_text()


def refuses(app, *phrases):
    """Both ways of asking fail, name the change, and leave the lock alone."""
    before = app.lock.read_bytes()
    for text in app.run("--locked", status=2), app.cudabox("lock", "--check", status=1).stderr:
        assert all(phrase in text for phrase in phrases), text
    assert app.lock.read_bytes() == before


def is_fresh(app):
    return "is up to date" in app.cudabox("lock", "--check").stderr


def edit_pins(app, start, change):
    lock = read_json(app.lock)
    [key] = [key for key in lock["pins"] if key.startswith(start)]
    change(lock["pins"][key])
    app.lock.write_text(json.dumps(lock))


def archive(value):
    return tar({"top/value": value, "top/salt": os.urandom(8)}, "")


@pytest.mark.parametrize("as_url", [False, True], ids=["path", "file URL"])
def test_a_replaced_archive_is_followed_and_an_absent_one_stays(project, tmp, as_url):
    path = tmp / "my dep.tar"
    path.write_bytes(archive("one"))
    app = project(build=COPY, extra=f"[fetch dep]\nsource = {path.as_uri() if as_url else path}\n")
    app.run()
    before = path.stat()
    path.write_bytes(archive("two"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    refuses(app, "dep.tar has changed")
    app.run("--offline")
    assert said(app) == "two"
    path.unlink()
    app.run("--locked", "--force")
    assert said(app) == "two"


def test_an_unchanged_archive_is_not_read_again(project, tmp):
    write_files(tmp, {"dep.tar": archive("one")})
    app = project(build=COPY, extra="[fetch dep]\nsource = ../dep.tar\n")
    store = app.own_store()
    app.cudabox("lock")
    pinned = app.lock.read_bytes()
    [note] = wait_until(lambda: is_fresh(app) and list(store.glob("caches/stamp-*")), "a stamp")
    assert app.lock.read_bytes() == pinned
    # Only a run that goes by the note can be misled by it.
    note.write_text(note.read_text().replace(app.pins("source")["dep.tar"]["sha256"], "0" * 64))
    app.cudabox("lock", "--check", status=1)
    (tmp / "dep.tar").touch()
    assert is_fresh(app)


def test_a_rev_of_a_local_repository_is_followed(project, tmp):
    commit(tmp / "dep", {"value": "one"})
    git(tmp / "dep", "tag", "-am", "One", "v1")
    app = project(build=COPY, extra="[fetch dep]\nsource = ../dep\nrev = v1\n")
    app.run()
    moved = commit(tmp / "dep", {"value": "two"})
    assert is_fresh(app)
    git(tmp / "dep", "tag", "-fam", "Again", "v1")
    refuses(app, f"v1 of ../dep is now {moved[:12]}")
    app.run()
    assert said(app) == "two"
    git(tmp / "dep", "tag", "-d", "v1")
    refuses(app, "../dep no longer has v1")
    shutil.rmtree(tmp / "dep")
    assert "up to date" in app.run("--locked")


def test_a_new_tag_counts_where_the_build_has_the_history(project, tmp):
    commit(tmp / "own", {"value": "one"})
    app = project(project={"source": "../own", "rev": "main", "git": "yes"},
                  build="git describe --tags --always >/out/said")
    app.run()
    assert is_fresh(app)
    git(tmp / "own", "tag", "v2")
    refuses(app, "the tags of ../own have changed")
    app.run()
    assert said(app) == "v2\n" and is_fresh(app)


def test_a_changed_toolkit_is_followed(project, tmp):
    write_files(tmp / "cuda", {"bin/nvcc": "", "nvvm/a": os.urandom(8), "doc/a": "",
                               "include/cuda_runtime_api.h": "#define CUDART_VERSION 12060\n"})
    app = project(cuda={"from": tmp / "cuda"})
    app.cudabox("lock")
    first = app.pins("cuda")
    write_files(tmp / "cuda", {"doc/a": "not adopted"})
    assert is_fresh(app)
    write_files(tmp / "cuda", {"include/new.h": ""})
    refuses(app, f"the toolkit in {tmp}/cuda has changed")
    app.cudabox("lock")
    assert app.pins("cuda") != first and is_fresh(app)


def test_a_rebuilt_wheel_of_a_local_index_is_followed(project, tmp):
    add_wheel(tmp / "index", "cudabox-test-own", "1.0", {"own.py": "print('one')"})
    app = project(host={"pip": "cudabox-test-own", "pip_index": "../index"},
                  build={"prefetch": "python -m own >/deps/said", "build": "cp /deps/said /out"})
    app.env["PIP_INDEX_URL"] = (tmp / "empty").as_uri()
    app.run("--allow", tmp)
    add_wheel(tmp / "index", "cudabox-test-own", "2.0", {"own.py": "print('newer')"})
    assert is_fresh(app)
    add_wheel(tmp / "index", "cudabox-test-own", "1.0", {"own.py": "print('two')"})
    refuses(app, "cudabox_test_own-1.0-py3-none-any.whl in ../index has changed")
    app.run("--allow", tmp)
    assert said(app) == "two\n"
    shutil.rmtree(tmp / "index")
    assert is_fresh(app)


@pytest.mark.parametrize("kind", ["sha256", "commit"])
def test_the_recipes_hash_beats_the_locks_and_the_manifests(project, serve, tmp, kind):
    if kind == "sha256":
        one, two = archive("one"), archive("two")
        write_files(tmp / "served", {"dep.tar": one})
        old, new = sha256(one), sha256(two)
        keys = f"source = {serve(tmp / 'served')}/dep.tar\nsha256 = {old}"
    else:
        old, new = (commit(tmp / "dep", {"value": value}) for value in ("one", "two"))
        keys = f"source = {(tmp / 'dep').as_uri()}\nrev = {old}"
    app = project(build=COPY, extra=f"[fetch dep]\n{keys}\n")
    app.run()

    word = keys.split("\n")[1].split()[0]
    manifest = app.manifest
    manifest["recipe"]["fetch dep"][word] = new
    write_files(app.cell, {"manifest.json": json.dumps(manifest).replace(f"; {word} {old}",
                                                                         f"; {word} {new}")})
    assert f"{old}, but the recipe says {new}" in app.cudabox("verify", app.cell, status=2).stderr

    app.edit(old, new)
    app.lock.write_text(app.lock.read_text().replace(f"; {word} {old}", f"; {word} {new}"))
    refuses(app, f"{old}, but the recipe says {new}")
    if kind == "sha256":
        write_files(tmp / "served", {"dep.tar": two})
    app.run()
    assert said(app) == "two"


def test_a_rev_may_be_the_id_of_a_tag(project, tmp):
    commit(tmp / "dep", {"value": "one"})
    git(tmp / "dep", "tag", "-am", "One", "v1")
    app = project(extra=f"[fetch dep]\nsource = ../dep\nrev = {git(tmp / 'dep', 'rev-parse', 'v1')}\n")
    app.cudabox("lock")
    assert is_fresh(app)


def prefetching(project, script="cp wanted /deps/value", files=None, **sections):
    return project(build={"prefetch": script, "build": "cp /deps/value /out/said"},
                   files={"wanted": "one", "other": "", **(files or {})}, **sections)


@pytest.mark.parametrize("host", ["plain", "ordinary user", "old kernel", "paths"])
def test_prefetch_follows_what_it_read_and_nothing_else(project, tmp, host):
    app = prefetching(project)
    if host == "ordinary user":
        app.own_store()
        app.as_ordinary_user()
    if host == "old kernel":
        app.command = [*OLD_KERNEL, BINARY]
    if host == "paths":
        app.env["CUDABOX_ISOLATION"] = "paths"
    app.run()
    pinned = app.lock.read_bytes()
    write_files(app.dir, {"other": "edited", "added": ""})
    app.run("--locked", "--offline")
    write_files(app.dir, {"wanted": "two"})
    refuses(app, "what prefetch used has changed: wanted\n")
    assert "wanted; run 'cudabox lock' without --offline" in app.run("--offline", status=3)
    app.run()
    assert said(app) == "two" and app.lock.read_bytes() != pinned


STATIC = r"""
static long call(long number, long a, long b, long c) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    return number;
}
void _start(void) { call(2, (long)"by-static", 0, 0); call(60, 0, 0, 0); }
"""


def test_prefetch_is_seen_however_it_uses_the_source(project):
    app = prefetching(project, """
        gcc -static -nostdlib -o /tmp/static static.c; /tmp/static
        test -e optional/file || test -e found
        cat link listed/* /proc/self/cwd/by-proc $'deep/caf\\xe9' >/deps/value
        ln -s "$PWD/deep" /tmp/aside; (cd /tmp; cat aside/../deep/by-link)
        mv moved /tmp/moved; mv renamed elsewhere; cat elsewhere/file
        sed -i s/a/b/ static.c""", files={name: "a" for name in [
            "by-static", "found", "target", "listed/a", "by-proc", "deep/caf\udce9",
            "deep/by-link", "deep/unread", "moved/file", "renamed/file"]} | {"static.c": STATIC})
    (app.dir / "link").symlink_to("target")
    app.cudabox("lock")
    pinned = app.lock.read_bytes()
    assert b'"sed' not in pinned.split(b'"inputs"')[1].split(b"}")[0]

    write_files(app.dir, {"found": "edited", "deep/unread": "edited", "deep/added": ""})
    assert is_fresh(app)
    for name, named in [("by-static", "by-static"), ("optional/file", "optional"),
                        ("target", "target"), ("listed/b", "the names in listed/"),
                        ("by-proc", "by-proc"), ("deep/caf\udce9", "./deep/caf\\xe9"),
                        ("deep/by-link", "deep/by-link"), ("moved/file", "moved/file"),
                        ("renamed/file", "renamed/file")]:
        path = app.dir / name
        existed = path.exists()
        write_files(app.dir, {name: "edited"})
        assert f"has changed: {named}" in app.cudabox("lock", "--check", status=1).stderr
        if existed:
            path.write_text("a")
        else:
            path.unlink()
        shutil.rmtree(app.dir / "optional", ignore_errors=True)
    assert is_fresh(app)
    (app.dir / "found").unlink()
    refuses(app, "has changed: found")


def test_the_whole_source_counts_where_prefetch_cannot_be_watched(project):
    app = prefetching(project)
    app.command = [tool("without"), str(errno.EPERM), "ptrace", BINARY]
    assert "the whole source counts" in app.run()
    assert said(app) == "one" and is_fresh(app)
    write_files(app.dir, {"other": "edited"})
    refuses(app, "has changed: other")


def test_a_program_that_forbids_looking_into_it_does_not_hide_what_it_read(project):
    app = prefetching(project, "gcc -o /tmp/shy shy.c; /tmp/shy; touch /deps/value", files={
        "shy.c": """#include <fcntl.h>
            #include <sys/prctl.h>
            int main() { prctl(PR_SET_DUMPABLE, 0); openat(open(".", 0), "wanted", 0); }"""})
    app.own_store()
    app.as_ordinary_user()
    app.cudabox("lock")
    write_files(app.dir, {"wanted": "two"})
    refuses(app, "has changed: wanted")


def test_prefetch_follows_a_fetched_source(project):
    app = prefetching(project, "cp ../dep/value /deps", files={"dep.tar": archive("one")},
                      extra="[fetch dep]\nsource = dep.tar\n")
    app.run()
    write_files(app.dir, {"dep.tar": archive("two")})
    app.run()
    assert said(app) == "two" and is_fresh(app)


def test_a_prefetch_pin_with_no_record_is_valid_until_a_run_makes_one(project):
    app = prefetching(project)
    app.run()
    edit_pins(app, "prefetch", lambda pins: pins.pop("inputs"))
    old = app.lock.read_bytes()
    for option in "--locked", "--offline":
        assert "does not say which files prefetch read" in app.run(option)
    (app.dir / "wanted").unlink()
    assert "it failed, so its pin stays" in app.run()
    assert app.lock.read_bytes() == old and said(app) == "one"
    write_files(app.dir, {"wanted": "two"})
    app.run()
    assert said(app) == "two" and "does not say" not in app.run("--locked")


def test_verify_runs_prefetch_again_on_the_recorded_source(project):
    app = prefetching(project, files={"wanted": os.urandom(8).hex()})
    app.run()
    app.own_store()
    assert app.json("verify", app.cell)["verdict"] == "identical"


PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "own"\nbackend-path = ["."]\n\n' \
            '[project]\nname = "own"\nversion = "1"\ndependencies = ["cudabox-test-a"]\n'


def wanted_wheels(app):
    """What the lock would have to pin for the wheel's import, without asking any index."""
    edit = read_json(app.lock)
    edit["pins"] = {key: pins for key, pins in edit["pins"].items() if "test-pip" not in key}
    app.lock.write_text(json.dumps(edit))
    return app.run("--locked", status=2).split("not pinned:  test-pip")[1].split("; ")[-1].strip()


def wheel_project(project, tmp, files, **sections):
    for name in "abc":
        add_wheel(tmp / "index", f"cudabox-test-{name}", "1.0", {})
    app = project(build=None, host={"pip_index": "../index"}, wheel={}, files=files, **sections)
    app.env["PIP_INDEX_URL"] = (tmp / "empty").as_uri()
    return app


def test_a_wheels_requirements_are_read_through_links_and_patches(project, tmp):
    app = wheel_project(project, tmp, {"meta/real.toml": PYPROJECT})
    (app.dir / "pyproject.toml").symlink_to("meta/real.toml")
    app.cudabox("lock")
    write_files(app.dir, {"meta/real.toml": PYPROJECT.replace("test-a", "test-b")})
    assert wanted_wheels(app) == "cudabox-test-b"

    def patched(*changes):
        """Each change makes one patch, as git writes it."""
        copy = tmp / f"copy-{len(list(tmp.glob('copy-*')))}"
        shutil.copytree(app.dir, copy, symlinks=True)
        commit(copy)
        for number, change in enumerate(changes):
            subprocess.run(change, shell=True, cwd=copy, check=True)
            commit(copy)
            write_files(app.dir, {f"{number}.patch": git(copy, "diff", "HEAD~") + "\n"})
        names = ", ".join(f"{number}.patch" for number in range(len(changes)))
        app.recipe.write_text(f"{recipe}[project]\npatches = {names}\n")
        return wanted_wheels(app)

    recipe = app.recipe.read_text()
    assert patched("sed -i s/test-b/test-c/ meta/real.toml") == "cudabox-test-c"
    write_files(app.dir, {"meta/real.toml": "# Moves the hunk.\n\n" + PYPROJECT.replace(
        "test-a", "test-b").replace("[project]", "[project]  # Needs fuzz.")})
    assert wanted_wheels(app) == "cudabox-test-c"
    (app.dir / "pyproject.toml").unlink()
    assert patched("mv meta/real.toml pyproject.toml",
                   "sed -i s/test-b/test-a/ pyproject.toml") == "cudabox-test-a"
    assert patched("grep -v '^$' meta/real.toml >pyproject.toml") == "cudabox-test-b"


BACKEND = """import os
def lines(name):
    for line in open(name).read().split("\\n"):
        yield from lines(line[3:]) if line.startswith("-r ") else filter(None, [line])
def prepare_metadata_for_build_wheel(folder):
    os.mkdir(folder + "/own.dist-info")
    with open(folder + "/own.dist-info/METADATA", "w") as file:
        file.writelines(f"Requires-Dist: {line}\\n" for line in lines("requirements.txt"))
    return "own.dist-info"
"""


def test_every_file_that_the_backend_reads_counts(project, tmp):
    app = wheel_project(project, tmp, {
        "pyproject.toml": PYPROJECT.split("dependencies")[0] + 'dynamic = ["dependencies"]\n',
        "own.py": BACKEND, "lists/all.txt": "-r lists/core.txt", "lists/core.txt": "cudabox-test-a"})
    (app.dir / "requirements.txt").symlink_to("lists/all.txt")
    app.cudabox("lock")
    write_files(app.dir, {"unread.txt": ""})
    app.cudabox("lock", "--check")
    write_files(app.dir, {"lists/core.txt": "cudabox-test-b"})
    assert "lists/core.txt changed" in app.cudabox("lock", "--check", status=1).stderr
    refuses(app, "cudabox-test-b")
    write_files(app.dir, {"lists/all.txt": "cudabox-test-c"})
    app.cudabox("lock")
    assert list(app.pins("test-pip")) == ["cudabox-test-c"] and is_fresh(app)


def test_a_patch_to_a_file_that_the_backend_reads_counts(project, tmp):
    def patch(name, new):
        return {"fix.patch": f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-cudabox-test-a\n+{new}\n"}

    app = wheel_project(project, tmp, {
        "pyproject.toml": PYPROJECT.split("dependencies")[0] + 'dynamic = ["dependencies"]\n',
        "own.py": BACKEND, "requirements.txt": "cudabox-test-a\n",
        "docs/requirements.txt": "cudabox-test-a\n", **patch("docs/requirements.txt", "other")})
    app.cudabox("lock")
    app.recipe.write_text(app.recipe.read_text() + "[project]\npatches = fix.patch\n")
    app.cudabox("lock", "--check")
    for wanted in ("cudabox-test-b", "cudabox-test-c"):
        write_files(app.dir, patch("requirements.txt", wanted))
        assert "requirements.txt changed" in app.cudabox("lock", "--check", status=1).stderr
        app.cudabox("lock")
        app.cudabox("lock", "--check")
        assert list(app.pins("test-pip")) == [wanted]


def test_patches_are_in_the_sbom_and_the_statement(project):
    patch = "--- a/file\n+++ b/file\n@@ -1 +1 @@\n-old\n+new\n"
    app = project(project={"patches": "fix.patch"}, build="cp file /out",
                  files={"file": "old\n", "fix.patch": patch})
    app.run()
    digest = sha256(patch.encode())
    statement = app.json("sbom", "--slsa", app.cell)
    assert {"name": "fix.patch", "digest": {"sha256": digest}, "mediaType": "text/x-diff"} \
        in statement["predicate"]["buildDefinition"]["resolvedDependencies"]
    sbom = app.json("sbom", app.cell)
    [component] = [part for part in sbom["components"] if part["name"] == "fix.patch"]
    assert component["hashes"][0]["content"] == digest
    [recorded] = sbom["metadata"]["component"]["pedigree"]["patches"]
    assert recorded["diff"]["text"]["content"] == app.manifest["patches"][0]["base64"]

    schemas = {f"http://cyclonedx.org/schema/{path.name}": read_json(path)
               for path in shared("schemas").glob("*.json")}
    schema = schemas["http://cyclonedx.org/schema/bom-1.6.schema.json"]
    resolver = jsonschema.RefResolver.from_schema(schema, store=schemas)
    assert not list(jsonschema.Draft7Validator(schema, resolver=resolver).iter_errors(sbom))


@pytest.mark.parametrize("prefix", [[], NO_LOCKS_OR_LINKS], ids=["plain", "no flock"])
def test_the_pins_of_two_locks_at_once_are_both_kept(project, tmp, prefix):
    os.mkfifo(tmp / "gate")
    write_files(tmp, {"b.tar": archive("b"), "bin/git": f"""#!/bin/sh
        if mkdir {tmp}/waiting 2>/dev/null; then cat {tmp}/gate; fi
        exec {shutil.which("git")} "$@"\n"""})
    (tmp / "bin/git").chmod(0o755)
    commit(tmp / "slow", {"value": "slow"})
    app = project(matrix={"way": "slow, quick"},
                  extra="[fetch dep *slow]\nsource = ../slow\n[fetch dep *quick]\nsource = ../b.tar\n")
    app.command = [*prefix, BINARY]
    with app.start("lock", "--only", "*slow",
                   env={"PATH": f"{tmp}/bin:{os.environ['PATH']}"}) as slow:
        wait_until((tmp / "waiting").exists, "the first lock to have read the file")
        try:
            app.cudabox("lock", "--only", "*quick")
        finally:
            (tmp / "gate").write_text("")
        assert "wrote" in slow.communicate()[1]
    assert is_fresh(app) and sorted(os.listdir(app.dir)) == ["recipe.ini", "recipe.lock"]


def test_a_lock_is_written_after_a_run_was_killed_in_its_turn(project):
    app = project(files={"dep.tar": archive("one")}, extra="[fetch dep]\nsource = dep.tar\n")
    (app.dir / ".cudabox-writing-recipe.lock").mkdir()
    app.cudabox("lock")
    assert is_fresh(app) and not list(app.dir.glob(".cudabox*"))
