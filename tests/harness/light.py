"""A project that downloads, unpacks, assembles, builds and publishes, all in a moment.

Its toolkit is a mock. The base and the compiler come from the tests' store, which it may only read,
so its own store starts empty and holds only what its runs have made.
"""
import os
import shutil
import subprocess

from .paths import STORE
from .project import Project

BUILD = "touch begun; for n in $(seq 12); do nvcc $n >/out/$n; done; cat source >/out/source"


class Light(Project):
    def __init__(self, tmp, server, build=BUILD):
        made = Project.create(tmp / "app", cuda="12.6", nvidia=server, build=build,
                              files={"source": "one"})
        made.cudabox("lock")
        Project.create(tmp / "plain").shell("true")
        super().__init__(made.dir)
        self.env, self.server = made.env, server
        self.store = self.as_ordinary_user() / ".cache/cudabox"
        (tmp / "shared").mkdir()
        (tmp / "shared/layers").symlink_to(STORE / "layers")
        (tmp / "shared").chmod(0o555)
        self.env.update(CUDABOX_STORE=str(tmp / "shared"), XDG_CACHE_HOME=None)

    def forget(self):
        for folder in (self.store, self.dir / "cudabox-out"):
            shutil.rmtree(folder, ignore_errors=True)

    def twin(self, name):
        """The same project in another folder, on the same store."""
        twin = Project(self.dir.parent / name)
        subprocess.run(["cp", "-a", self.dir, twin.dir], check=True)
        twin.env, twin.command, twin.user = self.env, self.command, self.user
        return twin

    def assert_tidy(self):
        assert not self.json("store", "check")["damaged"]
        assert not os.listdir(self.store / "staging")
        assert not list(self.store.glob("work/.cudabox*"))
        assert not list(self.dir.glob("cudabox-out/.cudabox-[so][cl]*"))


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*")
            if path.is_file() and path.name not in ("run.json", "build.log", "timeline.tsv")}
