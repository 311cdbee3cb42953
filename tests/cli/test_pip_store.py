"""Locking on wheels that the store has already."""
import email.utils
import random

import pytest

from harness.server import Handler
from harness.wheels import add_wheel, write_page

NAME = "cudabox-test-big"


def publish(tmp, mark, **page):
    """Wheels of one name and size, whatever the mark. No other test has their bytes."""
    filler = random.Random(str(tmp)).randbytes(50000)
    add_wheel(tmp / "index", NAME, "1", {"filler": filler + mark})
    return write_page(tmp / "index", NAME, **page)


class Counting(Handler):
    """Notes the whole wheels that it sends. It may know no ranges, and tell files' times instead."""

    def answer(self, status, body=b"", length=None, **headers):
        if self.path.endswith(".whl") and self.server.modified:
            headers["Last_Modified"] = email.utils.formatdate(self.server.modified, usegmt=True)
        if self.path.endswith(".whl") and self.command == "GET" and status == 200:
            self.server.downloads += 1
        super().answer(status, body, length, **headers)

    def serve(self):
        if self.server.modified:
            del self.headers["Range"]
        super().serve()


@pytest.fixture
def counting(serve, tmp):
    server = serve(tmp / "index")
    server.RequestHandlerClass, server.downloads, server.modified = Counting, 0, None
    return server


def relock(app, seeded):
    app.lock.write_text(seeded)
    app.cudabox("lock")
    return app.lock.read_text()


@pytest.mark.parametrize("tells", ["hashes", "hashes and metadata", "metadata", "ranges", "times"])
def test_a_wheel_is_downloaded_once_and_a_namesake_is_not_taken_for_it(project, counting, tmp, tells):
    page = {"hashes": "hashes" in tells, "metadata": "metadata" in tells}
    counting.modified = 10 ** 9 if tells == "times" else None
    publish(tmp, b"a", **page)
    app = project(host={"pip": NAME, "pip_index": counting})
    app.own_store(borrow=("layers", "trees"))
    seeded = app.lock.read_text()
    first = relock(app, seeded)
    assert counting.downloads == 1
    assert relock(app, seeded) == first and counting.downloads == 1

    publish(tmp, b"b", **page)
    counting.modified = counting.modified and counting.modified + 1
    assert relock(app, seeded) != first and counting.downloads == 2


def test_a_local_wheel_is_copied_once_and_again_when_the_copy_is_damaged(project, tmp):
    app = project(host={"pip": NAME, "pip_index": publish(tmp, b"a")})
    store = app.own_store(borrow=("layers", "trees"))
    seeded = app.lock.read_text()
    first = relock(app, seeded)
    stored = store / "archives" / app.pins("pip")[NAME]["sha256"]
    sound, inode = stored.read_bytes(), stored.stat().st_ino
    assert relock(app, seeded) == first and stored.stat().st_ino == inode

    stored.write_bytes(sound + b"more")
    assert relock(app, seeded) == first and stored.read_bytes() == sound
