"""What counts in the digest of a folder, and that all of it survives the store and a mirror."""
import hashlib
import os
import subprocess
import sys

import pytest

from harness.archives import sha256, tar, zipped
from harness.paths import STORE
from harness.project import commit, write_files

ODD = os.fsdecode(b"caf\xe9")
OTHER_ODD = os.fsdecode(b"caf\xe8")


@pytest.fixture
def app(project):
    """Makes a project with a store of its own."""
    def create(**arguments):
        made = project(**arguments)
        made.store = made.own_store()
        return made
    return create


def mirror(app, to):
    """The archives of the plain box are linked in, so that they need not be copied."""
    (to / "sha256").mkdir(parents=True, exist_ok=True)
    for name in {pin["sha256"] for layer in ("base", "baseline", "compiler")
                 for pin in app.pins(layer).values()}:
        for folder in (app.store / "archives", to / "sha256"):
            if not (folder / name).exists():
                (folder / name).symlink_to(STORE / "archives" / name)
    return "mirror", "recipe.ini", "--to", to


def empty(store):
    for entry in [*store.glob("trees/*"), *store.glob("archives/*")]:
        subprocess.run(["rm", "-r", entry], check=True)


def digest(*entries):
    """Each entry is a path, its kind, and the sha256 of its contents or ""."""
    return sha256("".join(f"{field}\0" for entry in entries for field in entry).encode())


def prefetching(app, script):
    return app(build={"prefetch": script, "build": "cp -a /deps/. /out"})


def prefetch_pin(app):
    return app.pins("prefetch")["prefetched"]


@pytest.mark.parametrize("beside", ["true", "mkdir files; echo >HEAD"], ids=["alone", "like git's"])
def test_a_prefetched_file_named_like_gits_pack_counts(app, tmp, beside):
    app = prefetching(app, f"cd /deps; {beside}; echo first >objects.pack")
    app.run()
    first = prefetch_pin(app)["sha256"]
    app.edit("first", "later")
    app.run()
    later = prefetch_pin(app)["sha256"]
    assert later != first and (app.out / "objects.pack").read_text() == "later\n"
    assert not app.json("store", "check")["damaged"]

    app.cudabox(*mirror(app, tmp / "mirror"))
    (app.store / "trees" / later / "objects.pack").write_text("other\n")
    [finding] = app.json("store", "check", status=1)["damaged"]
    assert later in finding
    copy = tmp / f"mirror/sha256/{later}.tar"
    good = copy.read_bytes()
    copy.write_bytes(good.replace(b"later\n", b"other\n"))
    app.env["CUDABOX_MIRROR"] = tmp / "mirror"
    assert "does not hold the pinned files" in app.run("--force", status=3)
    copy.write_bytes(good)
    app.run("--force")
    assert (app.out / "objects.pack").read_text() == "later\n"


def test_a_commit_keeps_its_digest_and_its_pack_is_checked(app, tmp):
    head = commit(tmp / "repository", {"a": "text"})
    app = app(build="git clone -q https://x.invalid/b; cp b/a /out",
              extra=f"[fetch b]\nsource = {(tmp / 'repository').as_uri()}\nrev = {head}\n"
                    "replaces = https://x.invalid/b\n")
    app.run()
    [pack] = app.store.glob("trees/*/objects.pack")
    line = sha256(f"{head}\n".encode())
    assert pack.parent.name == digest(("HEAD", "file", line), ("files", "folder", ""),
                                      ("files/a", "file", sha256(b"text")), ("shallow", "file", line))
    assert not app.json("store", "check")["damaged"]
    pack.write_bytes(b"?" + pack.read_bytes()[1:])
    assert "its git objects have changed" in app.cudabox(*mirror(app, tmp / "mirror"), status=3).stderr
    assert "its git objects have changed" in app.cudabox("store", "check", status=1).stderr
    app.run("--force")
    pack.unlink()
    assert "its git objects have changed" in app.cudabox("store", "check", status=1).stderr


def test_a_large_pack_is_checked_and_mirrored_in_little_memory(app, project, tmp):
    head = commit(tmp / "repository", {"a": "text"})
    fetch = f"[fetch b]\nsource = {(tmp / 'repository').as_uri()}\nrev = {head}\nreplaces = https://x.invalid/b\n"
    # All layers are to be borrowed: `store check` cannot vouch for one that was made from borrowed ones.
    project("lender", extra=fetch).shell("true")
    app = app(extra=fetch)
    app.run()
    [pack] = app.store.glob("trees/*/objects.pack")
    zeros = bytes(120 * 1000 * 1000)
    pack.write_bytes(zeros + hashlib.sha1(zeros).digest())
    measure = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); " \
              "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    app.command = [sys.executable, "-c", measure, *app.command]
    for arguments in (("store", "check"), mirror(app, tmp / "mirror")):
        assert int(app.cudabox(*arguments).stdout) < 80000


def odd_archive(kind):
    files = {f"a/{ODD}/{ODD}": "one", f"a/{ODD}/{OTHER_ODD}": "two"}
    if kind == "zip":
        plain = zipped({name.replace(ODD, "caf1").replace(OTHER_ODD, "caf2"): text
                        for name, text in files.items()})
        return plain.replace(b"caf1", os.fsencode(ODD)).replace(b"caf2", os.fsencode(OTHER_ODD))
    return tar(files, "gz")


@pytest.mark.parametrize("kind", ["tar", "zip", "git", "prefetch"])
def test_names_that_are_not_utf8_count_and_survive(app, tmp, kind):
    files = {f"{ODD}/{ODD}": "one", f"{ODD}/{OTHER_ODD}": "two"}
    if kind == "prefetch":
        app = prefetching(app, r"mkdir /deps/$'caf\xe9'; cd /deps/*; "
                               r"printf one >$'caf\xe9'; printf two >$'caf\xe8'")
    else:
        if kind == "git":
            source = f"{(tmp / 'a').as_uri()}\nrev = {commit(tmp / 'a', files)}"
        else:
            source = (tmp / f"a.{kind}").as_uri()
            write_files(tmp, {f"a.{kind}": odd_archive(kind)})
        app = app(build="cp -a ../a/. /out", extra=f"[fetch a]\nsource = {source}\n")
    app.run()
    app.cudabox(*mirror(app, tmp / "mirror"))
    empty(app.store)
    app.run("--force", "--offline", env={"CUDABOX_MIRROR": tmp / "mirror"})
    assert {name: (app.out / name).read_text() for name in files} == files
    assert not app.json("store", "check")["damaged"]

    [file] = app.store.glob(f"trees/**/{OTHER_ODD}")
    file.rename(file.with_name(os.fsdecode(b"caf\xe7")))
    assert app.json("store", "check", status=1)["damaged"]


@pytest.mark.parametrize("kept", ["in the store", "in a mirror", "nowhere"])
def test_a_pin_that_leaves_out_a_prefetched_pack_is_refused_with_its_cure(app, tmp, kept):
    app = prefetching(app, "cd /deps; echo a >a; echo pack >objects.pack")
    app.run()
    app.cudabox(*mirror(app, tmp / "mirror"))
    new, old = prefetch_pin(app)["sha256"], digest(("a", "file", sha256(b"a\n")))
    app.lock.write_text(app.lock.read_text().replace(new, old))
    (tmp / f"mirror/sha256/{new}.tar").rename(tmp / f"mirror/sha256/{old}.tar")
    if kept == "in the store":
        (app.store / "trees" / new).rename(app.store / "trees" / old)
    said = app.run("--force", "--locked", status=3,
                   env={"CUDABOX_MIRROR": tmp / "mirror" if kept == "in a mirror" else None})
    assert "objects.pack, which cudabox 0.1.0 left out" in said and "lock --upgrade" in said
    if kept == "in the store":
        app.cudabox("lock", "--upgrade")
        assert prefetch_pin(app)["sha256"] == new
