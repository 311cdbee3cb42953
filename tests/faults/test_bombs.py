"""Archives and builds that ask for far too much."""
import lzma
import os
import resource
import tarfile
import uuid

import pytest

from harness.archives import entry, zipped
from harness.processes import processes_with

MB = 1 << 20


def header(name, size):
    info = tarfile.TarInfo(name)
    info.size = size
    return lzma.compress(info.tobuf(tarfile.GNU_FORMAT))


def understated_zip():
    archive = zipped({"top/a": bytes(MB)})
    return archive.replace(MB.to_bytes(4, "little") * 2, MB.to_bytes(4, "little") + b"\1\0\0\0")


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (800 * MB,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20,) * 2)


# xz streams may follow each other, so a bomb is a few small ones, repeated.
ZEROS = lzma.compress(bytes(MB))
BOMBS = {
    "one huge file": (lambda: header("top/a", 10 ** 12) + ZEROS * 100, "more than the limit of 1"),
    "many large files": (lambda: (header("top/a", 600 * MB) + ZEROS * 600) * 30,
                         "more than the limit of 1"),
    "entries": (lambda: lzma.compress(entry("top/a", tarfile.DIRTYPE).tobuf() * 5000) * 200,
                "more than the limit of 500000 entries"),
    "depth": (lambda: header("a/" * 1000 + "b", 0), "more than 200 folders deep"),
    "a zip that lies": (understated_zip, "damaged archive"),
    "cut short": (lambda: header("top/a", MB) + ZEROS[:-20], "damaged archive"),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_an_archive_is_refused_under_a_cap_on_memory_and_time(project, site, bomb):
    make, message = BOMBS[bomb]
    site.add_mock_toolkit().add_archive("12.6.3", "cuda_cccl", "12.6.85", make())
    app = project(cuda="12.6", nvidia=site)
    store = app.own_store()
    said = app.run(status=3, preexec_fn=capped)
    assert message in said and "cuda_cccl" in said
    assert not os.listdir(store / "trees") and not os.listdir(store / "staging")


@pytest.mark.parametrize("script", [
    "exec -a MARK bash -c 'while :; do (kill -STOP $BASHPID) & disown; done'",
    "f() { if (($1)); then f $(($1 - 1)) & f $(($1 - 1)) & fi; exec -a MARK sleep 999; }; f 12",
], ids=["one by one", "doubling"])
def test_a_build_that_forks_without_end_is_ended(project, script):
    mark = f"sleeper-{uuid.uuid4()}"
    said = project(build=script.replace("MARK", mark)).run(status=1)
    assert "more than 4096 processes" in said and "make -j$JOBS" in said
    assert not processes_with(mark)


def test_a_flooded_log_keeps_its_start_and_its_end(project):
    app = project(build="echo 'a.c:1: error: first'; head -c 300M /dev/zero; echo; echo last; false")
    said = app.run(status=1)
    assert "build: a.c:1: error: first" in said and len(said) < 20000
    assert len(app.log) < 53e6 and "only its start and end are kept" in app.log
    assert "\nlast\n" in app.log and (app.dir / "cudabox-out/report.html").stat().st_size < MB


@pytest.mark.parametrize("ending, status", [("true", 0), ("false", 1)])
def test_folders_that_cannot_be_read_are_published_or_removed(light, ending, status):
    light.edit("touch begun;", "for top in . /tmp ~ /out; do mkdir -p $top/a/b; echo >$top/a/b/c; "
               "chmod 0 $top/a/b/c $top/a/b $top/a; done; (cd /tmp; for n in {1..20}; do "
               f"mkdir -p {'d/' * 50}; cd {'d/' * 50}; done); {ending};")
    for _ in range(2):
        light.run("--force", status=status)
    assert status or (light.out / "a/b/c").read_text() == "\n"
    light.cudabox("store", "gc", "--max-size", "0")
    light.assert_tidy()
    assert not list(light.store.glob("work/failed/*"))


def test_links_in_out_are_recorded_and_never_followed(project, tmp):
    (tmp / "precious").write_text("kept")
    links = "cd /out; ln -s a b; ln -s b a; ln -s . c; mkdir d; seq 5000 | sed s,^,../c/c/, | " \
            "xargs ln -s -t d"
    app = project(build=links)
    app.run()
    assert len(app.manifest["outputs"]) == 5003 and "up to date" in app.run()
    app.edit("xargs ln -s -t d", f"xargs ln -s -t d; ln -s {tmp} e; ln -s c/.. f")
    assert "leads out of the outputs" in app.run(status=1)
    app.edit("ln -s a b", "exit")
    app.run()
    assert (tmp / "precious").read_text() == "kept"
