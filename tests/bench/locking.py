"""Locking a project on wheels that the store has."""
import json
import shutil

from harness.paths import STORE
from harness.project import Project, read_json
from harness.server import Server
from harness.wheels import write_page

from .measure import cudabox, fastest, row

TORCH = "torch==2.16.0"


def serve_wheels(app, folder):
    """An index with hashes, as PyPI's is, of the wheels that the project has pinned."""
    for name, pin in app.pins("pip").items():
        (folder / name).mkdir(parents=True)
        (folder / name / pin["path"]).symlink_to(STORE / "archives" / pin["sha256"])
        write_page(folder, name, hashes=True)
    return Server(folder)


def torch(tmp):
    app = Project.create(tmp / "app", host={"pip": TORCH})
    app.cudabox("lock")
    pins, server = app.pins("pip").values(), serve_wheels(app, tmp / "index")
    app.edit("pip =", f"pip_index = {server}\npip =")
    app.env.update(PIP_FIND_LINKS="", PIP_INDEX_URL=(tmp / "empty").as_uri())
    # Only the wheels are left to lock: solving for conda-forge's packages takes the same either way.
    lock = read_json(app.lock)
    lock["pins"] = {key: pinned for key, pinned in lock["pins"].items() if not key.startswith("pip;")}
    store = app.own_store(borrow=("trees",))
    locking = cudabox(app, "lock")

    def second():
        app.lock.write_text(json.dumps(lock))
        locking()

    def empty():
        shutil.rmtree(store / "archives", ignore_errors=True)

    [first] = fastest(1, second, before=empty)
    expected = app.lock.read_text()
    [again] = fastest(3, second)
    assert app.lock.read_text() == expected
    size = sum(pin["size"] for pin in pins) / 1e9
    yield row(f"Locking a second project on a torch that the store has ({len(pins)} wheels, {size:.1f} GB)",
              again, "the first, from a loopback index", first, 0.1)
