"""Random edits, runs, builds, tests and shells. Each run and build is held against a build from nothing."""
import os
import random
import shutil

import pytest

from harness.project import Project, commit, git, output_of, recipe_text, write_files
from harness.seeds import seeds

STEPS = 40
MAKEFILE = """app: main.o libparts.a
\tgcc -o $@ $^
main.o: word.h
libparts.a: $(patsubst %.c,%.o,$(wildcard part*.c))
\tar rcs $@ $^
word.h: word.txt
\techo "#define WORD \\"$$(cat $<)\\"" >$@
"""
MAIN = '#include <stdio.h>\n#include "word.h"\nint part(void);\n' \
       'int main(void) { printf("%s %d", WORD, part()); }\n'
TESTS = [
    None, {"run": "./app"}, {"run": "false"}, {"run": "bash check"},
    {"run": "test ! -e mark; touch mark; echo >>word.txt"}, {"run": "rm app; make -q || true"},
    {"run": "test $(wc -l <word.txt) = 0"}, {"run": "test $(ls /out | wc -l) = 2"},
    {"run": "bash check", "clean": "yes"}, {"run": "/out/app | grep -q 1", "clean": "yes"},
]


class Walk:
    """`files` and `sections` are what the user has written, and all that a build may depend on."""

    def __init__(self, tmp, seed):
        self.tmp, self.dice = tmp, random.Random(seed)
        self.files = {"Makefile": MAKEFILE, "main.c": MAIN, "word.txt": "a", "check": "true",
                      "part0.c": "int part(void) { return 0; }\n"}
        self.sections = {
            "env": {"VALUE": "0"}, "test": self.dice.choice(TESTS[1:]),
            "build": {"cache": self.dice.choice(["yes", "no"]), "build": "make 2>&1 | tee /tmp/log",
                      "install": "cp app /out; echo $VALUE >/out/value"}}
        self.app = Project.create(tmp / "app", files=self.files, **self.sections)
        self.app.env["CUDABOX_WORK"] = tmp / "work"
        self.app.cudabox("lock")
        self.is_checkout = self.dice.random() < 0.5
        if self.is_checkout:
            commit(self.app.dir)
        self.saved, self.verdicts = set(), set()

    def write(self, files):
        """With a random time, as a restored backup or another branch may have."""
        self.files.update(files)
        write_files(self.app.dir, files)
        for name in files:
            os.utime(self.app.dir / name, (0, self.dice.choice([1, 946684800, 2000000000])))

    def edit_part(self):
        [old] = [name for name in self.files if name.startswith("part")]
        del self.files[old]
        (self.app.dir / old).unlink()
        value = self.dice.choice(["0", "1", "2", "3", "broken"])
        self.write({f"part{self.dice.randrange(2)}.c": f"int part(void) {{ return {value}; }}\n"})

    def edit_word(self):
        self.write({"word.txt": self.dice.choice("abc")})

    def edit_check(self):
        self.write({"check": self.dice.choice(["true", "false", "test $VALUE = 0"])})

    def edit_test(self):
        self.sections["test"] = self.dice.choice(TESTS)
        self.app.recipe.write_text(recipe_text(self.sections))

    def edit_env(self):
        self.sections["env"]["VALUE"] = self.dice.choice("01")
        self.app.recipe.write_text(recipe_text(self.sections))

    def commit_sources(self):
        if self.is_checkout:
            git(self.app.dir, "add", *self.files)
            git(self.app.dir, "commit", "-qam", "A change", "--allow-empty")

    def make_in_shell(self):
        self.app.shell("make -B || true")

    def work_in_failed_tree(self):
        self.app.cudabox("shell", "--failed", "--", "sh", "-c", "echo junk | tee -a * >/dev/null",
                         status=None)

    def save_among_outputs(self):
        for out in self.app.dir.glob("cudabox-out/*glibc*/out"):
            text = f"mine {len(self.saved)}".encode()
            path = out / self.dice.choice(["results", "value", "more"])
            if not path.exists() or path.read_bytes() not in self.saved:
                self.saved.add(text)
                path.write_bytes(text)

    def test(self):
        self.app.cudabox("test", status=None)

    def run_without_test(self):
        self.run("--no-test")

    def run_from_nothing(self, *options):
        fresh = Project(self.tmp / "fresh")
        write_files(fresh.dir, {**self.files, "recipe.ini": self.app.recipe.read_text(),
                                "recipe.lock": self.app.lock.read_text()})
        fresh.env["CUDABOX_WORK"] = fresh.dir / "work"
        fresh.edit("cache = ", "cache = no ;")
        [expected] = fresh.json("run", *options, status=None)["cells"]
        return fresh, expected

    def build(self):
        [cell] = self.app.json("build", status=None)["cells"]
        fresh, expected = self.run_from_nothing("--no-test")
        assert cell["result"] == expected["result"]
        assert cell["outputs"] == sorted(expected["outputs"])
        for name in cell["outputs"]:
            built = self.app.dir / cell["folder"] / "out" / name
            assert built.read_bytes() == (fresh.out / name).read_bytes()
        shutil.rmtree(fresh.dir)

    def build_and_test(self):
        self.app.cudabox("build", "--test", status=None)

    def run(self, *options):
        [cell] = self.app.json("run", *options, status=None)["cells"]
        fresh, expected = self.run_from_nothing(*options)
        self.verdicts.add(cell["result"])
        assert cell["result"].replace("up to date", "passed") == expected["result"]
        assert cell["outputs"] == expected["outputs"]
        for name in cell["outputs"]:
            assert (self.app.out / name).read_bytes() == (fresh.out / name).read_bytes()
        if not options:
            assert self.app.record["test"] == fresh.record["test"]
        if cell["outputs"]:
            assert output_of(self.app.out / "app").split()[0] == self.files["word.txt"]
        assert self.saved <= {path.read_bytes() for path in self.app.cell.rglob("*")
                              if path.is_file()}
        shutil.rmtree(fresh.dir)


@pytest.mark.parametrize("seed", seeds(4))
def test_every_run_gives_what_a_build_from_nothing_gives(tmp, seed):
    walk = Walk(tmp, seed)
    weights = {"edit_part": 2, "edit_word": 1, "edit_check": 1, "edit_test": 3, "edit_env": 1,
               "commit_sources": 1, "make_in_shell": 2, "work_in_failed_tree": 1,
               "save_among_outputs": 1, "test": 2, "run_without_test": 1, "run": 5,
               "build": 5, "build_and_test": 1}
    for action in [*walk.dice.choices(list(weights), weights.values(), k=STEPS), "run"]:
        print(action, walk.sections["test"])
        getattr(walk, action)()
    assert walk.verdicts - {"error"}
