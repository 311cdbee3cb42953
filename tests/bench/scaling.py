"""Large sources and large matrices."""
import os
import time

from harness.project import Project, commit

from .boxes import standard
from .measure import command, cudabox, fastest, row

# Files this young are never taken to be unchanged by their times, here or by git.
SETTLING_SECONDS = 3


def checkout(folder, count):
    app = standard(folder)
    commit(app.dir, {f"d{n % 100}/e{n // 2000}/f{n}.cu": f"// {n}\n" + "int x;\n" * 600
                     for n in range(count)})
    os.sync()
    time.sleep(SETTLING_SECONDS)
    return app


def unchanged(tmp):
    app = checkout(tmp / "app", 10000)
    app.run()
    ours, theirs = fastest(20, cudabox(app, "run"), command(["git", "status"], cwd=app.dir))
    yield row("`run` with nothing changed, 10,000 files", ours, "`git status`", theirs, 3)


def files(tmp):
    apps = [checkout(tmp / str(count), count) for count in (100000, 10000)]
    for work, arguments in (("`run`", ["--force"]), ("`run` with nothing changed", [])):
        large, small = fastest(3, *(cudabox(app, "run", *arguments) for app in apps))
        yield row(f"{work}, 100,000 files", large, "10,000", small, 12)


def cells(tmp):
    def matrix(count):
        app = Project.create(tmp / str(count), cuda="12.4, 12.6",
                             matrix={"n": ", ".join(map(str, range(count // 2)))})
        app.cudabox("lock")
        return cudabox(app, "plan")
    large, small = fastest(10, matrix(1000), matrix(100))
    yield row("`plan`, 1,000 cells", large, "100", small, 12)
