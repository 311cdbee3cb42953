"""A project in a folder, and the real cudabox run on it."""
import json
import os
import re
import shutil
import subprocess
import textwrap
import time

import pytest

from .paths import BINARY, CACHE, PROJECTS, ROOT, STORE, has_namespaces, locked

NOBODY = 65534
KERNEL = "__global__ void kernel(int *p) { *p = 1; }\n"
PROGRAM = KERNEL + """#include <cstdio>
int main() { std::printf("%d.%d\\n", __CUDACC_VER_MAJOR__, __CUDACC_VER_MINOR__); }
"""


def read_json(path):
    return json.loads(path.read_text())


def write_files(folder, files):
    for name, contents in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def git(folder, *arguments):
    return output_of("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@invalid",
                     "-c", "protocol.file.allow=always", "-c", "init.defaultBranch=main",
                     *arguments).strip()


def commit(folder, files=None):
    write_files(folder, files or {})
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "A change")
    return git(folder, "rev-parse", "HEAD")


def wait_until(condition, what):
    """The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def recipe_text(sections):
    """A section given as text stands for its main key. Without CUDA, the compiler is gcc 13."""
    main_keys = {"build": "build", "cuda": "version", "test": "run"}
    sections = {name: keys if isinstance(keys, dict) else {main_keys[name]: keys}
                for name, keys in {"build": "true", **sections}.items() if keys is not None}
    if "cuda" not in sections:
        sections["host"] = {"compiler": "gcc 13", **sections.get("host", {})}
    lines = []
    for name, keys in sections.items():
        lines.append(f"[{name}]")
        for key, value in keys.items():
            lines.append(f"{key} = " + textwrap.dedent(str(value)).strip().replace("\n", "\n\t"))
    return "\n".join(lines) + "\n"


class Project:
    def __init__(self, folder, recipe="recipe.ini"):
        self.dir = folder
        self.recipe = folder / recipe
        self.lock = self.recipe.with_suffix(".lock")
        self.command = [BINARY]
        self.user = None
        self.lacks_pins = False
        self.env = {name: value for name, value in os.environ.items()
                    if not name.startswith(("CUDABOX_", "GITHUB_", "MAKE", "MFLAGS", "NO_COLOR"))}
        self.env.update(CUDABOX_STORE=str(STORE), CUDABOX_CUDA_FROM="conda-forge",
                        CUDABOX_NVIDIA_URL=str(CACHE / "no-nvidia"), no_proxy=no_proxy(),
                        XDG_CONFIG_HOME=str(folder.parent / "config"))

    @classmethod
    def create(cls, folder, files=None, copy=None, nvidia=None, seed=True, extra="", **sections):
        """`copy` names a folder of tests/projects; `nvidia` is the only source of CUDA."""
        project = cls(folder)
        if copy:
            shutil.copytree(PROJECTS / copy, folder)
        write_files(folder, {"recipe.ini": recipe_text(sections) + extra, **(files or {})})
        if nvidia:
            project.env.update(CUDABOX_NVIDIA_URL=str(nvidia), CUDABOX_CUDA_FROM="nvidia")
        if seed:
            project.seed()
        return project

    def edit(self, old, new):
        assert old in self.recipe.read_text()
        self.recipe.write_text(self.recipe.read_text().replace(old, new))

    def seed(self):
        """Solving takes seconds, so tests share what conda-forge has answered once."""
        pool, known = self._pool(), {}
        shares_cuda = self.env["CUDABOX_CUDA_FROM"] == "conda-forge"
        base = "base; glibc 2.28"
        # A wheel's keys come to light stage by stage.
        for _ in range(3):
            self._write_lock({base: pool[base], **known})
            check = self.cudabox("lock", "--check", self.recipe, status=None).stderr
            keys = re.findall(r"not pinned: +(.*)", check)
            more = {key: pool[key] for key in keys
                    if key in pool and (shares_cuda or not key.startswith("cuda "))}
            known.update(more)
            if len(more) < len(keys) or "[wheel]" not in self.recipe.read_text(errors="replace") \
                    or any(key.startswith("compiler") for key in known):
                break
        self.lacks_pins = len(more) < len(keys)
        uses_base = any("glibc 2.28" in key for key in [*keys, *known])
        self._write_lock({**({base: pool[base]} if uses_base else {}), **known})

    def _write_lock(self, pins):
        document = {"cudabox": "lock", "format": 1, "pins": pins}
        self.lock.write_text(json.dumps(document, indent=2, sort_keys=True) + "\n")

    @staticmethod
    def _pool(more=None):
        path = CACHE / "pins.json"
        with locked("pins"):
            pool = read_json(path) if path.exists() else {}
            for key, pins in read_json(ROOT / "recipes/saxpy.lock")["pins"].items():
                pool[key] = pool[key.removesuffix("; from conda-forge")] = pins
            new = {key: pins for key, pins in (more or {}).items() if key not in pool
                   and all(pin["source"] in ("conda-forge", "pypi") for pin in pins["archives"])
                   and "; index " not in key}
            if new:
                path.write_text(json.dumps({**pool, **new}))
        return pool

    def own_store(self, borrow=("layers",)):
        """A store that no other test touches. It can see the plain box, or what is named."""
        plain = Project.create(self.dir.parent / f"plain-{self.dir.name}")
        plain.shell("true")
        store = self.dir.parent / f"store-{self.dir.name}"
        store.mkdir()
        for area in borrow:
            (store / area).mkdir()
            for entry in (STORE / area).iterdir():
                (store / area / entry.name).symlink_to(entry)
        self.env["CUDABOX_STORE"] = str(store)
        return store

    def as_ordinary_user(self):
        """With a home and a copy of cudabox of its own. Call it after own_store()."""
        home = self.dir.parent / f"home-{self.dir.name}"
        home.mkdir()
        self.command = [shutil.copy(BINARY, home)]
        self.env.update(HOME=str(home), PATH="/usr/bin:/bin")
        self.env.setdefault("CUDABOX_CONDA_FORGE_URL", str(CACHE / "no-mirror"))
        if os.getuid() == 0:
            self.user = NOBODY
            subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", self.dir.parent], check=True)
        return home

    def start(self, *arguments, env=None, **options):
        if arguments and arguments[0] in ("run", "build", "shell", "verify", "test") \
                and not has_namespaces():
            pytest.skip("this host does not allow user namespaces")
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "cwd": self.dir,
                   "stderr": subprocess.PIPE, "errors": "replace", **options}
        if self.user:
            options.update(user=self.user, group=self.user, extra_groups=[])
        env = {name: str(value) for name, value in {**self.env, **(env or {})}.items()
               if value is not None}
        return subprocess.Popen([*self.command, *map(str, arguments)], env=env, **options)

    def cudabox(self, *arguments, status=0, **options):
        with self.start(*arguments, **options) as process:
            try:
                out, err = process.communicate(timeout=1500)
            finally:
                process.kill()
        if status is not None and process.returncode != status:
            logs = [log.read_text(errors="replace")[-2000:]
                    for log in self.dir.glob("cudabox-out/*/build.log")]
            pytest.fail(f"cudabox {' '.join(map(str, arguments))} ended with {process.returncode}, "
                        f"not {status}:\n{out}{err}\n{''.join(logs[:3])}", pytrace=False)
        if "wrote" in (err or "") and self.lock.exists() \
                and "CUDABOX_CONDA_FORGE_URL" not in self.env:
            self._pool(read_json(self.lock)["pins"])
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def json(self, *arguments, **options):
        return json.loads(self.cudabox(*arguments, "--json", **options).stdout)

    def run(self, *arguments, **options):
        """Returns what it said."""
        return self.cudabox("run", *arguments, **options).stderr

    def shell(self, script, *arguments, **options):
        """Returns what the script printed."""
        if self.lacks_pins:
            self.cudabox("lock", self.recipe)
            self.lacks_pins = False
        return self.cudabox("shell", *arguments, "--", "bash", "-ec", script, **options).stdout

    def folder(self, glob="*gcc*"):
        [folder] = [path for path in self.dir.glob(f"cudabox-out/{glob}")
                    if not path.name.startswith("verify-")]
        return folder

    @property
    def cell(self):
        return self.folder("*glibc*")

    @property
    def out(self):
        return self.cell / "out"

    @property
    def manifest(self):
        return read_json(self.cell / "manifest.json")

    @property
    def record(self):
        return read_json(self.cell / "run.json")

    @property
    def log(self):
        return (self.cell / "build.log").read_text(errors="replace")

    def pins(self, layer):
        """Name -> pin, of the one set in the lock whose key starts so."""
        [pins] = [pins for key, pins in read_json(self.lock)["pins"].items()
                  if re.match(re.escape(layer) + r"\b", key)]
        return {pin["name"]: pin for pin in pins["archives"]}


def no_proxy():
    return ",".join(filter(None, [os.environ.get("no_proxy"), "127.0.0.1"]))
