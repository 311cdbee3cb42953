"""Features beside each other: each pair of them is in some project that keeps every promise."""
import itertools
import os
import random

import pytest

from harness.archives import tar, tar_of
from harness.bundles import run_alone
from harness.libraries import uses, write_library
from harness.project import Project, commit, git, output_of, read_json, write_files
from harness.seeds import seeds

SECRET = "hunter2"
MAIN = 'int puts(const char *);\nint main(void) { return puts("WORD") < 0; }\n'


class Case:
    """Each feature is a method. It may add to `said`, what the build must have written down."""

    def __init__(self, tmp):
        self.tmp, self.dir = tmp, tmp / "app"
        self.source, self.out = self.dir, self.dir / "cudabox-out"
        self.files = {"main.c": MAIN.replace("WORD", "first"), "Makefile": "app: main.o\n\tgcc -o $@ $^\n"}
        self.sections = {"project": {}, "env": {}, "test": {"run": "/out/app"},
                         "build": {"build": "make", "install": "cp app /out; touch /out/said"}}
        self.extra, self.options, self.said, self.features = "", [], [], []

    def say(self, command, text):
        self.sections["build"]["install"] += f"\n{command} >>/out/said"
        self.said.append(text)

    def archive(self):
        self.source = self.tmp / "packed"
        self.sections["project"]["source"] = "source.tar"

    def subfolder(self):
        self.source = self.dir / "src"
        self.sections["project"]["source"] = "src"

    def git(self):
        self.sections["project"]["git"] = "yes"
        self.sections["build"]["configure"] = "git describe --tags --dirty >/tmp/version"
        self.say("cat /tmp/version", "v1")

    def patch(self):
        self.files["note"] = "plain\n"
        write_files(self.dir, {"a.patch": "--- a/note\n+++ b/note\n@@ -1 +1 @@\n-plain\n+patched\n"})
        self.sections["project"]["patches"] = "a.patch"
        self.say("cat note", "patched")

    def fetch(self):
        write_files(self.dir, {"dep.tar": tar({"top/file": "fetched\n"})})
        self.extra += "[fetch dep]\nsource = dep.tar\n"
        self.say("cat ../dep/file", "fetched")

    def prefetch(self):
        self.files["wanted"] = "prefetched\n"
        self.sections["build"]["prefetch"] = "cp wanted /deps"
        self.say("cat /deps/wanted", "prefetched")

    def cache(self):
        self.sections["build"]["cache"] = "yes"

    def matrix(self):
        self.sections["matrix"] = {"n": "1, 2"}

    def clean(self):
        self.sections["test"]["clean"] = "yes"

    def credential(self):
        self.sections["env"]["INDEX"] = f"https://me:{SECRET}@a.example/"
        self.say("cp *.ini /out || true; echo $INDEX", "https://a.example/")

    def odd_name(self):
        self.files[os.fsdecode(b"caf\xe9")] = "odd\n"
        self.say("cat caf* | head -1", "odd")

    def other_out(self):
        self.out = self.dir / "dist"
        self.options += ["--out", "dist"]

    def leftovers(self):
        self.files.update({"main.o": "not even an object", "b/CMakeCache.txt": ""})

    def paths(self):
        self.options += ["--isolation", "paths"]

    def bundle(self):
        self.sections["bundle"] = {}

    def cpu(self):
        self.sections["host"] = {"cpu": "x86-64-v2"}
        self.say("echo __SSE4_2__ | gcc -E -P -", "1")

    def unset(self):
        self.sections["build"]["unset"] = "SOURCE_DATE_EPOCH"
        self.say("echo ${SOURCE_DATE_EPOCH-unset}", "unset")

    def use(self):
        write_library(self.tmp / "one", 7)
        self.extra += uses(one="../one")
        self.sections["test"]["run"] += "; /out/user"
        self.files["user.c"] = '#include <one.h>\n#include <stdio.h>\nint main(void) { printf("%d\\n", one()); }\n'
        self.say("gcc -o /out/user user.c -lone -Wl,-rpath,/opt/cudabox/use/one/lib; /out/user", "7")

    def save(self, files):
        write_files(self.source, files)
        if "archive" in self.features:
            write_files(self.dir, {"source.tar": tar_of(self.tmp, "packed")})
        if "git" in self.features:
            commit(self.dir)
            git(self.dir, "tag", "-f", "v1")

    def cells(self):
        return sorted(self.out.glob("gcc*"))

    def assert_bundled(self, cell, word):
        [archive] = cell.glob("*.tar.zst")
        output_of("tar", "-xf", archive, "-C", self.tmp)
        top = self.tmp / archive.name.removesuffix(".tar.zst")
        assert run_alone(top / "app") == f"{word}\n"
        assert "use" not in self.features or run_alone(top / "user") == "7\n"

    def assert_built(self, word):
        assert len(self.cells()) == (2 if "matrix" in self.features else 1)
        for cell in self.cells():
            assert output_of(cell / "out/app") == f"{word}\n"
            if "bundle" in self.features:
                self.assert_bundled(cell, word)
            said = (cell / "out/said").read_text()
            if "patch" in self.features:
                said = said.replace("-dirty", "")
            assert said.split() == self.said
        assert not any(SECRET.encode() in path.read_bytes() for path in self.out.rglob("*")
                       if path.is_file())


FEATURES = ["archive", "subfolder", "git", "patch", "fetch", "prefetch", "cache", "matrix", "clean",
            "credential", "odd_name", "other_out", "leftovers", "paths", "bundle", "cpu", "unset", "use"]
EXCLUSIVE = [{"archive", "subfolder"}, {"archive", "git"}, {"cache", "paths"}]


def groups(seed):
    """Few enough of them at once that one feature does not hide another's fault."""
    dice = random.Random(seed)
    missing = [pair for pair in itertools.combinations(FEATURES, 2) if set(pair) not in EXCLUSIVE]
    while missing:
        group = set(dice.choice(missing))
        while len(group) < 6:
            fitting = [name for name in FEATURES if name not in group
                       and not any(pair <= group | {name} for pair in EXCLUSIVE)]
            dice.shuffle(fitting)
            group.add(max(fitting, key=lambda name: sum(
                set(pair) <= group | {name} for pair in missing)))
        missing = [pair for pair in missing if not set(pair) <= group]
        yield "+".join(name for name in FEATURES if name in group)


@pytest.mark.parametrize("group", [group for seed in seeds(1) for group in groups(seed)])
def test_every_promise_holds_with_these_features_together(tmp, group):
    case = Case(tmp)
    case.features = group.split("+")
    for feature in case.features:
        getattr(case, feature)()
    write_files(case.source, case.files)
    app = Project.create(case.dir, extra=case.extra, seed=False, **case.sections)
    app.env["CUDABOX_WORK"] = tmp / "work"
    case.save({})
    app.seed()
    app.cudabox("lock", *(["--isolation", "paths"] if "paths" in case.features else []))
    case.save({})

    def results(*options, status=0):
        return {cell["result"] for cell in app.json("run", *case.options, *options, status=status)["cells"]}
    assert results("--locked") == {"passed"} and results("--locked") == {"up to date"}
    case.assert_built("first")
    if "use" in case.features:
        assert app.cudabox("exec", case.cells()[0], "--", "user").stdout == "7\n"
    if "paths" not in case.features:
        assert app.json("verify", case.cells()[0])["verdict"] == "identical"

    write_files(case.cells()[0], {"out/mine": "mine"})
    case.save({"main.c": MAIN.replace("WORD", "second")})
    assert results() == {"passed"}
    case.assert_built("second")

    started = [read_json(cell / "run.json")["steps"][0] for cell in case.cells()]
    app.edit("run = /out/app", "run = /out/app | grep first | cat")
    assert results(status=1) == {"failed"}
    app.edit("grep first", "grep second")
    assert results() == {"passed"}
    case.assert_built("second")
    if "paths" not in case.features or "clean" in case.features:
        assert [read_json(cell / "run.json")["steps"][0] for cell in case.cells()] == started
    assert (case.cells()[0] / "out/mine").read_text() == "mine"
